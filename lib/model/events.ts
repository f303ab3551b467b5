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
