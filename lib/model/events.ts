import type { Frame } from './frame.js';
import type { Phase } from './phases.js';

export interface PhaseEvent {
  phase: Phase;
  /** 0 until the loop's first iteration. */
  iteration: number;
  start: number;
  duration: number;
  /** On `poll`, and on a phase that the thread waited in: the time asleep from `start`. Its `duration` follows that. */
  wait?: number;
}

export interface TimerEvent {
  kind: 'timeout' | 'interval';
  /** In whole milliseconds, as Node uses it. */
  delay: number;
  due: number;
  /** Negative when the timer ran early, which it can by up to 1 ms. */
  lateness: number;
  iteration: number;
}

/** As a monitor's listener gets it. */
export interface NamedTimerEvent extends TimerEvent {
  /** Of its callback. Empty if that has none. */
  name: string;
  /** Where its callback is. Null for one of Node's own, and for a built-in such as a promise's `resolve`. */
  place: Frame | null;
}
