import type { Snapshot } from '../model/snapshot.js';
import { SlidingWindow } from './sliding-window.js';

export interface Limits {
  maxDelay: number;
  maxUtilization: number;
  window: number;
}

// The share of each limit that its figure must fall to before shedding ends.
const DELAY_RELEASE = 0.5;
const UTILIZATION_RELEASE = 0.95;
// A delay below this share of the previous sample's is a backlog that is clearing by itself.
const CLEARING = 0.9;
const MARKS_KEPT = 50;

/** Decides from successive snapshots whether a loop is overloaded. */
export class Overload {
  /** The 99th percentile since the previous snapshot. */
  delay = 0;
  /** Over the window. */
  utilization = 0;
  /** Whether the monitor's time has stood still since the previous snapshot. */
  stopped = false;
  readonly #limits: Limits;
  readonly #window: SlidingWindow<Pick<Snapshot, 'elapsed' | 'busyTime'>>;
  readonly #first: Pick<Snapshot, 'elapsed' | 'busyTime'>;
  #last: Snapshot;
  #lastSlowAt = -Infinity;
  #delayed = false;
  #saturated = false;

  constructor(limits: Limits, first: Snapshot) {
    this.#limits = limits;
    this.#window = new SlidingWindow(limits.window, MARKS_KEPT);
    this.#first = { elapsed: first.elapsed, busyTime: first.busyTime };
    this.#last = first;
  }

  get present(): boolean {
    return this.#delayed || this.#saturated;
  }

  /** Whether the next snapshot could find an overload, or the end of one. */
  get unsettled(): boolean {
    return this.present || this.delay > this.#limits.maxDelay;
  }

  update(now: Snapshot): void {
    const { maxDelay, maxUtilization, window } = this.#limits;
    const latest = now.since(this.#last);
    const { elapsed, busyTime } = now;
    const start = this.#window.startFor({ elapsed, busyTime }) ?? this.#first;
    this.#last = now;
    this.stopped = latest.elapsed === 0;
    const previousDelay = this.delay;
    this.delay = latest.delay.percentile(99);
    // A stopped monitor's time stands still, and must not leave its last verdict in force.
    this.utilization =
      latest.elapsed &&
      Math.min(1, (busyTime - start.busyTime) / Math.max(elapsed - start.elapsed, this.#window.shortest));

    // One block is over by the time that it is seen, so it takes a second within the window.
    const slow = this.delay > maxDelay;
    this.#delayed = this.#delayed
      ? this.delay > maxDelay * DELAY_RELEASE
      : slow &&
        this.delay >= previousDelay * CLEARING &&
        elapsed - latest.delay.max - this.#lastSlowAt <= window;
    if (slow) this.#lastSlowAt = elapsed;
    this.#saturated = this.utilization > maxUtilization * (this.#saturated ? UTILIZATION_RELEASE : 1);
  }
}
