import { performance } from 'node:perf_hooks';

const SPANS_KEPT = 8;
// Taken now, before the program can install a fake clock.
const now = performance.now.bind(performance);

/** Remembers when recording itself held the loop, so that this is never called a stall. */
export class OwnTime {
  #spans: { start: number; end: number }[] = [];

  spend(work: () => void): void {
    const start = now();
    work();
    this.#spans = [...this.#spans.slice(1 - SPANS_KEPT), { start, end: now() }];
  }

  within(start: number, end: number): number {
    return this.#spans.reduce(
      (sum, span) => sum + Math.max(0, Math.min(end, span.end) - Math.max(start, span.start)),
      0,
    );
  }
}
