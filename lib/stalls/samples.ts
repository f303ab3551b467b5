import type { RawSample } from '../core/binding.js';
import type { Frame } from './frames.js';

export interface Sample {
  /** When it was asked for. */
  time: number;
  /** The milliseconds of the stall that it stands for. */
  duration: number;
  /** It was taken only after a native call or a collection, and may lack the function that blocked. */
  late: boolean;
  /** Innermost first. Empty if no JavaScript ran again before the stall ended. */
  stack: Frame[];
}

// Running JavaScript answers an interrupt within microseconds.
const LATE_AFTER = 0.1;

function position(frame: Frame | undefined): string {
  return frame ? `${frame.file}:${frame.line}:${frame.column}` : '';
}

/** Weighs the watchdog's samples by time, and removes the frames that may be innocent. */
export function weighSamples(raw: readonly RawSample[], start: number, end: number): Sample[] {
  const lateness = ({ requested, served, inRunQueue }: RawSample): number => served - requested - inRunQueue;
  const isLate = (sample: RawSample): boolean => sample.stack.length === 0 || lateness(sample) > LATE_AFTER;
  const seenOnTime = new Set(raw.filter((sample) => !isLate(sample)).map(({ stack }) => position(stack[0])));

  // A request left over as the stall ended was not late; it was simply not needed.
  const usable = raw.filter((sample) => sample.stack.length > 0 || lateness(sample) > LATE_AFTER);
  return usable.map((sample, index) => {
    const from = index === 0 ? start : (usable[index - 1].served + sample.requested) / 2;
    const to = index === usable.length - 1 ? end : (sample.served + usable[index + 1].requested) / 2;
    const late = isLate(sample);
    // V8 serves a late interrupt on entry to the next function. After a collection, though, the
    // function that was running goes on, and it is known by having been seen at that spot.
    const resumed = sample.inGc > lateness(sample) * 0.8 && seenOnTime.has(position(sample.stack[0]));
    return {
      time: sample.requested,
      duration: Math.max(0, to - from),
      late,
      stack: late && !resumed ? sample.stack.slice(1) : sample.stack,
    };
  });
}
