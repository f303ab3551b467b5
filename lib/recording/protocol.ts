// How `loopscope run` and the threads of its program talk. Each thread has two files in a private
// folder: its shared memory, mapped so that it survives even SIGKILL, and a log of JSON lines.
import type { HangNotice, Stall } from '../stalls/stall.js';

export const RUN_VARIABLE = 'LOOPSCOPE_RUN';
export const MEMORY_SUFFIX = '.memory';
export const LOG_SUFFIX = '.log';

/** A hang this long is printed. Shorter ones are logged in case the program dies in them. */
export const HANG_PRINTED_AFTER = 2000;
export const HANG_LOGGED_AFTER = 500;

export interface RunSettings {
  directory: string;
  threshold: number;
}

export interface ThreadInfo {
  pid: number;
  threadId: number;
  script: string;
  /** The `uv_hrtime` of the thread's `performance.now()` zero, in milliseconds. */
  origin: number;
}

export type StallRecord = Omit<Stall, 'toString' | symbol>;

export type LogLine = ({ type: 'start' } & ThreadInfo) | ({ type: 'stall' } & StallRecord) | HangNotice;
