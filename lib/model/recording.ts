// A recording is one stream of entries: the records of all threads, and what the collector adds.
// Each thread writes a log in a private folder and has its counters in a mapped file, so that both
// survive even SIGKILL. docs/formats.md describes the stream as it is saved.
import type { Counters } from './counters.js';
import type { PhaseEvent, TimerEvent } from './events.js';
import type { Frame } from './frame.js';
import type { Phase } from './phases.js';
import type {
  EndedStallRecord,
  EndRecord,
  HangRecord,
  PoolWork,
  ProfileRecord,
  StartRecord,
} from './record.js';
import type { Run, SourceLine } from './run.js';

export const RUN_VARIABLE = 'LOOPSCOPE_RUN';
export const LOG_SUFFIX = '.log';

/** The ring of events follows the counters in the mapped file. */
export const RING_ROWS = 32_768;

export interface RunSettings {
  directory: string;
  /** A folder that no disk backs, if the system has one. */
  memoryDirectory: string | null;
  threshold: number;
  /** Whether single phase and timer events are wanted. */
  events: boolean;
  profile: boolean;
}

export interface NameRecord {
  type: 'name';
  script: string;
  name: string;
}

/** The only line of a thread that could not be measured. */
export interface FailureRecord {
  type: 'failure';
  pid: number;
  message: string;
}

export type SampledRecord = EndedStallRecord | HangRecord | ProfileRecord;

export type LogLine =
  (StartRecord & { memoryFile: string }) | NameRecord | FailureRecord | SampledRecord | EndRecord;

export interface EventRun {
  /** The serial number of the first event. */
  first: number;
  events: (PhaseEvent | TimerEvent)[];
}

export interface Header extends Pick<Run, 'command' | 'directory' | 'startedAt' | 'threshold' | 'profiled'> {
  /** The `uv_hrtime` of the start of the run, in milliseconds. */
  origin: number;
}

/** With these, a record means the same when its source maps have changed or gone. */
export interface Originals {
  /** The frames that a source map moves, by their index. */
  originals: Record<number, Frame>;
}

/** A thread's shared memory at one instant. */
export interface CountersEntry {
  type: 'counters';
  counters: Counters;
  phase: Phase;
  iteration: number;
  phaseStart: number;
  /** Null while the thread waits for work. */
  stretchStart: number | null;
  poolWork: Record<PoolWork, number>;
  /** Records that the thread could not write, so far, and how many of them were stalls. */
  lost?: { records: number; stalls: number };
}

/** A thread that runs but cannot be measured. */
export interface MissingEntry {
  type: 'missing';
  pid: number;
  reason: string;
}

export interface StartEntry extends StartRecord {
  /** When measuring began. */
  start: number;
}

export type ThreadEntry =
  | StartEntry
  | NameRecord
  | (SampledRecord & Originals)
  | EndRecord
  | CountersEntry
  | ({ type: 'events' /** The start of the stall that they surround. */; stall?: number } & EventRun)
  | { type: 'gone' /** When the thread was found to have ended. */; time: number };

export type Entry =
  | (ThreadEntry & { /** Numbers the threads of all processes. */ thread: number })
  | MissingEntry
  | { type: 'source'; frame: Frame; lines: SourceLine[] }
  | ({ type: 'exit' } & Pick<Run, 'duration' | 'ending'>);
