// A histogram read as values: what the distributions are computed from.

import { bucketOf, edges, type Histogram } from './histogram.js';
import { total } from './numbers.js';

export interface Bins {
  /** Ascending. Each stands for `counts[i]` values in its bucket. */
  values: number[];
  counts: number[];
  sum: number;
  min: number;
  max: number;
}

/** The durations that ended in the span, whole. */
export function endedBins({ first, counts, sum, min, max }: Histogram): Bins {
  const edge = edges();
  const bins: Bins = { values: [], counts: [], sum, min, max };
  for (let index = 0; index < counts.length; index++) {
    if (counts[index] === 0) continue;
    const middle = (edge[first + index] + edge[first + index + 1]) / 2;
    bins.values.push(Math.min(Math.max(middle, min), max));
    bins.counts.push(counts[index]);
  }
  if (bins.counts[0] === 1) bins.values[0] = min;
  if (bins.counts.at(-1) === 1) bins.values[bins.values.length - 1] = max;
  return bins;
}

function firstAtLeast(values: readonly number[], least: number): number {
  let low = 0;
  let high = values.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < least) low = middle + 1;
    else high = middle;
  }
  return low;
}

function insert(bins: Bins, value: number): void {
  const at = firstAtLeast(bins.values, value);
  bins.values.splice(at, 0, value);
  bins.counts.splice(at, 0, 1);
}

function takeOne(bins: Bins, at: number): number {
  const value = bins.values[at];
  if (--bins.counts[at] === 0) {
    bins.values.splice(at, 1);
    bins.counts.splice(at, 1);
  }
  return value;
}

export function estimatedSum({ values, counts }: Bins): number {
  let sum = 0;
  for (let index = 0; index < values.length; index++) sum += values[index] * counts[index];
  return sum;
}

/** The durations cut to the span: with those still open, and without what came before it. */
export function cutBins(histogram: Histogram): Bins {
  const { open, carried } = histogram;
  const bins = endedBins(histogram);
  bins.sum = Math.max(0, bins.sum + total(open) - total(carried));
  for (const piece of open) insert(bins, piece);

  // A carried piece belongs to the shortest duration that can hold it.
  const remainders: { value: number; slack: number }[] = [];
  let tookMax = false;
  for (const piece of carried.toSorted((a, b) => b - a)) {
    const at = firstAtLeast(bins.values, edges()[bucketOf(piece)]);
    if (at === bins.values.length) continue;
    tookMax ||= at === bins.values.length - 1;
    const whole = takeOne(bins, at);
    remainders.push({ value: whole - piece, slack: whole / 64 });
  }
  // A bucket's width is large beside a short remainder, but the exact sum says what is left.
  let error =
    remainders.length && bins.sum - estimatedSum(bins) - total(remainders.map(({ value }) => value));
  for (const { value, slack } of remainders) {
    const correction = Math.min(Math.max(error, -slack), slack);
    error -= correction;
    insert(bins, Math.max(0, value + correction));
  }

  const lowest = bins.values[0] ?? 0;
  const highest = bins.values.at(-1) ?? 0;
  bins.min = histogram.counts.length > 0 ? Math.min(bins.min, lowest) : lowest;
  bins.max = tookMax ? highest : Math.max(bins.max, highest);
  return bins;
}

/** One signed set from the sizes of the values above zero and of those below. */
export function signedBins(above: Histogram, below: Histogram): Bins {
  const positive = endedBins(above);
  const negative = endedBins(below);
  if (negative.values.length === 0) return positive;
  return {
    values: negative.values
      .map((size) => -size)
      .reverse()
      .concat(positive.values),
    counts: negative.counts.reverse().concat(positive.counts),
    sum: positive.sum - negative.sum,
    min: -negative.max,
    max: positive.values.length > 0 ? positive.max : -negative.min,
  };
}
