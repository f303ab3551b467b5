// A recording is all that an agent and a collector share. While a program runs, it is a file for each
// thread, in a private folder, which outlives even SIGKILL. `run` and `attach` save it as one stream of
// entries, which docs/formats.md describes.

import type { CensusRecord } from './census.js';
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
import type { Alike, Crash, Gap } from './summary.js';
import type { ContainerMemory, Usage } from './usage.js';
import type { AcceptQueue, HeldUp, RequestTimes } from './wait.js';

export const RUN_VARIABLE = 'LOOPSCOPE_RUN';
export const THREAD_SUFFIX = '.thread';
/** An empty folder of this name stands for a thread that could not be measured. */
export const MISSING_SUFFIX = '.missing';
export const REASON_SUFFIX = '.txt';

/** The ring of events follows the counters in the mapped file. */
export const RING_ROWS = 32_768;

export interface RunSettings {
  /** For the threads' files, best first. */
  folders: string[];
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

/** How many requests of a route the thread has answered so far. It may be up to 1% behind. */
export interface RequestsRecord {
  type: 'requests';
  route: string;
  count: number;
  times?: RequestTimes;
}

/** Requests that were queued for about as long. `from` and `to` are the wait of the middle one. */
export interface HeldUpGroup extends HeldUp {
  from: number;
  to: number;
}

/** Some of the requests that a stall held up. It may come before or after that stall's own record. */
export interface HeldUpRecord extends HeldUp {
  type: 'heldUp';
  /** An instant of the stall. */
  during: number;
  /** The same requests in groups, which tell the block that each waited behind. */
  groups?: HeldUpGroup[];
}

/** So far. It may be up to 1% behind. */
export interface AcceptQueueRecord extends AcceptQueue {
  type: 'acceptQueue';
}

/** Of the thread's own process, or of a child. */
export interface CrashRecord extends Crash {
  type: 'crash';
}

/** How a thread's file begins. */
export interface ThreadStart extends StartRecord {
  /** The size of the ring of events. */
  rows: number;
  /** Where that ring begins, which differs between builds that cannot read each other's files. */
  headCells: number;
}

/** Work has waited a second or more for the thread pool. Only under `register`. */
export interface PoolRecord {
  type: 'pool';
  wait: number;
  dnsWait: number;
  /** How often each kind was seen meanwhile, in the order of POOL_WORK. */
  work: number[];
}

export type SampledRecord = EndedStallRecord | HangRecord | ProfileRecord;

/** What follows the start in a thread's file. */
export type LiveRecord =
  | NameRecord
  | RequestsRecord
  | HeldUpRecord
  | AcceptQueueRecord
  | CrashRecord
  | CensusRecord
  | SampledRecord
  | PoolRecord
  | EndRecord;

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
  /** For how long it has been ready to run while others had the CPU, also on waking from its wait. */
  runQueueTime?: number;
  usage?: Usage;
  containerMemory?: ContainerMemory;
  /** Records that the thread could not write, so far, and how many of them were stalls. */
  lost?: { records: number; stalls: number };
  /** In a history: how many stalls the thread had recorded by then, whether they were saved or not. */
  stallCount?: number;
  /** In a history: the requests that each route has answered by then. */
  requests?: Pick<RequestsRecord, 'route' | 'count'>[];
  /** In a history: the file has what happened after these counters. Without them it has the thread from its start. */
  isBaseline?: true;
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
  /** In a history: the zero of its timeline, in milliseconds since 1970. */
  wallOrigin?: number;
  /** False if it writes no `profile` records. */
  hasProfile?: boolean;
  /** In a history: the `start` of the same thread's earlier recording, if it had to move to a new file. */
  continues?: number;
}

export type ThreadEntry =
  | StartEntry
  | NameRecord
  | RequestsRecord
  | HeldUpRecord
  | AcceptQueueRecord
  | CrashRecord
  | CensusRecord
  | (SampledRecord & Originals & { alike?: Alike })
  | EndRecord
  | CountersEntry
  | ({ type: 'events' /** The start of the stall that they surround. */; stall?: number } & EventRun)
  | GoneEntry;

export interface GoneEntry {
  type: 'gone';
  /** When the thread was found to have ended. In a history, when it was last seen alive. */
  time: number;
  /** In a history, of a main thread that stopped by itself. */
  exitCode?: number;
  /** In a history, of a main thread that was seen to end by it. Only an unhandled SIGTERM can be seen. */
  signal?: string;
}

export interface GapEntry extends Gap {
  type: 'gap';
}

export interface ExitEntry extends Pick<Run, 'duration' | 'ending' | 'stop'> {
  type: 'exit';
  /** Of the time for which the machine's CPUs had work, the share that a hypervisor took. */
  stolenShare?: number;
}

export type Entry =
  | (ThreadEntry & { /** Numbers the threads of all processes. */ thread: number })
  | MissingEntry
  | GapEntry
  | { type: 'source'; frame: Frame; lines: SourceLine[] }
  | ExitEntry;
