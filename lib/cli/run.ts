import { Recording } from '../collector/run/recording.js';
import { printable } from '../model/format.js';
import type { Run } from '../model/run.js';
import { binding } from '../monitor/addon.js';
import { distFile } from '../paths.js';
import { describeProgress, LIVE_HEIGHT, type LiveSettings } from '../report/live.js';
import type { Paint } from '../report/paint.js';
import { describeFiles, describeHang, describeRun } from '../report/summary.js';
import { OutFolder } from './out-folder.js';
import { checkScript, endLike, preloading, runProgram } from './program.js';
import { canShowStatus, showStatus } from './status-area.js';
import { paintFor } from './terminal.js';
import { type Command, parseCommandLine, positiveNumber, UsageError } from './usage.js';

const HELP = `Usage: loopscope run [options] <script> [arguments]
       loopscope run [options] -- <command> [arguments]

Runs a program unchanged. When it ends, stderr gets its loop's utilization, delay, phases and
timer lateness, and the code that blocked it.

Options:
  --out DIR        Also write report.html, trace.json and summary.json to this folder
  --profile        Take stacks from V8's profiler; with --out, write a .cpuprofile per thread
  --live           Show delay, phases and the latest stalls below the program's output
  --threshold MS   A busy stretch this long is a stall (default 50)
  --fail-on-stall  Exit with code 1 if there was a stall and the program did not fail
  -h, --help       Show this text

Examples:
  loopscope run server.js --port 3000
  loopscope run --out profile --live server.js
  loopscope run --threshold 100 --fail-on-stall -- npm test
`;

function startRecording(...settings: ConstructorParameters<typeof Recording>): Recording {
  try {
    return new Recording(...settings);
  } catch (error) {
    throw new UsageError(
      `cannot use the temporary folder (${(error as Error).message}); set TMPDIR to another`,
    );
  }
}

function showLive(recording: Recording, settings: LiveSettings): (() => void) | undefined {
  if (canShowStatus(process.stderr))
    return showStatus(process.stderr, LIVE_HEIGHT, () => describeProgress(recording.progress(), settings));
  process.stderr.write('loopscope: --live is off, because stderr is not a terminal\n');
  return undefined;
}

/** A failure here must not hide how the program ended. */
function writeFiles(out: OutFolder, run: Run, paint: Paint): boolean {
  try {
    process.stderr.write(describeFiles(out.write(run), paint));
    return true;
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    process.stderr.write(`loopscope: ${printable(error.message)}\n`);
    return false;
  }
}

export const command: Command = async (args) => {
  const { flags, rest, afterDashes } = parseCommandLine('run', args, {
    out: { type: 'string' },
    profile: { type: 'boolean' },
    live: { type: 'boolean' },
    threshold: { type: 'string' },
    'fail-on-stall': { type: 'boolean' },
    help: { type: 'boolean', short: 'h' },
  });
  if (flags.help) {
    process.stdout.write(HELP);
    return 0;
  }
  const threshold = positiveNumber('--threshold', flags.threshold ?? '50');
  if (rest.length === 0)
    throw new UsageError('nothing to run; try "loopscope run app.js" or "loopscope run -- npm start"');
  if (!afterDashes) checkScript(rest[0]);
  binding();
  const out = flags.out === undefined ? undefined : new OutFolder(flags.out);

  const paint = paintFor(process.stderr);
  const directory = process.cwd();
  const recording = startRecording(
    { threshold, events: out !== undefined, profile: flags.profile === true },
    (hang) => process.stderr.write(describeHang(hang, directory, paint)),
  );
  try {
    const hideLive = flags.live ? showLive(recording, { directory, threshold, paint }) : undefined;
    const ending = await runProgram(afterDashes ? rest : [process.execPath, ...rest], {
      ...recording.env,
      NODE_OPTIONS: preloading(distFile('agent/preload.js')),
    }).finally(hideLive);
    const run = recording.finish({ command: afterDashes ? rest : ['node', ...rest], directory, ending });
    process.stderr.write(describeRun(run, paint));
    const unwritten = out !== undefined && !writeFiles(out, run, paint);
    const stalled = flags['fail-on-stall'] && run.culprits.length > 0;
    return endLike(ending) || (unwritten || stalled ? 1 : 0);
  } finally {
    recording.remove();
  }
};
