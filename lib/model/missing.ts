import { formatCount, formatDuration, printable } from './format.js';
import { formatDate } from './history.js';
import type { Missing } from './summary.js';

export const NOTHING_MISSING: Missing = { records: 0, stalls: 0, threads: [], end: false };

const REASONS_NAMED = 3;

/** A sentence for each kind of gap. None if the run is whole. */
export function describeMissing({ records, stalls, threads, end, gaps = [] }: Missing): string[] {
  const named = threads.slice(0, REASONS_NAMED);
  const others = threads.length - named.length;
  const ofStalls = stalls > 0 ? `, including ${formatCount(stalls, 'stall')}` : '';
  return [
    records > 0 && `The recording lost ${formatCount(records, 'record')}${ofStalls}.`,
    ...named.map(
      ({ pid, reason }) =>
        `A thread of process ${pid} was not measured: ${printable(reason).replace(/\.$/, '')}.`,
    ),
    others > 0 && `${formatCount(others, 'more thread')} could not be measured.`,
    ...gaps
      .slice(-REASONS_NAMED)
      .map(
        ({ from, to, reason }) =>
          `Nothing was saved for ${formatDuration(to - from)} from ${formatDate(from, 0)} UTC: ${printable(reason)}.`,
      ),
    gaps.length > REASONS_NAMED &&
      `Before that, it has ${formatCount(gaps.length - REASONS_NAMED, 'more gap')}.`,
    end && 'The recording breaks off before the end of the run.',
  ].filter((sentence) => sentence !== false);
}
