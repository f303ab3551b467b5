// Counters are saved ten times a second, so each entry has only what changed since the one before.
import { byName, type Counters, GC_KINDS, POOL_LANES, TIMER_SIGNS } from '../../../model/counters.js';
import { bucketOf, EMPTY, type Histogram } from '../../../model/histogram.js';
import { PHASES } from '../../../model/phases.js';

export interface HistogramChange extends Pick<Histogram, 'sum' | 'min' | 'max' | 'open'> {
  /** In turn: how far a bucket is from the one before it, or from 0, and what its count has gained. */
  gains: number[];
}

export interface CountersChange
  extends Pick<Counters, 'start' | 'elapsed' | 'waitTime' | 'iterations' | 'events' | 'eventsWaiting'> {
  hasGc: boolean;
  pool: { size: number; waiting: number } | null;
  histograms: Record<string, HistogramChange | undefined>;
}

export const HISTOGRAM_NAMES = ['busy', ...PHASES, ...TIMER_SIGNS, ...GC_KINDS, ...POOL_LANES] as const;

type Histograms = Record<(typeof HISTOGRAM_NAMES)[number], Histogram>;

function histogramsOf(counters: Counters | undefined): Histograms {
  const { busy, phases = [], timers, gc, threadPool } = counters ?? {};
  const named: Partial<Histograms> = {
    busy,
    ...byName(PHASES, (_, index) => phases[index]),
    ...timers,
    ...gc,
    ...threadPool,
  };
  return byName(HISTOGRAM_NAMES, (name) => named[name] ?? EMPTY);
}

const countIn = ({ counts, first }: Histogram, bucket: number): number => counts[bucket - first] ?? 0;

function changeOf(later: Histogram, earlier: Histogram): HistogramChange | undefined {
  const { sum, min, max, open, first, counts } = later;
  const gains: number[] = [];
  for (let bucket = first, previous = 0; bucket < first + counts.length; bucket++) {
    const gain = countIn(later, bucket) - countIn(earlier, bucket);
    if (gain === 0) continue;
    gains.push(bucket - previous, gain);
    previous = bucket;
  }
  const same =
    sum === earlier.sum && min === earlier.min && max === earlier.max && open[0] === earlier.open[0];
  return same && gains.length === 0 ? undefined : { sum, min, max, open, gains };
}

function changed(earlier: Histogram, { sum, min, max, open, gains }: HistogramChange): Histogram {
  if (gains.length === 0 && earlier.counts.length === 0) return { ...EMPTY, open };
  const first = bucketOf(min);
  const counts = new Float64Array(Math.max(0, bucketOf(max) - first + 1)).map((_, index) =>
    countIn(earlier, first + index),
  );
  for (let at = 0, bucket = 0; at < gains.length; at += 2) {
    bucket += gains[at];
    if (!(bucket - first in counts && gains[at + 1] > 0))
      throw new Error('gains must lie between min and max');
    counts[bucket - first] += gains[at + 1];
  }
  if (!(counts[0] > 0 && counts[counts.length - 1] > 0))
    throw new Error('min and max must have been counted');
  return { ...EMPTY, first, counts, sum, min, max, open };
}

export function changeBetween(earlier: Counters | undefined, later: Counters): CountersChange {
  const { start, elapsed, waitTime, iterations, events, eventsWaiting, gc, threadPool } = later;
  const [before, after] = [earlier, later].map(histogramsOf);
  return {
    start,
    elapsed,
    waitTime,
    iterations,
    events,
    eventsWaiting,
    hasGc: gc !== null,
    pool: threadPool && { size: threadPool.size, waiting: threadPool.waiting },
    histograms: byName(HISTOGRAM_NAMES, (name) => changeOf(after[name], before[name])),
  };
}

export function applyChange(earlier: Counters | undefined, change: CountersChange): Counters {
  const { hasGc, pool, histograms, ...totals } = change;
  const before = histogramsOf(earlier);
  const after = (name: keyof Histograms): Histogram =>
    histograms[name] ? changed(before[name], histograms[name]) : before[name];
  return {
    ...totals,
    stalls: 0,
    dropped: 0,
    busy: after('busy'),
    phases: PHASES.map(after),
    timers: byName(TIMER_SIGNS, after),
    gc: hasGc ? byName(GC_KINDS, after) : null,
    threadPool: pool ? { size: pool.size, waiting: pool.waiting, ...byName(POOL_LANES, after) } : null,
  };
}
