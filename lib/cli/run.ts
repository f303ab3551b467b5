import { isServing } from '../analysis/census-findings.js';
import { isFailure } from '../analysis/verdict.js';
import { RUN_VARIABLE } from '../model/recording.js';
import { binding } from '../monitor/addon.js';
import { distFile } from '../paths.js';
import { conclude, GATES_HELP, prepareConclusion } from './conclude.js';
import { checkScript, endLike, isScript, preloading, runProgram } from './program.js';
import { canShowStatus } from './status-area.js';
import { checkSurroundings, permissionHint } from './surroundings.js';
import { type Command, parseCommandLine, positiveNumber, UsageError } from './usage.js';
import { RECORDING_FLAGS, RECORDING_HELP, showLive, startRecording, thresholdOf } from './watch.js';

const HELP = `Usage: loopscope run [options] <script or command> [arguments]

Runs a program unchanged. When it ends, stderr gets a verdict with advice, the code that blocked
its loop, its timers, and the loop's utilization, delay and phases.

Options:
${RECORDING_HELP}
  --timeout MS     Stop the program after this long, and list what kept it alive
  --live           Show delay, phases and the latest stalls below the program's output
${GATES_HELP}
  -h, --help       Show this text

Examples:
  loopscope run server.js --port 3000
  loopscope run --out profile --live npm start
  loopscope run --budget delay.p99=50,stalls=0 tsx job.ts
`;

/** As with timeout(1). */
const TIMED_OUT = 124;

export const command: Command = async (args) => {
  const { flags, rest, afterDashes } = parseCommandLine('run', args, {
    ...RECORDING_FLAGS,
    live: { type: 'boolean' },
    timeout: { type: 'string' },
  });
  if (flags.help) {
    process.stdout.write(HELP);
    return 0;
  }
  const threshold = thresholdOf(flags);
  const timeout = flags.timeout === undefined ? undefined : positiveNumber('--timeout', flags.timeout);
  if (!rest[0])
    throw new UsageError('nothing to run; try "loopscope run app.js" or "loopscope run npm start"');
  checkSurroundings();
  const script = !afterDashes && isScript(rest[0]);
  if (script) checkScript(rest[0]);
  binding();
  const conclusion = prepareConclusion(flags);

  const subject = {
    command: script ? ['node', ...rest] : rest,
    directory: process.cwd(),
    threshold,
    profiled: flags.profile === true,
  };
  const live = flags.live && canShowStatus(process.stderr);
  if (flags.live && !live)
    process.stderr.write('loopscope: --live is off, because stderr is not a terminal\n');
  const recording = startRecording(subject, conclusion);
  try {
    const hideLive = live ? showLive(recording, subject) : undefined;
    const env = {
      [RUN_VARIABLE]: JSON.stringify(recording.settings),
      NODE_OPTIONS: preloading(distFile('agent/preload.js')),
    };
    const ending = await runProgram(script ? [process.execPath, ...rest] : rest, env, {
      timeout,
      onStop: (reason) => recording.noteStop(reason),
    }).finally(hideLive);
    const run = recording.finish(ending);
    const code = conclude(run, conclusion);
    if (run.threads.length === 0) process.stderr.write(permissionHint(rest, isFailure(ending)));
    if (run.stop?.reason === 'timeout') return isServing(run) ? code : TIMED_OUT;
    return endLike(ending) || code;
  } finally {
    recording.remove();
  }
};
