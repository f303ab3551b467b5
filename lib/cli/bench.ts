import { MECHANISMS, type MechanismId } from '../bench/mechanisms.js';
import { runSuite } from '../bench/suite.js';
import { LOADS } from '../model/bench.js';
import { binding } from '../monitor/addon.js';
import { describeBench } from '../report/bench-text.js';
import { showProgress } from './progress.js';
import { paintFor } from './terminal.js';
import { type Command, parseCommandLine, positiveNumber, UsageError } from './usage.js';
import { wholeNumber } from './whole-number.js';

const HELP = `Usage: loopscope bench [options]

Compares the ways to run a function later: their latency, throughput, CPU cost and phase, whether
I/O gets a turn, and how often setImmediate beats setTimeout(0). It takes under 30 seconds.

Options:
  --load cpu|io  Measure on a loop that is kept busy with computing, or with sockets
  --only NAMES   Only these, with commas between: immediate, timeout0, timeout1, interval, nextTick,
                 microtask, promise, message, promisedImmediate, promisedTimeout, race
  --repeats N    Processes for each case (default 10, or as few as 3 on a slow machine)
  --time MS      Length of each measurement (default 40)
  --json         Print only JSON
  -h, --help     Show this text

Examples:
  loopscope bench
  loopscope bench --load io --only immediate,timeout0 --repeats 10
`;

const BAR_WIDTH = 24;
const MECHANISM_IDS = Object.keys(MECHANISMS) as MechanismId[];
const PARTS = [...MECHANISM_IDS, 'race'];

function oneOf<Choice extends string>(flag: string, choices: readonly Choice[], text: string): Choice {
  const choice = choices.find((each) => each === text);
  if (!choice) throw new UsageError(`${flag} must be one of ${choices.join(', ')}; received "${text}"`);
  return choice;
}

function showBar(done: number, activity: string): void {
  showProgress(`${'█'.repeat(Math.round(done * BAR_WIDTH)).padEnd(BAR_WIDTH, '░')} ${activity}`);
}

export const command: Command = async (args) => {
  const { flags, rest } = parseCommandLine('bench', args, {
    load: { type: 'string' },
    only: { type: 'string' },
    repeats: { type: 'string' },
    time: { type: 'string' },
    json: { type: 'boolean' },
    help: { type: 'boolean', short: 'h' },
  });
  if (flags.help) {
    process.stdout.write(HELP);
    return 0;
  }
  if (rest.length > 0) throw new UsageError(`unexpected argument "${rest[0]}"; see "loopscope bench --help"`);
  const parts = flags.only?.split(',').map((name) => oneOf('--only', PARTS, name.trim())) ?? PARTS;
  const plan = {
    mechanisms: MECHANISM_IDS.filter((id) => parts.includes(id)),
    races: parts.includes('race'),
    load: oneOf('--load', LOADS, flags.load ?? 'none'),
    time: positiveNumber('--time', flags.time ?? '40'),
    repeats: flags.repeats === undefined ? undefined : wholeNumber('--repeats', flags.repeats, 2),
  };
  binding();

  const bench = await runSuite(plan, showBar).finally(() => showProgress(''));
  const { stdout } = process;
  stdout.write(flags.json ? `${JSON.stringify(bench, null, 2)}\n` : describeBench(bench, paintFor(stdout)));
  return 0;
};
