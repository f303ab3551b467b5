import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { compareRuns } from '../analysis/compare.js';
import type { Summary } from '../model/summary.js';
import { describeComparison, markdownOf } from '../report/comparison-text.js';
import { readSummary } from '../report/summary-reader.js';
import { periodOf } from './period.js';
import { printWarnings, readRun } from './read-run.js';
import { paintFor } from './terminal.js';
import { type Command, parseAnyOrder, positiveNumber, UsageError } from './usage.js';

const HELP = `Usage: loopscope compare [options] <before> <after>
       loopscope compare [options] --before FROM..TO --after FROM..TO <history>

Says what got better or worse between two runs: delay, utilization, stalls, garbage collection, the
thread pool, and each caller, route and function. Each run is a folder of "loopscope run --out", or its summary.json.

Options:
  --before FROM..TO     Take the earlier run from a history or a recording, as in 13:00..13:30 or 2h..1h
  --after FROM..TO      The same for the later run. Without TO, it goes to the end.
  --markdown            Print Markdown, for a pull request or a job summary
  --json                Print JSON
  --tolerance PERCENT   A figure must differ by more than this to have changed (default 30)
  --fail-on-regression  Exit with code 1 if anything got worse
  -h, --help            Show this text

Examples:
  loopscope compare --fail-on-regression profile-main profile-branch
  loopscope compare --before 13:00..13:30 --after 13:35..14:05 /var/lib/shop/loopscope
`;

const MOST_MEGABYTES = 256;

function readSummaryAt(path: string): Summary {
  let file = path;
  try {
    if (statSync(path).isDirectory()) file = join(path, 'summary.json');
    const stats = statSync(file);
    if (stats.isCharacterDevice() || stats.size > MOST_MEGABYTES * 2 ** 20)
      throw new Error(`it is not a file of up to ${MOST_MEGABYTES} MB`);
    const run = readSummary(JSON.parse(new TextDecoder().decode(readFileSync(file))));
    if (run.threads.length === 0) throw new Error('nothing was measured in that run');
    return run;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const reason =
      code === 'ENOENT' ? 'there is no such file; "loopscope run --out DIR" writes one' : message;
    throw new UsageError(`cannot read "${file}" as a summary: ${reason}`);
  }
}

async function readSide(path: string, flag: string, range: string | undefined): Promise<Summary> {
  if (range === undefined) return readSummaryAt(path);
  const ends = range.split('..');
  if (ends.length !== 2)
    throw new UsageError(`${flag} must be two times, as in 13:00..13:30; received "${range}"`);
  const [since, until] = ends.map((text) => text || undefined);
  const read = await readRun(path, (end) => periodOf({ since, until }, end, [flag, flag]));
  printWarnings(read);
  return read.run;
}

export const command: Command = async (args) => {
  const { flags, rest } = parseAnyOrder('compare', args, {
    before: { type: 'string' },
    after: { type: 'string' },
    markdown: { type: 'boolean' },
    json: { type: 'boolean' },
    tolerance: { type: 'string' },
    'fail-on-regression': { type: 'boolean' },
    help: { type: 'boolean', short: 'h' },
  });
  const { stdout } = process;
  if (flags.help) {
    stdout.write(HELP);
    return 0;
  }
  const isOneHistory = rest.length === 1 && flags.before !== undefined && flags.after !== undefined;
  if (rest.length !== 2 && !isOneHistory)
    throw new UsageError('compare needs two runs, as in "loopscope compare before after"');
  if (flags.json && flags.markdown) throw new UsageError('--json cannot go with --markdown');
  const tolerance = positiveNumber('--tolerance', flags.tolerance?.replace(/%$/, '') ?? '30') / 100;
  const before = await readSide(rest[0], '--before', flags.before);
  const after = await readSide(rest[1] ?? rest[0], '--after', flags.after);
  if (before.threshold !== after.threshold) {
    throw new UsageError(
      `the runs' stalls do not compare, because their thresholds are ${before.threshold} and ${after.threshold} ms; record both with the same --threshold`,
    );
  }

  const comparison = compareRuns(before, after, tolerance);
  if (flags.json)
    stdout.write(
      `${JSON.stringify({ format: 'loopscope.comparison', version: 1, ...comparison }, null, 2)}\n`,
    );
  else
    stdout.write(flags.markdown ? markdownOf(comparison) : describeComparison(comparison, paintFor(stdout)));
  return flags['fail-on-regression'] && comparison.regressions.length > 0 ? 1 : 0;
};
