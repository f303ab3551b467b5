/**
 * Decides, request by request, whether the loop has taken on more than it can serve. Each poll reads the
 * requests that arrived during the previous busy stretch, so one has waited at most that stretch and the
 * part of the present one that has passed.
 */
export class Backlog {
  readonly #maxDelay: number;
  readonly #window: number;
  readonly #readIdleTime: () => number;
  #iteration = Number.NaN;
  #idleTime = 0;
  /** The busy time between the first request of an earlier stretch and the first of this one. */
  #busyBefore = 0;
  /** The same, but zero if the loop has slept in between, or polled and found no request. */
  #previousStretch = 0;
  #firstRequestAt = 0;
  #lastRequestAt = 0;
  /** The longest time between two requests of this stretch. */
  #longestGap = 0;
  #limitedUntil = -Infinity;

  constructor(maxDelay: number, window: number, readIdleTime: () => number) {
    this.#maxDelay = maxDelay;
    this.#window = window;
    this.#readIdleTime = readIdleTime;
  }

  /** Whether to refuse the request that the loop reaches at `now`. */
  refuses(now: number, iteration: number): boolean {
    if (iteration !== this.#iteration) this.#beginStretch(now, iteration);
    this.#longestGap = Math.max(this.#longestGap, now - this.#lastRequestAt);
    this.#lastRequestAt = now;

    const previous = this.#previousStretch;
    const age = now - this.#firstRequestAt;
    // One block must shed nothing: it is left out here, and the stretches that clear its backlog only shrink.
    const work = age - this.#longestGap;
    const refused =
      now < this.#limitedUntil
        ? previous + age > this.#maxDelay / 2
        : work > this.#busyBefore && previous + work > this.#maxDelay;
    if (refused) this.#limitedUntil = now + this.#window;
    return refused;
  }

  #beginStretch(now: number, iteration: number): void {
    const idleTime = this.#readIdleTime();
    const followsOn = iteration === this.#iteration + 1 && idleTime === this.#idleTime;
    this.#busyBefore = now - this.#firstRequestAt - (idleTime - this.#idleTime);
    this.#previousStretch = followsOn ? this.#busyBefore : 0;
    this.#iteration = iteration;
    this.#idleTime = idleTime;
    this.#firstRequestAt = now;
    this.#lastRequestAt = now;
    this.#longestGap = 0;
  }
}
