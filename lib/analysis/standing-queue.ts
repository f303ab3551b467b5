/**
 * Decides from each new connection's wait whether they come faster than the loop accepts them. libuv accepts
 * one in each iteration, so the queue drains only if iterations get short, whoever's requests fill them.
 */
export class StandingQueue {
  readonly #maxWait: number;
  readonly #window: number;
  #stands = false;
  #iteration = Number.NaN;
  #lastWait = 0;
  /** These three are since a connection last waited for half of the limit or less. */
  #leastWait = Infinity;
  #largestStep = 0;
  #shortAt = Infinity;

  constructor(maxWait: number, window: number) {
    this.#maxWait = maxWait;
    this.#window = window;
  }

  add(wait: number, now: number, iteration: number): void {
    if (wait <= this.#maxWait / 2 || this.#hasEmptied(iteration)) {
      this.#stands = false;
      this.#leastWait = this.#lastWait = wait;
      this.#largestStep = 0;
      this.#shortAt = now;
    }
    // One block must shed nothing: it makes one step up, and the waits of its backlog only shrink.
    this.#largestStep = Math.max(this.#largestStep, wait - this.#lastWait);
    this.#leastWait = Math.min(this.#leastWait, wait);
    const growth = wait - this.#leastWait - this.#largestStep;
    const hasLasted = now - this.#shortAt - this.#largestStep > this.#window;
    this.#stands ||= wait > this.#maxWait && (growth > this.#maxWait / 2 || hasLasted);
    this.#lastWait = wait;
    this.#iteration = iteration;
  }

  standsIn(iteration: number): boolean {
    return this.#stands && !this.#hasEmptied(iteration);
  }

  /** A cluster's worker gets its connections from the primary, which can take a few iterations. */
  #hasEmptied(iteration: number): boolean {
    return !(iteration <= this.#iteration + 3);
  }
}
