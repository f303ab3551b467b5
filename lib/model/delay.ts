import { type Bins, estimatedSum } from './bins.js';
import { type Bucket, checkLimit, checkPercent, type Distribution } from './distribution.js';
import { bucketOf, edges } from './histogram.js';

/**
 * How long an event arriving at a random instant waits until the loop next polls. Over a span T,
 * P(delay > x) = Σ max(0, stretch − x) / T. Counts are milliseconds of the span, as if one event
 * arrived in each.
 */
export class DelayDistribution implements Distribution {
  readonly count: number;
  readonly sum: number;
  readonly min: number = 0;
  readonly max: number;
  readonly mean: number;
  readonly stddev: number;
  readonly #stretches: number[];
  readonly #counts: number[];

  constructor(stretches: Bins, elapsed: number) {
    const { values, counts, max } = stretches;
    // Scaling to the exact total removes most of the buckets' error.
    const estimate = estimatedSum(stretches);
    const scale = estimate && stretches.sum / estimate;
    let squares = 0;
    let cubes = 0;
    for (let index = 0; index < values.length; index++) {
      const stretch = Math.min(values[index] * scale, max);
      values[index] = stretch;
      squares += counts[index] * stretch * stretch;
      cubes += counts[index] * stretch * stretch * stretch;
    }
    this.count = elapsed;
    this.sum = elapsed && squares / 2;
    this.max = elapsed && max;
    this.mean = elapsed && this.sum / elapsed;
    this.stddev = elapsed && Math.sqrt(Math.max(0, cubes / 3 / elapsed - this.mean ** 2));
    this.#stretches = values;
    this.#counts = counts;
  }

  percentile(p: number): number {
    checkPercent(p);
    if (p === 100) return this.max;
    if (p === 0 || this.count === 0) return 0;
    const timeAbove = (1 - p / 100) * this.count;
    let longer = 0;
    let theirTime = 0;
    for (let index = this.#stretches.length - 1; index >= 0; index--) {
      longer += this.#counts[index];
      theirTime += this.#counts[index] * this.#stretches[index];
      const delay = (theirTime - timeAbove) / longer;
      if (delay >= (index > 0 ? this.#stretches[index - 1] : 0)) return delay;
    }
    return 0;
  }

  countUpTo(limit: number): number {
    checkLimit(limit);
    if (limit < 0) return 0;
    let timeAbove = 0;
    for (let index = this.#stretches.length - 1; index >= 0 && this.#stretches[index] > limit; index--) {
      timeAbove += this.#counts[index] * (this.#stretches[index] - limit);
    }
    return Math.max(0, this.count - timeAbove);
  }

  buckets(): Bucket[] {
    if (this.count === 0) return [];
    const edge = edges();
    const buckets: Bucket[] = [];
    let index = this.#stretches.length - 1;
    let longer = 0;
    let timeLeft = this.count;
    for (let bucket = bucketOf(this.max); bucket > 0; bucket--) {
      const lower = edge[bucket];
      const upper = edge[bucket + 1];
      let count = longer * (upper - lower);
      for (; index >= 0 && this.#stretches[index] > lower; index--) {
        count += this.#counts[index] * (this.#stretches[index] - lower);
        longer += this.#counts[index];
      }
      if (count > 0) buckets.push({ lower, upper, count });
      timeLeft -= count;
    }
    // An event that finds the loop waiting has no delay.
    if (timeLeft > 0) buckets.push({ lower: 0, upper: edge[1], count: timeLeft });
    return buckets.reverse();
  }
}
