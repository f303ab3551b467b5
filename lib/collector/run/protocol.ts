// How `loopscope run` and the threads of its program talk. Each thread has a log of JSON lines in a
// private folder, and its shared memory in a mapped file, so that both survive even SIGKILL.

import type { PhaseEvent, TimerEvent } from '../../model/events.js';
import type { StartRecord, ThreadRecord } from '../../model/record.js';
import type { Layout } from '../../monitor/binding.js';

export const RUN_VARIABLE = 'LOOPSCOPE_RUN';
export const LOG_SUFFIX = '.log';

/** A hang this long is printed. */
export const HANG_PRINTED_AFTER = 2000;
/** A hang that never ends then has a recent stack. */
export const HANG_RECORDS = { after: 250, every: 10_000 };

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

export interface ThreadInfo extends StartRecord {
  memoryFile: string;
}

export interface EventRun {
  /** The serial number of the first event. */
  first: number;
  events: (PhaseEvent | TimerEvent)[];
}

export type LogLine = ThreadInfo | Exclude<ThreadRecord, StartRecord> | { type: 'script'; script: string };
