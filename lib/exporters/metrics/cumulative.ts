// A snapshot's cumulative figures are estimates that can dip by a hair, which a backend would take
// for a restart. Totals made by adding up the windows between readings can only grow.
import type { Distribution } from '../../model/distribution.js';
import type { Snapshot } from '../../model/snapshot.js';
import { CAUSES, STALL_KINDS } from '../../model/stall.js';
import { COUNTERS, type CountedStall, type Counter, HISTOGRAMS, seconds, type Values } from './catalogue.js';
import { boundedKey, routeValues } from './routes.js';

export function addValues(totals: Values, more: Values): Values {
  const sums = { ...totals };
  for (const name of Object.keys(more)) {
    const key = boundedKey(sums, name);
    sums[key] = more[name].map((value, index) => value + (sums[key]?.[index] ?? 0));
  }
  return sums;
}

export function subtractValues(later: Values, earlier: Values = {}): Values {
  return Object.fromEntries(
    Object.entries(later).map(([key, values]) => [
      key,
      values.map((value, index) => value - (earlier[key]?.[index] ?? 0)),
    ]),
  );
}

function measureCounters(measure: (counter: Counter) => number[] | undefined): Values {
  const values: Values = {};
  for (const counter of COUNTERS) {
    const measured = measure(counter);
    if (measured) values[counter.name] = measured;
  }
  return values;
}

/** Counts what is below zero as zero. */
function sumAboveZero(distribution: Distribution): number {
  let { sum } = distribution;
  if (distribution.min >= 0) return sum;
  for (const { lower, upper, count } of distribution.buckets()) {
    if (lower >= 0) break;
    sum -= (count * (lower + upper)) / 2;
  }
  return Math.max(0, sum);
}

function divide(distribution: Distribution, buckets: readonly number[]): number[] {
  const values: number[] = [];
  let counted = 0;
  for (const bound of [...buckets, Infinity]) {
    const upTo = bound >= distribution.max ? distribution.count : distribution.countUpTo(bound);
    values.push(Math.max(0, upTo - counted));
    counted = upTo;
  }
  values.push(seconds(sumAboveZero(distribution)));
  return values;
}

/** OpenMetrics and OTLP want whole counts. The fractions stay in the totals until they add up. */
export function splitHistogram(values: readonly number[]): { counts: number[]; sum: number } {
  return { counts: values.slice(0, -1).map(Math.floor), sum: values[values.length - 1] };
}

export interface Wanted {
  counters: boolean;
  /** The histograms' upper bounds in milliseconds, or null for no histograms. */
  buckets: readonly number[] | null;
}

/** So that the series exist before the first stall. */
export function zeroStalls(earlier = 0): Values {
  return {
    stalls: CAUSES.map((cause) => (cause === 'unknown' ? earlier : 0)),
    stalled: CAUSES.map(() => 0),
    stalled_by_kind: STALL_KINDS.map(() => 0),
  };
}

export function valuesOfStall(stall: CountedStall, mayHoldIds = false): Values {
  return { ...measureCounters(({ ofStall }) => ofStall?.(stall)), ...routeValues(stall, mayHoldIds) };
}

export function valuesOfWindow(window: Snapshot, { counters, buckets }: Wanted): Values {
  const values = counters ? measureCounters(({ ofWindow }) => ofWindow?.(window)) : {};
  if (buckets === null) return values;
  for (const { key, ofWindow } of HISTOGRAMS.flatMap(({ series }) => series)) {
    const distribution = ofWindow(window);
    if (distribution) values[key] = divide(distribution, buckets);
  }
  return values;
}

/** One thread's counters and histograms. */
export class CumulativeMetrics {
  readonly #wanted: Wanted;
  #values: Values = {};
  #last: Snapshot | undefined;

  /** `earlierStalls` came before anyone asked for their causes. */
  constructor(wanted: Wanted, earlierStalls = 0) {
    this.#wanted = wanted;
    if (wanted.counters) this.#add(zeroStalls(earlierStalls));
  }

  addStall(stall: CountedStall): void {
    this.#add(valuesOfStall(stall, true));
  }

  /** All from the monitor's start to `now`, its latest snapshot. */
  upTo(now: Snapshot): Values {
    this.#add(valuesOfWindow(this.#last ? now.since(this.#last) : now, this.#wanted));
    this.#last = now;
    return this.#values;
  }

  #add(more: Values): void {
    this.#values = addValues(this.#values, more);
  }
}
