import { dirname } from 'node:path';
import { RECORDING_FILE } from '../collector/run/saved/format.js';
import { printable } from '../model/format.js';
import { htmlOf, readPageBundle } from '../report/html.js';
import { CONCLUDING_FLAGS, conclude, GATES_HELP, prepareConclusion } from './conclude.js';
import { PERIOD_FLAGS, periodOf } from './period.js';
import { knownHistories, printWarnings, readRun } from './read-run.js';
import { type Command, parseAnyOrder, UsageError } from './usage.js';

/** A history's own folder has a limit on its size, and may be read-only or removed. */
const HISTORY_OUT = 'loopscope-report';

const HELP = `Usage: loopscope report [options] <folder>

Prints the summary and writes the reports, from the recording that "loopscope run --out" or
"loopscope attach --out" saved, or from the history that loopscope/register keeps. It needs neither
the program nor its sources.

Options:
  --since TIME     Begin at this time: 10m (ago), 03:00 or 2027-01-02T03:00
  --until TIME     End at this time
  --at TIME        Take five minutes on each side of this time
  --out DIR        Write the files to this folder, and not beside the recording or to ${HISTORY_OUT}
  --html           Print the page, and nothing else
  --list           Print the folders of your default histories, and of those in use
${GATES_HELP}
  -h, --help       Show this text

Examples:
  loopscope report profile
  loopscope report --at 03:00 /var/lib/shop/loopscope
  loopscope report --budget delay.p99=50 --out /tmp/shown ${RECORDING_FILE}
`;

export const command: Command = async (args) => {
  const { flags, rest } = parseAnyOrder('report', args, {
    ...CONCLUDING_FLAGS,
    ...PERIOD_FLAGS,
    html: { type: 'boolean' },
    list: { type: 'boolean' },
    help: { type: 'boolean', short: 'h' },
  });
  if (flags.help) {
    process.stdout.write(HELP);
    return 0;
  }
  if (flags.list) {
    for (const folder of knownHistories()) process.stdout.write(`${printable(folder)}\n`);
    return 0;
  }
  if (rest.length !== 1) throw new UsageError('expected one folder, as in "loopscope report profile"');
  const other = Object.keys(CONCLUDING_FLAGS).find((name) => name in flags);
  if (flags.html && other) throw new UsageError(`--html cannot go with --${other}`);
  const hasPeriod = Object.keys(PERIOD_FLAGS).some((name) => name in flags);
  const read = await readRun(rest[0], hasPeriod ? (end) => periodOf(flags, end) : undefined);
  const conclusion = flags.html
    ? undefined
    : prepareConclusion({
        out: read.recording && !hasPeriod ? dirname(read.recording) : HISTORY_OUT,
        ...flags,
      });
  printWarnings(read);
  if (conclusion) return conclude(read.run, conclusion);
  await new Promise((resolve) => process.stdout.write(htmlOf(read.run, readPageBundle()), resolve));
  return 0;
};
