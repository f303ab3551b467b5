// What a measured thread writes and the collector reads: a line of JSON for each record. The addon
// words most of them (native/sampler/stall.cpp). Durations are in milliseconds, on the thread's timeline.
import type { RequestContext } from './stall.js';
import type { FullHeap } from './usage.js';

export const RECORDS_VERSION = 1;

/** The kinds of work that Node gives to libuv's thread pool, in the order of native/layout.h. */
export const POOL_WORK = ['crypto', 'zlib', 'fs', 'dns', 'other'] as const;

export type PoolWork = (typeof POOL_WORK)[number];

export interface RawScript {
  /** V8's id, unique in the thread; 0 where only the URL is known. */
  id: number;
  url: string;
  /** Empty if there is none. A long one comes only with the first record that has the script. */
  sourceMapUrl?: string;
  /** Stands for a long `sourceMapUrl`, in every record. Equal texts have equal ids, in any process. */
  sourceMapId?: string;
}

/** Positions count from 1, and are 0 where they are not known. The last two are the function's. */
export type RawFrame = [
  name: string,
  script: number,
  line: number,
  column: number,
  startLine: number,
  startColumn: number,
];

/** Either may be empty. Node's own functions have no library. */
export type NativeFrame = [name: string, library: string];

export interface RawSample {
  serial: number;
  time: number;
  /** The time in `state` that it stands for. */
  weight: number;
  /** An interrupt cannot tell, and has `any`. */
  state: 'running' | 'asleep' | 'gc' | 'any';
  stack: number;
  /** What ran above the innermost JavaScript, in `nativeStacks`. */
  native?: number;
  context?: number;
  systemCall?: string;
  /**
   * The busy time off the CPU since the running sample before, outside garbage collection: ready to run,
   * and the rest. Only where all busy time is sampled at a high rate.
   */
  queued?: number;
  slept?: number;
  late?: true;
  expected?: true;
}

/** The numbers that stand for a script, frame, stack or context are indexes into these lists. */
export interface RawSamples {
  scripts: RawScript[];
  frames: RawFrame[];
  /** Innermost first. */
  stacks: number[][];
  nativeFrames?: NativeFrame[];
  nativeStacks?: number[][];
  contexts: (RequestContext | null)[];
  samples: RawSample[];
}

/** They can overlap. */
export interface CauseTimes {
  /** Outside garbage collection. */
  cpu: number;
  gc: number;
  gcCpu: number;
  /** Null where the platform cannot tell. */
  runQueue: number | null;
  throttled: number;
  suspended: number;
  /** What the watchdog saw. */
  runnable: number;
  asleep: number;
  /** How often the thread fell asleep, by the count of the kernel. It can be too low by a few. */
  sleeps?: number | null;
}

/** One callback, or several in a row that one handle made. Such a run overlaps its own long callbacks. */
export interface RawBlock {
  start: number;
  duration: number;
  /** An index into PHASES. */
  phase: number;
  callbacks: number;
  starvation: boolean;
  times: CauseTimes | null;
}

export interface RawStall {
  start: number;
  duration: number;
  iteration: number;
  /** In the order of PHASES. */
  phases: number[];
  /** All the time that the loop had waited before it. */
  earlierWait: number;
  /** Nothing is known of its causes or stacks before this instant. */
  watchedFrom: number;
  times: CauseTimes | null;
  callbacks: number;
  longestCallback: number;
  longestCallbackStart: number;
  /** Those of a fifth of the thread's lowest threshold or more. A hang has none. */
  blocks?: RawBlock[];
  /** The thread has been seen with a connection that it accepted. */
  serving?: true;
  /** The time inside `loop.expect()`. */
  expected: number;
  starvation: boolean;
  unfinished: boolean;
}

/** The first record of a thread. */
export interface StartRecord {
  type: 'start';
  version: number;
  pid: number;
  threadId: number;
  node: string;
  /** The `uv_hrtime` of the thread's `performance.now()` zero, in milliseconds. */
  origin: number;
  threshold: number;
}

export interface EndedStallRecord extends RawStall, RawSamples {
  type: 'stall';
  /** The events on each side of its end, where all are recorded: the ring's cells from row `first`. */
  rows?: { first: number; cells: number[] };
}

/** A stall so far. All its time is given to the present phase. A later record of it replaces this one. */
export interface HangRecord extends RawStall, RawSamples {
  type: 'hang';
  /** How its log line begins. */
  message: string;
  /** Only in a thread's last such record, if this is what ends it. */
  outOfHeap?: FullHeap;
}

/** All samples since the last such record, those of stalls too, once their stretch is over. */
export interface ProfileRecord extends RawSamples {
  type: 'profile';
}

/** The last record, unless the process is killed. */
export interface EndRecord {
  type: 'end';
  time: number;
  /** Node waits for that before the process can exit. */
  hasPoolWork: boolean;
}

export type ThreadRecord = StartRecord | EndedStallRecord | HangRecord | ProfileRecord | EndRecord;
