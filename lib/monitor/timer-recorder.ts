import type { Layout, NativeProbe } from './binding.js';
import type { TimerObserver } from './timers.js';

/** Hands timers to the addon. The numbers go through shared memory, because Node-API boxes each. */
export class TimerRecorder implements TimerObserver {
  readonly #native: NativeProbe;
  readonly #layout: Layout;
  readonly #cells: Float64Array;

  constructor(native: NativeProbe, layout: Layout, cells: Float64Array) {
    this.#native = native;
    this.#layout = layout;
    this.#cells = cells;
  }

  now(): number {
    this.#native.timerArmed();
    return this.#cells[this.#layout.clockReading];
  }

  recordTimer(armed: number, delay: number, repeats: boolean): number {
    const layout = this.#layout;
    const cells = this.#cells;
    cells[layout.timerKind] = repeats ? layout.interval : layout.timeout;
    cells[layout.timerDelay] = delay;
    cells[layout.timerDue] = armed + delay;
    this.#native.timerFiring();
    return cells[layout.clockReading];
  }
}
