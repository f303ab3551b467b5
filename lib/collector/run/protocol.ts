// How `loopscope run` and the threads of its program talk. Each thread has a log of JSON lines in a
// private folder, and its shared memory in a mapped file, so that both survive even SIGKILL.

import type { PhaseEvent, TimerEvent } from '../../model/events.js';
import type { Frame } from '../../model/frame.js';
import type { HangNotice, Stall } from '../../model/stall.js';
import type { Layout } from '../../monitor/binding.js';

export const RUN_VARIABLE = 'LOOPSCOPE_RUN';
export const LOG_SUFFIX = '.log';

/** A hang this long is printed. */
export const HANG_PRINTED_AFTER = 2000;
/** The ages at which a hang is logged, so that one that never ends has a recent stack. */
export const HANG_LOGGED_AFTER = [200, 500, 1000, HANG_PRINTED_AFTER, 6000, 20_000, 60_000];

/** The ring follows the counters in the mapped file. */
export const RING_ROWS = 32_768;
/** How many events are kept on each side of a stall's end, and before a thread's. */
export const SURROUNDING_EVENTS = 32;

export function ringLength(layout: Layout): number {
  return RING_ROWS * layout.rowLength;
}

export interface RunSettings {
  directory: string;
  /** A folder that no disk backs, if the system has one. */
  memoryDirectory: string | null;
  threshold: number;
  /** Whether single phase and timer events are wanted. */
  events: boolean;
  profile: boolean;
}

export interface ThreadInfo {
  pid: number;
  threadId: number;
  node: string;
  /** The `uv_hrtime` of the thread's `performance.now()` zero, in milliseconds. */
  origin: number;
  memoryFile: string;
}

export type StallFacts = Omit<Stall, 'samples' | 'toString' | symbol>;

export interface LoggedStall {
  facts: StallFacts;
  frames: Frame[];
  /** Whether source maps were applied to them already. */
  mapped: boolean;
  /** Each stack is a list of indexes into `frames`. */
  samples: { duration: number; stack: number[] }[];
}

export interface EventRun {
  /** The serial number of the first event. */
  first: number;
  events: (PhaseEvent | TimerEvent)[];
}

export type LogLine =
  | ({ type: 'start' } & ThreadInfo)
  | { type: 'script'; script: string }
  | ({ type: 'stall' } & LoggedStall)
  | ({ type: 'surroundings'; stallStart: number } & EventRun)
  | { type: 'profile'; file: string }
  | HangNotice;

export type Log = (line: LogLine) => void;
