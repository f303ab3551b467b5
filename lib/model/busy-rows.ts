// How the terminal and the page list busy time. It imports nothing of Node's.
import { formatDuration } from './format.js';
import { sum } from './numbers.js';
import type { BusyRow, TopFunction } from './summary.js';

const LEAST_SHARE = 0.005;

export const OTHER_FUNCTIONS = '(other functions)';
/** The rows of busy time that no code used, or that nobody can name. */
export const NO_CODE = ['(garbage collector)', '(waiting for a CPU)', '(process paused)', '(unknown)'];

export type NamedRow = BusyRow & { name: string };

/** Rows that add up to all of `functions`: the `most` largest of code, those that no code used, and the rest. */
export function shownRows(functions: readonly TopFunction[], most: number): NamedRow[] {
  const least = LEAST_SHARE * sum(functions, ({ time }) => time);
  const large = functions.filter(({ name, total }) => name !== OTHER_FUNCTIONS && total >= least);
  const lesserCode = large.filter(({ name }) => !NO_CODE.includes(name)).slice(most);
  const shown = large.filter((row) => !lesserCode.includes(row));
  const time = sum(functions, (row) => (shown.includes(row) ? 0 : row.time));
  return time > 0 ? [...shown, { name: OTHER_FUNCTIONS, time, total: time }] : shown;
}

/** The total that a culprit and the flame graphs give it, where that looks different from its own time. */
export function describeTotal({ time, total }: BusyRow): string {
  const [own, whole] = [time, total].map(formatDuration);
  return own === whole ? '' : `${whole} in all, with GC and waits`;
}
