// A store costs a few percent of a quick request. Where the budget is short, only these get one: a
// random sample, suspects, and those that a stall has held up.

import { random } from '../../built-ins.js';
import { binding } from '../addon.js';
import type { Arrivals } from './arrivals.js';
import { putOffReview } from './budget.js';
import { mayRunUnstored, sampleCount } from './current-work.js';
import { policy } from './policy.js';

/** A drawn request runs cold code, some 90 µs of it in Express. Learning a server's paths takes fewer than counting its waits. */
const DRAW_EVERY_MS = { counted: 40, uncounted: 200 };
const MOST_REQUESTS_A_MS = 50;

/** A request that is `drawn` stands for those that are skipped after it. */
export type Choice = 'skipped' | 'drawn' | 'picked';

export interface SkipCounter {
  isWanted(): boolean;
  add(count: number): void;
}

export class RequestSampling {
  /** Somebody needs a store for each request. */
  storesAll = false;
  readonly #arrivals: Arrivals;
  readonly #counter: SkipCounter;
  /** A view of the counter of that name. */
  #phaseStart: Float64Array = new Float64Array(1);
  #skipsUntil = -Infinity;
  /** A later sample may have been in a block, which holds up the rest of the poll. */
  #samplesAtChoice = 0;
  /** They change only in a choice, or at a stall, which calls for one. */
  #suspects: RegExp | undefined;
  #toSkip = 0;
  #toSkipAtChoice = 0;
  #lastDraw = { at: -Infinity, skipped: 0 };

  constructor(arrivals: Arrivals, counter: SkipCounter) {
    this.#arrivals = arrivals;
    this.#counter = counter;
  }

  /** True for most requests of a busy server. The rest go to `choose`. */
  skips(request: { url: string }): boolean {
    const now = this.#phaseStart[0];
    const isQuiet = this.#toSkip > 0 && now < this.#skipsUntil && sampleCount() === this.#samplesAtChoice;
    if (!isQuiet || !mayRunUnstored() || this.#suspects?.test(request.url)) return false;
    this.#toSkip--;
    this.#skipsUntil = putOffReview(this.#skipsUntil, now);
    return true;
  }

  /** Has the next request go to `choose`. */
  lookAgain(): void {
    this.#skipsUntil = -Infinity;
  }

  choose(url: string): Choice {
    const skipped = this.#toSkipAtChoice - this.#toSkip;
    this.#toSkipAtChoice = this.#toSkip;
    if (skipped > 0) this.#counter.add(skipped);
    policy.noteStarts(skipped + 1);
    this.lookAgain();
    this.#samplesAtChoice = sampleCount();
    if (this.#arrivals.expectsLate()) return 'picked';
    const { budget } = policy;
    if (this.storesAll || policy.coversAll || !budget) return 'drawn';

    const { cells } = budget.clock.memory;
    if (this.#phaseStart.buffer !== cells.buffer)
      this.#phaseStart = cells.subarray(binding().layout.phaseStart);
    this.#skipsUntil = budget.nextReview;
    this.#suspects = policy.suspects.urls;
    if (!mayRunUnstored() || this.#suspects?.test(url)) return 'picked';
    const isDrawn = this.#toSkip === 0;
    this.#toSkipAtChoice = this.#toSkip = isDrawn ? this.#draw(budget.clock.now()) : this.#toSkip - 1;
    if (!isDrawn) this.#counter.add(1);
    return isDrawn ? 'drawn' : 'skipped';
  }

  /** How many to skip. It is uneven, so as to keep step with no pattern of a load. */
  #draw(now: number): number {
    const { at, skipped } = this.#lastDraw;
    const everyMs = DRAW_EVERY_MS[this.#counter.isWanted() ? 'counted' : 'uncounted'];
    const rate = Math.min((skipped + 1) / (now - at), MOST_REQUESTS_A_MS);
    // A burst says little of the rate, so the mean grows by steps.
    const mean = Math.min(rate * everyMs, 4 * skipped + 32);
    this.#lastDraw = { at: now, skipped: Math.ceil((0.5 + random()) * mean) };
    return this.#lastDraw.skipped;
  }
}
