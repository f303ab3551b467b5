import { cutBins } from '../../model/bins.js';
import type { Counters } from '../../model/counters.js';
import { DelayDistribution } from '../../model/delay.js';
import { EMPTY, type Histogram, subtract } from '../../model/histogram.js';
import { LIMITS, type TimeWindow } from '../../model/run.js';
import { coarsen, lengthOf } from '../../model/windows.js';

// The live view needs the newest windows as they are.
const NEVER_JOINED = 100;

/** Cuts a thread's growing counters into windows. It needs no event, so it misses none. */
export class Timeline {
  windows: TimeWindow[] = [];
  readonly #threshold: number;
  #busy: Histogram = EMPTY;
  #phaseTotals: number[] = [];

  constructor(threshold: number) {
    this.#threshold = threshold;
  }

  /** Adds the window that ends with these counters. */
  extend(counters: Counters): void {
    const start = this.windows.at(-1)?.end ?? counters.start;
    const end = counters.start + counters.elapsed;
    if (end <= start) return;
    const totals = counters.phases.map(({ sum, open }) => sum + (open[0] ?? 0));
    const busy = subtract(counters.busy, this.#busy);
    const delay = new DelayDistribution(cutBins(busy), end - start);
    this.windows.push({
      start,
      end,
      phases: totals.map((total, index) => Math.max(0, total - (this.#phaseTotals[index] ?? 0))),
      // A stretch that is no stall has no known start, so it counts whole where it ends.
      longestDelay: Math.max(delay.max, busy.max < this.#threshold ? busy.max : 0),
      meanDelay: delay.mean,
    });
    this.#busy = subtract(counters.busy, EMPTY);
    this.#phaseTotals = totals;
    if (this.windows.length > LIMITS.windowsPerThread) {
      const newest = this.windows.splice(-NEVER_JOINED);
      this.windows = [...coarsen(this.windows, LIMITS.windowsPerThread / 2), ...newest];
    }
  }

  /** Tells the windows that were cut during a stall how long their events went on to wait. */
  completeDelays(start: number, end: number): void {
    for (let index = this.windows.length - 1; index >= 0 && this.windows[index].end > start; index--) {
      const window = this.windows[index];
      if (window.end >= end) continue;
      const from = Math.max(start, window.start);
      window.longestDelay = Math.max(window.longestDelay, end - from);
      window.meanDelay += ((window.end - from) * (end - window.end)) / lengthOf(window);
    }
  }
}
