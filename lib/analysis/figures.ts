// The figures that budgets and comparisons judge: those of a run's main loops, taken together.
import type { Bins } from '../model/bins.js';
import { DelayDistribution } from '../model/delay.js';
import { CountedDistribution, type Distribution } from '../model/distribution.js';
import { sum } from '../model/numbers.js';
import { Snapshot, type ThreadPool } from '../model/snapshot.js';
import type { StallRecord, ThreadSummary } from '../model/summary.js';
import { isFault } from './diagnosis.js';

/** How far a stall's duration may be from the stretch that a histogram has for it. */
const SAME_STRETCH = 0.05;
const WAIT_STEPS = 100;

export interface Figures {
  elapsed: number;
  busyTime: number;
  delay: Distribution;
  gcTime: number | null;
  threadPool: ThreadPool | null;
}

/** The time in collections of every kind; null if it was not measured. */
export function gcTimeOf({ gc }: Snapshot): number | null {
  return gc && sum(Object.values(gc), (pauses) => pauses.sum);
}

function binsOf(unsorted: { value: number; count: number }[]): Bins {
  const kept = unsorted.filter(({ count }) => count > 0).sort((a, b) => a.value - b.value);
  return {
    values: kept.map(({ value }) => value),
    counts: kept.map(({ count }) => count),
    sum: sum(kept, ({ value, count }) => value * count),
    min: kept[0]?.value ?? 0,
    max: kept.at(-1)?.value ?? 0,
  };
}

function valuesOf(distribution: Distribution): { value: number; count: number }[] {
  return distribution
    .buckets()
    .map(({ lower, upper, count }) => ({ value: Math.min((lower + upper) / 2, distribution.max), count }));
}

/** Counts a wait that the end of the run cut short, or a pool that never came free would look idle. */
export function finalPoolOf({ threadPool }: Snapshot): ThreadPool | null {
  if (!threadPool?.waiting) return threadPool;
  const { waiting, delay } = threadPool;
  const cutShort = Array.from({ length: WAIT_STEPS }, (_, step) => ({
    value: (waiting * (step + 1)) / WAIT_STEPS,
    count: waiting / WAIT_STEPS,
  }));
  return {
    ...threadPool,
    waiting: 0,
    delay: new CountedDistribution(binsOf([...valuesOf(delay), ...cutShort])),
  };
}

/** The main script counts for nothing either, or a start-up just under the threshold would be the worse one. */
function correctionsOf({ snapshot, stalls }: ThreadSummary, counted: (stall: StallRecord) => number) {
  const startUp = stalls.some(({ phases }) => phases.main > 0) ? [] : [snapshot.phases.main.sum];
  return [
    ...startUp.map((measured) => ({ measured, counted: 0 })),
    ...stalls.map((stall) => ({ measured: stall.duration, counted: isFault(stall) ? counted(stall) : 0 })),
  ];
}

/** As if stalls that are no fault had never been, and the others had lasted `counted(stall)`. */
export function figuresOf(
  threads: readonly ThreadSummary[],
  counted: (stall: StallRecord) => number,
): Figures {
  const mains = threads.filter(({ threadId }) => threadId === 0);
  const merged = Snapshot.merge(mains.map(({ snapshot }) => snapshot));
  const stretches = valuesOf(merged.busy);
  const corrected: typeof stretches = [];
  let leftOut = 0;
  for (const correction of mains.flatMap((thread) => correctionsOf(thread, counted))) {
    const distance = ({ value, count }: (typeof stretches)[number]): number =>
      count > 0 ? Math.abs(value - correction.measured) : Infinity;
    const nearest = stretches.reduce((best, each) => (distance(each) < distance(best) ? each : best), {
      value: 0,
      count: 0,
    });
    if (distance(nearest) > correction.measured * SAME_STRETCH) continue;
    nearest.count--;
    corrected.push({ value: correction.counted, count: 1 });
    leftOut += correction.measured - correction.counted;
  }

  const elapsed = Math.max(0, merged.elapsed - leftOut);
  const gcTime = gcTimeOf(merged);
  const gcLeftOut = sum(
    mains.flatMap(({ stalls }) => stalls),
    (stall) => (isFault(stall) ? 0 : stall.causes.gc),
  );
  return {
    elapsed,
    busyTime: Math.max(0, merged.busyTime - leftOut),
    delay: new DelayDistribution(binsOf([...stretches, ...corrected]), elapsed),
    gcTime: gcTime && Math.max(0, gcTime - gcLeftOut),
    threadPool: finalPoolOf(merged),
  };
}
