import { isFailure } from '../analysis/verdict.js';
import { Recording } from '../collector/run/recording.js';
import { printable } from '../model/format.js';
import { RUN_VARIABLE } from '../model/recording.js';
import { binding } from '../monitor/addon.js';
import { distFile } from '../paths.js';
import { describeProgress, LIVE_HEIGHT, type LiveSettings } from '../report/live.js';
import { describeHang } from '../report/summary.js';
import { CONCLUDING_FLAGS, conclude, GATES_HELP, prepareConclusion } from './conclude.js';
import { checkScript, endLike, isScript, preloading, runProgram } from './program.js';
import { canShowStatus, showStatus } from './status-area.js';
import { checkSurroundings, permissionHint } from './surroundings.js';
import { paintFor } from './terminal.js';
import { type Command, parseCommandLine, positiveNumber, UsageError } from './usage.js';

const HELP = `Usage: loopscope run [options] <script or command> [arguments]

Runs a program unchanged. When it ends, stderr gets a verdict with advice, the code that blocked
its loop, and the loop's utilization, delay, phases and timer lateness.

Options:
  --out DIR        Also write report.html, trace.json and summary.json to this folder
  --profile        Sample stacks more often; with --out, write a .cpuprofile per thread
  --live           Show delay, phases and the latest stalls below the program's output
  --threshold MS   A busy stretch this long is a stall (default 50)
${GATES_HELP}
  -h, --help       Show this text

Examples:
  loopscope run server.js --port 3000
  loopscope run --out profile --live npm start
  loopscope run --budget delay.p99=50,stalls=0 tsx job.ts
`;

function showLive(recording: Recording, settings: LiveSettings): (() => void) | undefined {
  if (canShowStatus(process.stderr))
    return showStatus(process.stderr, LIVE_HEIGHT, () => describeProgress(recording.progress(), settings));
  process.stderr.write('loopscope: --live is off, because stderr is not a terminal\n');
  return undefined;
}

export const command: Command = async (args) => {
  const { flags, rest, afterDashes } = parseCommandLine('run', args, {
    ...CONCLUDING_FLAGS,
    profile: { type: 'boolean' },
    live: { type: 'boolean' },
    threshold: { type: 'string' },
    help: { type: 'boolean', short: 'h' },
  });
  if (flags.help) {
    process.stdout.write(HELP);
    return 0;
  }
  const threshold = positiveNumber('--threshold', flags.threshold ?? '50');
  if (!rest[0])
    throw new UsageError('nothing to run; try "loopscope run app.js" or "loopscope run npm start"');
  checkSurroundings();
  const script = !afterDashes && isScript(rest[0]);
  if (script) checkScript(rest[0]);
  binding();
  const conclusion = prepareConclusion(flags);

  const paint = paintFor(process.stderr);
  const directory = process.cwd();
  const recording = new Recording({
    command: script ? ['node', ...rest] : rest,
    directory,
    threshold,
    profiled: flags.profile === true,
    events: flags.out !== undefined,
    onLongHang: (hang) => process.stderr.write(describeHang(hang, directory, paint)),
    onFailure: (pid, message) =>
      process.stderr.write(`loopscope: process ${pid} is not measured: ${printable(message)}\n`),
  });
  try {
    const hideLive = flags.live ? showLive(recording, { directory, threshold, paint }) : undefined;
    const ending = await runProgram(script ? [process.execPath, ...rest] : rest, {
      [RUN_VARIABLE]: JSON.stringify(recording.settings),
      NODE_OPTIONS: preloading(distFile('agent/preload.js')),
    }).finally(hideLive);
    const run = recording.finish(ending);
    const code = conclude(run, conclusion);
    if (run.threads.length === 0) process.stderr.write(permissionHint(rest, isFailure(ending)));
    return endLike(ending) || code;
  } finally {
    recording.remove();
  }
};
