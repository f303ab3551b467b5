import type { Bins } from './bins.js';
import { invalidArgument } from './errors.js';
import { bucketOf, edges } from './histogram.js';

export interface Bucket {
  lower: number;
  upper: number;
  count: number;
}

/** Durations in milliseconds, within 1% from 1 µs to a day. An empty one gives zeros. */
export interface Distribution {
  readonly count: number;
  readonly sum: number;
  readonly min: number;
  readonly max: number;
  readonly mean: number;
  readonly stddev: number;
  /** The smallest value that `p` percent of all are at or below, for `p` from 0 to 100. */
  percentile(p: number): number;
  /** How many values are at or below `limit`. */
  countUpTo(limit: number): number;
  /** Those that hold anything, in ascending order. */
  buckets(): Bucket[];
}

export function checkPercent(p: number): void {
  if (typeof p !== 'number' || !(p >= 0 && p <= 100)) throw invalidArgument('p', 'a number from 0 to 100', p);
}

export function checkLimit(limit: number): void {
  if (typeof limit !== 'number' || Number.isNaN(limit))
    throw invalidArgument('limit', 'a number of milliseconds', limit);
}

/** Each recorded value counts once. */
export class CountedDistribution implements Distribution {
  readonly count: number;
  readonly sum: number;
  readonly min: number;
  readonly max: number;
  readonly mean: number;
  readonly stddev: number;
  readonly #values: number[];
  readonly #counts: number[];

  constructor({ values, counts, sum, min, max }: Bins) {
    let count = 0;
    let centre = 0;
    let spread = 0;
    for (let index = 0; index < values.length; index++) {
      const offset = values[index] - centre;
      count += counts[index];
      centre += offset * (counts[index] / count);
      spread += counts[index] * offset * (values[index] - centre);
    }
    this.count = count;
    this.sum = sum;
    this.min = min;
    this.max = max;
    this.mean = count && Math.min(Math.max(sum / count, min), max);
    this.stddev = count && Math.sqrt(Math.max(0, spread) / count);
    this.#values = values;
    this.#counts = counts;
  }

  percentile(p: number): number {
    checkPercent(p);
    if (p === 0) return this.min;
    let left = (p * this.count) / 100;
    for (let index = 0; p < 100 && index < this.#values.length; index++) {
      left -= this.#counts[index];
      if (left <= 0) return this.#values[index];
    }
    return this.max;
  }

  countUpTo(limit: number): number {
    checkLimit(limit);
    let count = 0;
    for (let index = 0; index < this.#values.length && this.#values[index] <= limit; index++)
      count += this.#counts[index];
    return count;
  }

  buckets(): Bucket[] {
    const edge = edges();
    const buckets: Bucket[] = [];
    this.#values.forEach((value, index) => {
      const bucket = bucketOf(Math.abs(value));
      const [lower, upper] =
        value < 0 ? [-edge[bucket + 1], 0 - edge[bucket]] : [edge[bucket], edge[bucket + 1]];
      const last = buckets.at(-1);
      if (last?.lower === lower) last.count += this.#counts[index];
      else buckets.push({ lower, upper, count: this.#counts[index] });
    });
    return buckets;
  }
}
