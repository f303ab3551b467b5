import { cutBins } from '../../model/bins.js';
import { byName, type Counters, POOL_LANES, type PoolLane } from '../../model/counters.js';
import { DelayDistribution } from '../../model/delay.js';
import { EMPTY, type Histogram, subtract } from '../../model/histogram.js';
import { sum } from '../../model/numbers.js';
import { LIMITS, type TimeWindow } from '../../model/run.js';
import { cpuTimeOf, SIZES, type Usage } from '../../model/usage.js';
import { coarsen, lengthOf } from '../../model/windows.js';

// The live view needs the newest windows as they are.
const NEVER_JOINED = 100;

/** Cuts a thread's growing counters into windows. It needs no event, so it misses none. */
export class Timeline {
  windows: TimeWindow[] = [];
  readonly #threshold: number;
  #busy: Histogram = EMPTY;
  readonly #pool = byName(POOL_LANES, () => EMPTY);
  #phaseTotals: number[] = [];
  #gcTotal = 0;
  #usage: Usage | undefined;
  #cpuRate = 0;
  /** The stalls that began after the newest window. */
  #stallsAhead: { start: number; count: number }[] = [];

  constructor(threshold: number) {
    this.#threshold = threshold;
  }

  /** Adds the window that ends with these counters. */
  extend(counters: Counters, usage?: Usage): void {
    const start = this.windows.at(-1)?.end ?? counters.start;
    const end = counters.start + counters.elapsed;
    if (end <= start) return;
    const totals = counters.phases.map(({ sum, open, carried }) => sum + (open[0] ?? 0) - (carried[0] ?? 0));
    const busy = subtract(counters.busy, this.#busy);
    const delay = new DelayDistribution(cutBins(busy), end - start);
    this.windows.push({
      start,
      end,
      phases: totals.map((total, index) => Math.max(0, total - (this.#phaseTotals[index] ?? 0))),
      // A stretch that is no stall has no known start, so it counts whole where it ends.
      longestDelay: Math.max(delay.max, busy.max < this.#threshold ? busy.max : 0),
      meanDelay: delay.mean,
      stalls: sum(this.#stallsAhead, (stall) => (stall.start < end ? stall.count : 0)),
      gcTime: 0,
      pool: byName(POOL_LANES, () => 0),
      usage: usage && { ...byName(SIZES, (name) => usage[name]), cpuTime: this.#cpuRate * (end - start) },
    });
    if (usage?.at) this.#addCpuTime(usage);
    this.#busy = subtract(counters.busy, EMPTY);
    this.#phaseTotals = totals;
    this.#stallsAhead = this.#stallsAhead.filter((stall) => stall.start >= end);
    if (counters.gc)
      this.#addGcTime(
        sum(Object.values(counters.gc), (pauses) => pauses.sum),
        end,
      );
    if (counters.threadPool) {
      for (const lane of POOL_LANES) this.#addPoolWait(lane, counters.threadPool[lane], end);
    }
    if (this.windows.length > LIMITS.windowsPerThread) {
      const newest = this.windows.splice(-NEVER_JOINED);
      this.windows = [...coarsen(this.windows, LIMITS.windowsPerThread / 2), ...newest];
    }
  }

  /** Counts it, and tells the windows that were cut during it how long their events went on to wait. */
  addStall(start: number, end: number, count = 1): void {
    const windows = this.#since(start);
    if (windows.length > 0) windows[0].stalls += count;
    else this.#stallsAhead.push({ start, count });
    for (const window of windows) {
      if (window.end >= end) return;
      const from = Math.max(start, window.start);
      window.longestDelay = Math.max(window.longestDelay, end - from);
      window.meanDelay += ((window.end - from) * (end - window.end)) / lengthOf(window);
    }
  }

  /** CPU time is read less often than the counters, so a window has the latest rate until the next reading corrects it. */
  #addCpuTime(usage: Usage): void {
    const earlier = this.#usage ?? usage;
    if (usage.at <= earlier.at) {
      this.#usage = earlier;
      return;
    }
    const rate = (cpuTimeOf(usage) - cpuTimeOf(earlier)) / (usage.at - earlier.at);
    for (const window of this.#since(earlier.at)) {
      const estimated = window.end - Math.max(earlier.at, window.start);
      if (window.usage) window.usage.cpuTime += (rate - this.#cpuRate) * estimated;
    }
    this.#usage = usage;
    this.#cpuRate = rate;
  }

  // A pause or a wait is counted when it ends, so a long one reaches back into earlier windows.

  #addGcTime(total: number, end: number): void {
    const start = end - (total - this.#gcTotal);
    this.#gcTotal = total;
    for (const window of this.#since(start)) window.gcTime += window.end - Math.max(start, window.start);
  }

  #addPoolWait(lane: PoolLane, waits: Histogram, end: number): void {
    const start = end - subtract(waits, this.#pool[lane]).max;
    this.#pool[lane] = subtract(waits, EMPTY);
    for (const window of this.#since(start)) {
      window.pool[lane] = Math.max(window.pool[lane], end - Math.max(start, window.start));
    }
  }

  /** The windows that end after `instant`. */
  #since(instant: number): TimeWindow[] {
    return this.windows.slice(this.windows.findLastIndex(({ end }) => end <= instant) + 1);
  }
}
