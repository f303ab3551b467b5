import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { RECORDING_FILE } from '../collector/run/saved/format.js';
import { type Replayed, readRecording } from '../collector/run/saved/reader.js';
import { formatDuration, printable } from '../model/format.js';
import { CONCLUDING_FLAGS, conclude, GATES_HELP, prepareConclusion } from './conclude.js';
import { type Command, parseAnyOrder, UsageError } from './usage.js';

const HELP = `Usage: loopscope report [options] <folder>

Prints the summary and writes the reports again, from the recording that "loopscope run --out" or
"loopscope attach --out" saved. It needs neither the program nor its sources.

Options:
  --out DIR        Write the files to this folder, and not beside the recording
${GATES_HELP}
  -h, --help       Show this text

Examples:
  loopscope report profile
  loopscope report --budget delay.p99=50 --out /tmp/shown ${RECORDING_FILE}
`;

async function replay(path: string): Promise<Replayed & { file: string }> {
  let file = path;
  try {
    if (statSync(path).isDirectory()) file = join(path, RECORDING_FILE);
    return { file, ...(await readRecording(file)) };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const reason = code === 'ENOENT' ? 'there is no such file; "loopscope run --out" saves one' : message;
    throw new UsageError(`cannot read "${file}": ${reason}`);
  }
}

export const command: Command = async (args) => {
  const { flags, rest } = parseAnyOrder('report', args, {
    ...CONCLUDING_FLAGS,
    help: { type: 'boolean', short: 'h' },
  });
  if (flags.help) {
    process.stdout.write(HELP);
    return 0;
  }
  if (rest.length !== 1) throw new UsageError('expected one folder, as in "loopscope report profile"');
  const { file, run, flaw } = await replay(rest[0]);
  const conclusion = prepareConclusion({ out: dirname(file), ...flags });
  if (flaw) {
    const warning = `"${file}" gives only the first ${formatDuration(run.duration)}: ${flaw}`;
    process.stderr.write(`loopscope: ${printable(warning)}\n`);
  }
  return conclude(run, conclusion);
};
