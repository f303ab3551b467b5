import type { Layout, NativeProbe } from './binding.js';
import type { TimerObserver } from './timers.js';

/** Hands timers to the addon. The numbers go through shared memory, because Node-API boxes each. */
export class TimerRecorder implements TimerObserver {
  readonly #native: NativeProbe;
  readonly #layout: Layout;
  readonly #counters: Float64Array;

  constructor(native: NativeProbe, layout: Layout, counters: Float64Array) {
    this.#native = native;
    this.#layout = layout;
    this.#counters = counters;
  }

  now(): number {
    this.#native.timerArmed();
    return this.#counters[this.#layout.clockReading];
  }

  recordTimer(armed: number, delay: number, repeats: boolean): number {
    const layout = this.#layout;
    const counters = this.#counters;
    counters[layout.timerKind] = repeats ? layout.interval : layout.timeout;
    counters[layout.timerDelay] = delay;
    counters[layout.timerDue] = armed + delay;
    this.#native.timerFiring();
    return counters[layout.clockReading];
  }
}
