import type { Layout, NativeProbe } from './binding.js';
import type { TimerObserver } from './timers.js';

/** Hands timers to the addon. The numbers go through shared memory, because arguments would be boxed. */
export function timerRecorder(
  { noteTimer }: NativeProbe,
  layout: Layout,
  cells: Float64Array,
): TimerObserver {
  const { clockReading, timerKind, timerDelay, timerDue, interval, timeout } = layout;
  return {
    now() {
      noteTimer();
      return cells[clockReading];
    },
    recordTimer(armed, delay, repeats) {
      cells[timerKind] = repeats ? interval : timeout;
      cells[timerDelay] = delay;
      cells[timerDue] = armed + delay;
      noteTimer();
      return cells[clockReading];
    },
  };
}
