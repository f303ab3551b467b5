// The plain data behind a Snapshot, and its arithmetic.

import { add, EMPTY, type Histogram, subtract } from './histogram.js';
import { highest, sum } from './numbers.js';
import { PHASES } from './phases.js';

export const TOTALS = [
  'elapsed',
  'waitTime',
  'iterations',
  'events',
  'eventsWaiting',
  'stalls',
  'dropped',
] as const;

export type Totals = Record<(typeof TOTALS)[number], number>;

/** As `PerformanceObserver` tells them apart, in the order of native/layout.h. */
export const GC_KINDS = ['minor', 'major', 'incremental', 'weakcb'] as const;
export const TIMER_SIGNS = ['late', 'early'] as const;
export const POOL_LANES = ['delay', 'dnsDelay'] as const;

export type GcKind = (typeof GC_KINDS)[number];
export type PoolLane = (typeof POOL_LANES)[number];
export type Histograms<Name extends string> = Record<Name, Histogram>;

export interface Counters extends Totals {
  start: number;
  busy: Histogram;
  /** In the order of PHASES. */
  phases: Histogram[];
  timers: Histograms<'late' | 'early'> | null;
  gc: Histograms<GcKind> | null;
  /** Each count is a millisecond in which work would have waited that long. */
  threadPool: ({ size: number; waiting: number } & Histograms<PoolLane>) | null;
}

export function byName<Name extends string, Value>(
  names: readonly Name[],
  valueFor: (name: Name, index: number) => Value,
): Record<Name, Value> {
  const values = {} as Record<Name, Value>;
  names.forEach((name, index) => {
    values[name] = valueFor(name, index);
  });
  return values;
}

function subtractEach<Name extends string>(
  names: readonly Name[],
  later: Histograms<Name> | null,
  earlier: Histograms<Name> | null,
): Histograms<Name> | null {
  return later && earlier && byName(names, (name) => subtract(later[name], earlier[name]));
}

/** Of those that measured it. */
function addEach<Name extends string>(
  names: readonly Name[],
  all: readonly (Histograms<Name> | null)[],
): Histograms<Name> | null {
  const measured = all.filter((each) => each !== null);
  return measured.length === 0 ? null : byName(names, (name) => add(measured.map((each) => each[name])));
}

export function emptyCounters(start: number): Counters {
  return {
    ...byName(TOTALS, () => 0),
    start,
    busy: EMPTY,
    phases: PHASES.map(() => EMPTY),
    timers: byName(TIMER_SIGNS, () => EMPTY),
    gc: byName(GC_KINDS, () => EMPTY),
    threadPool: { size: 0, waiting: 0, ...byName(POOL_LANES, () => EMPTY) },
  };
}

export function subtractCounters(later: Counters, earlier: Counters): Counters {
  const lanes = subtractEach(POOL_LANES, later.threadPool, earlier.threadPool);
  return Object.assign(
    byName(TOTALS, (name) => Math.max(0, later[name] - earlier[name])),
    {
      start: earlier.start + earlier.elapsed,
      busy: subtract(later.busy, earlier.busy),
      phases: later.phases.map((phase, index) => subtract(phase, earlier.phases[index])),
      timers: subtractEach(TIMER_SIGNS, later.timers, earlier.timers),
      gc: subtractEach(GC_KINDS, later.gc, earlier.gc),
      threadPool: later.threadPool && lanes && { ...later.threadPool, ...lanes },
    },
  );
}

/** Up to the start of the stretch in progress. */
export function endedPart(counters: Counters): Counters {
  const { elapsed, busy, phases } = counters;
  return {
    ...counters,
    elapsed: elapsed - (busy.open[0] ?? 0),
    busy: { ...busy, open: [] },
    phases: phases.map((phase) => ({ ...phase, open: [] })),
  };
}

export function addCounters(all: readonly Counters[]): Counters {
  const pools = all.map((each) => each.threadPool);
  const lanes = addEach(POOL_LANES, pools);
  const highestOf = (name: 'size' | 'waiting'): number => highest(pools, (pool) => pool?.[name] ?? 0);
  return {
    ...byName(TOTALS, (name) => sum(all, (each) => each[name])),
    start: all.reduce((earliest, each) => Math.min(earliest, each.start), all[0]?.start ?? 0),
    busy: add(all.map((each) => each.busy)),
    phases: PHASES.map((_, index) => add(all.map((each) => each.phases[index]))),
    timers: addEach(
      TIMER_SIGNS,
      all.map((each) => each.timers),
    ),
    gc: addEach(
      GC_KINDS,
      all.map((each) => each.gc),
    ),
    threadPool: lanes && { size: highestOf('size'), waiting: highestOf('waiting'), ...lanes },
  };
}
