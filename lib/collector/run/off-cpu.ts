// No sample finds a thread that waits for a CPU, and a look at a very short sleep can come too late. So a
// running sample has the clocks' figures for both since the running sample before. This gives them a place.

import type { CodeSample } from '../../analysis/samples.js';
import { sum } from '../../model/numbers.js';
import type { Span } from '../../model/span.js';

/** What samples say of a stack or a route. */
export interface Estimate {
  time: number;
  /** The part of `time` from samples of sleeps. */
  asleep: number;
  /** The wait for a CPU that followed its samples, besides `time`. */
  queued: number;
}

export const noEstimate = (): Estimate => ({ time: 0, asleep: 0, queued: 0 });

export class OffCpu {
  /** How much longer the thread slept outside stalls than its samples say. It can be negative. */
  missedSleep = 0;
  /** Those whose samples are still to come. A stall has clocks of its own. */
  readonly #stalls: Span[] = [];
  #stalledUntil = -Infinity;
  /** The latest running sample, and the sleeps after it. */
  #latest: { sample: CodeSample; estimates: Estimate[] }[] = [];

  /** In order, and before their samples. */
  addStall({ start, duration }: Span): void {
    this.#stalls.push({ start, duration });
  }

  /** In order. `estimates` are those that the sample counts in. */
  addSample(sample: CodeSample, estimates: Estimate[]): void {
    while (this.#stalls[0]?.start <= sample.time) {
      const { start, duration } = this.#stalls.shift() as Span;
      this.#stalledUntil = start + duration;
    }
    if (sample.state === 'running') this.#settle(sample);
    if (sample.state === 'running' || sample.state === 'asleep') this.#latest.push({ sample, estimates });
  }

  /** A thread mostly gets its CPU back at a tick, a whole period before the next sample. So a wait goes to earlier ones. */
  #settle({ queued = 0, slept }: CodeSample): void {
    const before = this.#latest.splice(0);
    const weight = sum(before, ({ sample }) => sample.weight);
    if (weight === 0) return;
    for (const { sample, estimates } of before)
      for (const estimate of estimates) estimate.queued += (queued * sample.weight) / weight;
    if (slept !== undefined && before[0].sample.time >= this.#stalledUntil)
      this.missedSleep +=
        slept - sum(before, ({ sample }) => (sample.state === 'asleep' ? sample.weight : 0));
  }
}
