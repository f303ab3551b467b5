import { dirname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { interpret } from '../explain/interpret.js';
import { type Launch, launch } from '../explain/launch.js';
import { countOrders } from '../explain/orders.js';
import { EXPLAIN_VARIABLE, type TraceSettings } from '../explain/protocol.js';
import type { Orders, Outcome, Timeline } from '../model/explanation.js';
import { printable } from '../model/format.js';
import { binding } from '../monitor/addon.js';
import { distFile } from '../paths.js';
import { describeOrders, describeTimeline } from '../report/timeline-text.js';
import { checkScript, endLike, preloading } from './program.js';
import { showProgress } from './progress.js';
import { checkSurroundings } from './surroundings.js';
import { paintFor } from './terminal.js';
import { type Command, type CommandLine, parseCommandLine, positiveNumber, UsageError } from './usage.js';
import { wholeNumber } from './whole-number.js';

const HELP = `Usage: loopscope explain [options] <script> [arguments]

Runs a script unchanged and shows what ran in each iteration and phase of the loop: every callback,
the line that scheduled it, how long it took and what it printed.

Options:
  --all         Show Node's own callbacks too
  --runs N      Run it N times untraced, and show each order of its output with its share
  --json        Print only JSON
  --limit N     Stop the script after this many of its callbacks (default 1000)
  --timeout MS  Stop the script after this long (default 10000)
  -h, --help    Show this text

Examples:
  loopscope explain script.js
  loopscope explain --runs 50 race.js
`;

const FLAGS = {
  all: { type: 'boolean' },
  runs: { type: 'string' },
  json: { type: 'boolean' },
  limit: { type: 'string' },
  timeout: { type: 'string' },
  help: { type: 'boolean', short: 'h' },
} as const;

const PROGRESS_AFTER = 1000;
const PIPE_COLUMNS = 120;

/** Our flags may also follow the script directly, as in `explain race.js --runs 50`. */
function readCommandLine(args: string[]): Omit<CommandLine<typeof FLAGS>, 'afterDashes'> {
  const first = parseCommandLine('explain', args, FLAGS);
  const [script, ...after] = first.rest;
  const name = /^--([^=]*)/.exec(after[0] ?? '')?.[1];
  if (first.afterDashes || name === undefined || (name !== '' && !Object.hasOwn(FLAGS, name))) return first;
  const second = parseCommandLine('explain', after, FLAGS);
  return { flags: { ...first.flags, ...second.flags }, rest: [script, ...second.rest] };
}

/** The project's own tsx if it has one, since Node by itself runs only some TypeScript. */
function compilerFor(script: string): string[] {
  if (!/\.([cm]?ts|tsx)$/.test(script)) return [];
  try {
    return ['--import', pathToFileURL(require.resolve('tsx', { paths: [dirname(script), '.'] })).href];
  } catch {
    if (Reflect.get(process.features, 'typescript') && !script.endsWith('x')) return [];
    throw new UsageError(
      `Node ${process.versions.node} cannot run "${script}" by itself; install tsx beside it`,
    );
  }
}

/** A server's port, say, is of no use once the timeline is printed. */
function showLastLine(elapsed: number, last: string | undefined): void {
  if (elapsed < PROGRESS_AFTER) return;
  const status = `Running for ${Math.floor(elapsed / 1000)} s; Ctrl-C ends it.`;
  showProgress(last ? `${status} > ${printable(last)}` : status);
}

async function trace(
  program: Omit<Launch, 'stdin'>,
  options: { all: boolean; limit: number },
): Promise<Omit<Timeline, 'script' | 'node'>> {
  binding();
  const env = (file: string): NodeJS.ProcessEnv => {
    const settings: TraceSettings = { file, limit: options.limit, nodeOptions: process.env.NODE_OPTIONS };
    return {
      [EXPLAIN_VARIABLE]: JSON.stringify(settings),
      NODE_OPTIONS: preloading(distFile('agent/preload.js')),
    };
  };
  return interpret(await launch({ ...program, stdin: 'inherit', env, onProgress: showLastLine }), options);
}

function exitCode(outcomes: Outcome[], interrupted: AbortSignal): number {
  if (interrupted.aborted) return endLike({ code: null, signal: interrupted.reason });
  const failure = outcomes.find(({ code, cut }) => code !== 0 && !cut);
  return failure ? endLike(failure) : 0;
}

export const command: Command = async (args) => {
  const { flags, rest } = readCommandLine(args);
  if (flags.help) {
    process.stdout.write(HELP);
    return 0;
  }
  const limit = wholeNumber('--limit', flags.limit ?? '1000');
  const timeout = positiveNumber('--timeout', flags.timeout ?? '10000');
  const runs = flags.runs === undefined ? undefined : wholeNumber('--runs', flags.runs);
  if (runs && (flags.all || flags.limit))
    throw new UsageError(
      `--runs traces no callbacks, so it cannot go with ${flags.all ? '--all' : '--limit'}`,
    );
  if (rest.length === 0) throw new UsageError('no script given; try "loopscope explain script.js"');
  checkSurroundings();
  checkScript(rest[0]);

  const interruption = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interruption.abort(signal));
  const script = require.resolve(resolve(rest[0]));
  const program = {
    args: [...compilerFor(script), '--', ...rest],
    timeout,
    interrupted: interruption.signal,
  };
  const about = { script, node: process.versions.node };
  const result: Timeline | Orders = runs
    ? {
        ...about,
        ...(await countOrders(program, runs, (done) => showProgress(`Run ${done + 1} of ${runs}`))),
      }
    : { ...about, ...(await trace(program, { all: flags.all ?? false, limit })) };
  showProgress('');

  const { stdout } = process;
  if (flags.json) stdout.write(`${JSON.stringify(result, null, 2)}\n`);
  else if ('orders' in result) stdout.write(describeOrders(result, paintFor(stdout)));
  else stdout.write(describeTimeline(result, paintFor(stdout), stdout.columns || PIPE_COLUMNS));
  return exitCode('orders' in result ? result.orders : [result], interruption.signal);
};
