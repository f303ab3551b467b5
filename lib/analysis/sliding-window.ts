// A reader whose period equals the window may come a little early, and must not get two periods.
const EARLINESS = 0.05;

/** Slides with no timer: it remembers some of the readings that pass through it. */
export class SlidingWindow<Reading extends { elapsed: number }> {
  /** The least that a whole window spans. */
  readonly shortest: number;
  readonly #step: number;
  readonly #marks: Reading[] = [];

  /** Keeps about `steps` readings. */
  constructor(length: number, steps: number) {
    this.shortest = length * (1 - EARLINESS);
    this.#step = length / steps;
  }

  /** The latest reading that is a whole window older than `now`, if there is one yet. */
  startFor(now: Reading): Reading | undefined {
    const marks = this.#marks;
    const isOld = (mark: Reading | undefined): boolean =>
      mark !== undefined && now.elapsed - mark.elapsed >= this.shortest;
    if (now.elapsed - (marks.at(-1)?.elapsed ?? -Infinity) >= this.#step) marks.push(now);
    while (isOld(marks[1])) marks.shift();
    return isOld(marks[0]) ? marks[0] : undefined;
  }
}
