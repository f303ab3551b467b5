// Tells a change between two runs from what two runs of one program differ by anyway.
import type { Distribution } from '../model/distribution.js';
import type { Cause } from '../model/stall.js';

/** By how many standard deviations two counts of random events must differ. */
const LEAST_DEVIATIONS = 3;

/** 1 for a rise, -1 for a fall. */
export type Trend = -1 | 0 | 1;

/** A measure without the time that chance may have added, and with it. The truth lies between. */
export type Range<Value = number> = readonly [least: Value, most: Value];

export interface Noise {
  /** The share by which a value may grow and still be the same. */
  tolerance: number;
  /** The length of the later run over that of the earlier. */
  lengthRatio: number;
}

export const exactly = <Value>(value: Value): Range<Value> => [value, value];

export function scaled([least, most]: Range, factor: number): Range {
  return [least * factor, most * factor];
}

function exceeds(value: number, other: number, floor: number, { tolerance }: Noise): boolean {
  return value > Math.max(other * (1 + tolerance), other + floor);
}

/** `floor` is the least difference that matters. */
export function trendOf(before: Range, after: Range, floor: number, noise: Noise): Trend {
  if (exceeds(after[0], before[1], floor, noise)) return 1;
  return exceeds(before[0], after[1], floor, noise) ? -1 : 0;
}

/**
 * A batch job does the same work however long it takes, and a server does more the longer it runs.
 * A run does not say which it is, so a change must show both as a total and as a rate.
 */
function inTotalAndRate({ lengthRatio }: Noise, trendAt: (scale: number) => Trend): Trend {
  return trendAt(1) && trendAt(lengthRatio);
}

export function totalTrend(before: Range, after: Range, floor: number, noise: Noise): Trend {
  return inTotalAndRate(noise, (scale) => trendOf(scaled(before, scale), after, floor, noise));
}

export function countTrend(before: number, after: number, noise: Noise): Trend {
  return inTotalAndRate(noise, (scale) => {
    const deviation = Math.sqrt((before + after) * scale);
    return trendOf(exactly(before * scale), exactly(after), LEAST_DEVIATIONS * deviation, noise);
  });
}

/** Of the value that a time-weighted distribution exceeds for the share `tail` of a run. */
export function tailTrend(
  before: Range<Distribution>,
  after: Range<Distribution>,
  { tail, floor }: { tail: number; floor: number },
  noise: Noise,
): Trend {
  const around = ([least, most]: Range<Distribution>, share: number): Range => [
    least.percentile(100 - Math.min(100, 100 * share * (1 + noise.tolerance))),
    most.percentile(100 - Math.min(100, 100 * share)),
  ];
  return inTotalAndRate(noise, (scale) => {
    // The same time is a smaller share of the longer run.
    const ratio = noise.lengthRatio / scale;
    const [early, late] = [tail * Math.min(1, ratio), tail * Math.min(1, 1 / ratio)];
    return trendOf(around(before, early), around(after, late), floor, noise);
  });
}

/** A busy host and a garbage collection hold up whichever code happens to be running. */
export function chanceTimeOf({ descheduled, gc }: Record<Cause, number>): number {
  return descheduled + gc;
}
