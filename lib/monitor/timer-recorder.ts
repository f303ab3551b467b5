import type { Layout, NativeProbe } from './binding.js';
import type { Timeout, TimerObserver } from './timers.js';

const VERY_LATE_MS = 1000;

/** Finding a timer's code takes longer than all the rest, so each of these is there only while it is wanted. */
export interface TimerHooks {
  /** For the timer's event. */
  numberOf: ((callback: unknown) => number) | undefined;
  /** For a timer that is over a second late. It must not throw. */
  onLate: ((timer: Timeout, due: number, now: number) => void) | undefined;
}

/** Hands timers to the addon. The numbers go through shared memory, because arguments would be boxed. */
export function timerRecorder(
  { noteTimer }: NativeProbe,
  layout: Layout,
  cells: Float64Array,
  hooks: TimerHooks,
): TimerObserver {
  const { clockReading, timerKind, timerDelay, timerDue, interval, timeout } = layout;
  return {
    now() {
      noteTimer();
      return cells[clockReading];
    },
    recordTimer(armed, delay, repeats, timer) {
      const callback = hooks.numberOf === undefined ? 0 : hooks.numberOf(timer?._onTimeout);
      const due = armed + delay;
      cells[timerKind] = (repeats ? interval : timeout) + 2 * callback;
      cells[timerDelay] = delay;
      cells[timerDue] = due;
      noteTimer();
      if (cells[clockReading] - due > VERY_LATE_MS && timer) hooks.onLate?.(timer, due, cells[clockReading]);
      return cells[clockReading];
    },
  };
}
