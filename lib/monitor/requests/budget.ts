// Tells whether all requests and labels can be followed across `await`. That costs a few microseconds
// for each, so they must be slow or few.
import type { SharedMemory } from '../shared-memory.js';

/** All are followed while there is this much busy time for each. */
const BUSY_MS_FOR_EACH = 0.75;
/** Idle time counts for this much, which covers 25 a second. */
const WORTH_OF_IDLE_TIME = 0.02;
const MOST_CREDIT_MS = 150;
const MOST_DEBT_MS = 25;
const REVIEW_EVERY = { starts: 64, ms: 20 };

const { min } = Math;

/** While the budget is short, each start adds to the debt, and so puts off the review that could find it paid. */
export const putOffReview = (review: number, now: number): number =>
  min(review + BUSY_MS_FOR_EACH, now + REVIEW_EVERY.ms);

export interface LoopClock {
  memory: SharedMemory;
  now(): number;
}

export class Budget {
  readonly clock: LoopClock;
  coversAll = true;
  /** A recent time. */
  reviewedAt: number;
  #credit = MOST_CREDIT_MS;
  #starts = 0;
  #waitAtReview: number;

  constructor(clock: LoopClock) {
    this.clock = clock;
    this.reviewedAt = clock.now();
    this.#waitAtReview = clock.memory.waitTime;
  }

  /** A phase that begins after this calls for a review. */
  get nextReview(): number {
    return this.reviewedAt + REVIEW_EVERY.ms;
  }

  /** Returns whether that led to a review. */
  noteStarts(count: number): boolean {
    this.#starts += count;
    const isDue = this.#starts >= REVIEW_EVERY.starts || this.clock.memory.phaseStart >= this.nextReview;
    if (isDue) this.#review();
    return isDue;
  }

  #review(): void {
    const now = this.clock.now();
    const { waitTime } = this.clock.memory;
    const idle = waitTime - this.#waitAtReview;
    const earned = now - this.reviewedAt - idle * (1 - WORTH_OF_IDLE_TIME);
    const credit = this.#credit + earned - this.#starts * BUSY_MS_FOR_EACH;
    this.#credit = Math.max(-MOST_DEBT_MS, Math.min(MOST_CREDIT_MS, credit));
    this.coversAll = credit > 0;
    this.#starts = 0;
    this.reviewedAt = now;
    this.#waitAtReview = waitTime;
  }
}
