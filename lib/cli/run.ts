import { binding } from '../core/binding.js';
import { Recording } from '../recording/recording.js';
import { describeHang, describeRun } from '../report/summary.js';
import { checkScript, endLike, preloading, runProgram } from './program.js';
import { paintFor } from './terminal.js';
import { type Command, parseCommandLine, positiveNumber, UsageError } from './usage.js';

const HELP = `Usage: loopscope run [options] <script> [arguments]
       loopscope run [options] -- <command> [arguments]

Runs a program unchanged. When it ends, stderr gets its loop's utilization, delay, phases and
timer lateness, and the code that blocked it.

Options:
  --threshold MS   A busy stretch this long is a stall (default 50)
  --fail-on-stall  Exit with code 1 if there was a stall and the program did not fail
  -h, --help       Show this text

Examples:
  loopscope run server.js --port 3000
  loopscope run --threshold 100 --fail-on-stall -- npm test
`;

const POLL_EVERY = 100;

export const command: Command = async (args) => {
  const { flags, rest, afterDashes } = parseCommandLine('run', args, {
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

  const paint = paintFor(process.stderr);
  const recording = new Recording({ threshold }, (hang) => process.stderr.write(describeHang(hang, paint)));
  const polling = setInterval(() => recording.poll(), POLL_EVERY);
  try {
    const ending = await runProgram(afterDashes ? rest : [process.execPath, ...rest], {
      ...recording.env,
      NODE_OPTIONS: preloading(require.resolve('../recording/preload.js')),
    });
    const run = recording.finish();
    process.stderr.write(describeRun(run, paint));
    return endLike(ending) || (flags['fail-on-stall'] && run.culprits.length > 0 ? 1 : 0);
  } finally {
    clearInterval(polling);
    recording.remove();
  }
};
