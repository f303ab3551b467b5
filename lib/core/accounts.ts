// The plain data behind a Snapshot, and its arithmetic.
import { add, EMPTY, type Histogram, subtract } from './histogram.js';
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

export interface Accounts extends Totals {
  start: number;
  busy: Histogram;
  /** In the order of PHASES. */
  phases: Histogram[];
  timers: { late: Histogram; early: Histogram } | null;
}

export function byTotal(valueFor: (name: keyof Totals) => number): Totals {
  const totals = {} as Totals;
  for (const name of TOTALS) totals[name] = valueFor(name);
  return totals;
}

export function emptyAccounts(start: number): Accounts {
  return {
    ...byTotal(() => 0),
    start,
    busy: EMPTY,
    phases: PHASES.map(() => EMPTY),
    timers: { late: EMPTY, early: EMPTY },
  };
}

export function subtractAccounts(later: Accounts, earlier: Accounts): Accounts {
  return Object.assign(
    byTotal((name) => Math.max(0, later[name] - earlier[name])),
    {
      start: earlier.start + earlier.elapsed,
      busy: subtract(later.busy, earlier.busy),
      phases: later.phases.map((phase, index) => subtract(phase, earlier.phases[index])),
      timers: later.timers &&
        earlier.timers && {
          late: subtract(later.timers.late, earlier.timers.late),
          early: subtract(later.timers.early, earlier.timers.early),
        },
    },
  );
}

export function addAccounts(all: readonly Accounts[]): Accounts {
  const timers = all.flatMap((each) => each.timers ?? []);
  return {
    ...byTotal((name) => all.reduce((sum, each) => sum + each[name], 0)),
    start: all.reduce((earliest, each) => Math.min(earliest, each.start), all[0]?.start ?? 0),
    busy: add(all.map((each) => each.busy)),
    phases: PHASES.map((_, index) => add(all.map((each) => each.phases[index]))),
    timers:
      timers.length === 0
        ? null
        : { late: add(timers.map((each) => each.late)), early: add(timers.map((each) => each.early)) },
  };
}
