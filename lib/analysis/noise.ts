// Tells a change between two runs from what two runs of one program differ by anyway.
import type { Distribution } from '../model/distribution.js';
import type { Cause } from '../model/stall.js';

/** By how many standard deviations two counts of random events must differ. */
const LEAST_DEVIATIONS = 3;

/** The same for two sampled times. It is more because a run has many functions, each a chance of a false alarm. */
const LEAST_SAMPLED_DEVIATIONS = 3.5;
/** The longest that one sample stands for. */
const SAMPLE_MS = 10;

/** 1 for a rise, -1 for a fall. */
export type Trend = -1 | 0 | 1;

/** A measure without the time that chance may have added, and with it. A change must show in both. */
export type Measure<Value = number> = readonly [withoutChance: Value, whole: Value];

export interface Noise {
  /** The share by which a value may grow and still be the same. */
  tolerance: number;
  /** The length of the later run over that of the earlier. */
  lengthRatio: number;
  /** What one sample stands for, where a history has been thinned. */
  sampleMs?: number;
}

export const exactly = <Value>(value: Value): Measure<Value> => [value, value];

export function scaled([withoutChance, whole]: Measure, factor: number): Measure {
  return [withoutChance * factor, whole * factor];
}

function exceeds(measure: Measure, other: Measure, floor: number, { tolerance }: Noise): boolean {
  return measure.every(
    (value, index) => value > Math.max(other[index] * (1 + tolerance), other[index] + floor),
  );
}

/** `floor` is the least difference that matters. */
export function trendOf(before: Measure, after: Measure, floor: number, noise: Noise): Trend {
  if (exceeds(after, before, floor, noise)) return 1;
  return exceeds(before, after, floor, noise) ? -1 : 0;
}

/**
 * A batch job does the same work however long it takes, and a server does more the longer it runs.
 * A run does not say which it is, so a change must show both as a total and as a rate.
 */
export function inTotalAndRate({ lengthRatio }: Noise, trendAt: (scale: number) => Trend): Trend {
  return trendAt(1) && trendAt(lengthRatio);
}

export function totalTrend(before: Measure, after: Measure, floor: number, noise: Noise): Trend {
  return inTotalAndRate(noise, (scale) => trendOf(scaled(before, scale), after, floor, noise));
}

export function countTrend(before: number, after: number, noise: Noise): Trend {
  return inTotalAndRate(noise, (scale) => {
    const deviation = Math.sqrt((before + after) * scale);
    return trendOf(exactly(before * scale), exactly(after), LEAST_DEVIATIONS * deviation, noise);
  });
}

/** Of two times that were estimated from samples, where the later run did `scale` times as much. */
export function sampledTrend(
  before: number,
  after: number,
  scale: number,
  floor: number,
  noise: Noise,
): Trend {
  const deviation = Math.sqrt(Math.max(SAMPLE_MS, noise.sampleMs ?? 0) * scale * (before + after));
  const least = Math.max(floor, LEAST_SAMPLED_DEVIATIONS * deviation);
  return trendOf(exactly(before * scale), exactly(after), least, noise);
}

/** Of the value that a time-weighted distribution exceeds for the share `tail` of a run. */
export function tailTrend(
  before: Measure<Distribution>,
  after: Measure<Distribution>,
  { tail, floor }: { tail: number; floor: number },
  noise: Noise,
): Trend {
  const at = ([withoutChance, whole]: Measure<Distribution>, share: number): Measure => {
    const percent = 100 - Math.min(100, 100 * share);
    return [withoutChance.percentile(percent), whole.percentile(percent)];
  };
  // A percentile can be steep, so the higher one must stay higher over a longer tail too.
  const longer = 1 + noise.tolerance;
  return inTotalAndRate(noise, (scale) => {
    // The same time is a smaller share of the longer run.
    const ratio = noise.lengthRatio / scale;
    const [early, late] = [tail * Math.min(1, ratio), tail * Math.min(1, 1 / ratio)];
    if (exceeds(at(after, late * longer), at(before, early), floor, noise)) return 1;
    return exceeds(at(before, early * longer), at(after, late), floor, noise) ? -1 : 0;
  });
}

/** A busy host and a garbage collection hold up whichever code happens to be running. */
export function chanceTimeOf({ descheduled, gc }: Record<Cause, number>): number {
  return descheduled + gc;
}
