import type { CallNode } from '../../model/call-tree.js';
import { LIMITS, type SampleOrder } from '../../model/run.js';

/**
 * Remembers what ran when. Viewers take all samples to be equally long, so time is cut into equal
 * slots, and a sample fills as many as it stands for.
 */
export class SampleSlots implements SampleOrder {
  readonly origin: number;
  readonly start: number;
  slots: SampleOrder['slots'] = [];
  slotMs = 1;
  /** What rounding to slots has left over. */
  #owedMs = 0;

  constructor(origin: number, start: number) {
    this.origin = origin;
    this.start = start;
  }

  /** A sample stands for the `weight` before its `time`. */
  add(node: CallNode, time: number, weight: number): void {
    const from = time - weight - this.start;
    // A smaller gap is the sampler's jitter.
    if (from - this.#filledMs >= 2 * this.slotMs) this.#fill(null, from);
    const until = this.#filledMs + weight + this.#owedMs;
    this.#fill(node, until);
    this.#owedMs = until - this.#filledMs;
  }

  endingAt(end: number): SampleOrder {
    this.#fill(null, end - this.start);
    return this;
  }

  get #filledMs(): number {
    return this.slots.length * this.slotMs;
  }

  #fill(node: CallNode | null, untilMs: number): void {
    while (untilMs > LIMITS.samplesPerThread * this.slotMs) {
      this.slots = this.slots.filter((_, index) => index % 2 === 0);
      this.slotMs *= 2;
    }
    while (this.slots.length < Math.round(untilMs / this.slotMs)) this.slots.push(node);
  }
}
