import type { EventRun } from '../../model/recording.js';

/** The events of one thread that escape folding: its first, its last, and those around stalls. */
export class KeptEvents {
  readonly #runs: EventRun[] = [];
  readonly #aroundStalls = new Map<number, EventRun>();

  add(run: EventRun, stallStart?: number): void {
    if (stallStart === undefined) this.#runs.push(run);
    else this.#aroundStalls.set(stallStart, run);
  }

  forgetStall(start: number): void {
    this.#aroundStalls.delete(start);
  }

  inOrder(): EventRun['events'] {
    const runs = [...this.#runs, ...this.#aroundStalls.values()].sort((a, b) => a.first - b.first);
    let next = 0;
    return runs.flatMap(({ first, events }) => {
      const fresh = events.slice(Math.max(0, next - first));
      next = Math.max(next, first + events.length);
      return fresh;
    });
  }
}
