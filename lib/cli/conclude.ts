// What every command does with a finished run: the summary, the files and the gates.
import { breachesOf, type Limit } from '../analysis/budget.js';
import { printable } from '../model/format.js';
import type { Run } from '../model/run.js';
import type { Paint } from '../report/paint.js';
import { describeBreaches, describeFiles, describeRun } from '../report/summary.js';
import { parseBudget } from './budget.js';
import { OutFolder } from './out-folder.js';
import { paintFor } from './terminal.js';
import { type CommandLine, UsageError } from './usage.js';

/** For a command to spread into its own flags. */
export const CONCLUDING_FLAGS = {
  out: { type: 'string' },
  budget: { type: 'string', multiple: true },
  'fail-on-stall': { type: 'boolean' },
} as const;

export const GATES_HELP = `  --budget LIMITS  Exit with code 1 if a figure is over its limit, as in delay.p99=50,stalls=0
  --fail-on-stall  Exit with code 1 if the program stalled, other than as expected or by loading`;

export interface Conclusion {
  out: OutFolder | undefined;
  budget: Limit[];
  failOnStall: boolean;
}

/** Call it before the run, so that a mistake in a flag does not cost the recording. */
export function prepareConclusion(flags: CommandLine<typeof CONCLUDING_FLAGS>['flags']): Conclusion {
  return {
    budget: flags.budget === undefined ? [] : parseBudget(flags.budget),
    failOnStall: flags['fail-on-stall'] === true,
    out: flags.out === undefined ? undefined : new OutFolder(flags.out),
  };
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

/** Returns the exit code: 1 if a gate failed or the files could not be written. It ignores `run.ending`. */
export function conclude(run: Run, { out, budget, failOnStall }: Conclusion): number {
  const paint = paintFor(process.stderr);
  process.stderr.write(describeRun(run, paint));
  const written = out === undefined || writeFiles(out, run, paint);
  const noStalls = failOnStall ? parseBudget('stalls=0') : [];
  const limits = [...noStalls, ...budget];
  if (limits.length === 0) return written ? 0 : 1;
  const breaches = breachesOf(run, limits);
  process.stderr.write(describeBreaches(breaches, paint));
  return written && breaches.length === 0 ? 0 : 1;
}
