// The one account of a run. The terminal, the page and `compare` read it, and summary.json stores it.
import type { CensusSummary, Stop } from './census.js';
import type { GcKind, PoolLane } from './counters.js';
import type { Frame } from './frame.js';
import type { HistoryFacts } from './history.js';
import type { Phase } from './phases.js';
import type { PoolWork } from './record.js';
import type { Snapshot } from './snapshot.js';
import type { Block, Cause, Charge, RequestContext, StallFacts, StallKind } from './stall.js';
import type { AcceptQueue, HeldUp, RouteLatency } from './wait.js';

/** What to put right: a cause, or a pattern that calls for advice of its own. */
export type Diagnosis = Cause | 'starvation' | 'large-read' | Exclude<StallKind, 'block'>;

export interface BlockRecord extends Charge<RequestContext> {
  diagnosis: Diagnosis;
  /** Who or what to blame, in words. */
  name: string;
}

/** The other stalls of the same culprits that one stands for, where a history has been thinned. */
export type Alike = StallTotals;

/** A stall as it is stored. */
export interface StallRecord extends StallFacts<RequestContext>, BlockRecord {
  blocks: (Block<RequestContext> & BlockRecord)[];
  /** Absent if no request queued behind it. */
  heldUp?: HeldUp;
  alike?: Alike;
  /** The thread ran out of heap in it. */
  outOfHeap?: true;
}

export interface ThreadId {
  pid: number;
  threadId: number;
}

export interface ThreadName extends ThreadId {
  script: string;
  /** A Worker's `name` option; empty if it has none. */
  name: string;
}

/** Band `i` of a spread ends at `BAND_EDGES[i]` milliseconds, and the last has no end. */
export const BAND_EDGES = [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000];
export const PERCENTILES = ['p50', 'p90', 'p99', 'max'] as const;

/** What is shown of a distribution. */
export interface Spread extends Record<(typeof PERCENTILES)[number], number> {
  min: number;
  count: number;
  /** The share of all in each band. */
  bands: number[];
}

export interface BusyRow {
  /** What its code used itself, running or asleep. */
  time: number;
  /** With the garbage collection and the waits for a CPU that held it up. */
  total: number;
}

export interface TopFunction extends BusyRow {
  name: string;
  /** The user's own function; null for time in which none was on the stack. */
  caller: Frame | null;
  /** The function that had the most of that time. It is Node's only if nothing else was on the stack. */
  culprit: Frame;
}

export interface RouteTime {
  /** `METHOD route`. */
  route: string;
  time: number;
}

export interface StallTotals {
  count: number;
  time: number;
}

export interface PoolSummary extends Record<PoolLane, Spread> {
  size: number;
  /** What its threads were seen doing while work queued, by share of the sightings. */
  work: Partial<Record<PoolWork, number>>;
  /** How long the process waited for it after its last JavaScript. Main threads only. */
  waitAtExit: number;
}

/** Its instants are on the thread's own timeline. A figure that was not measured is null. */
export interface ThreadSummary extends ThreadName, CensusSummary {
  node: string;
  /** The zero of that timeline, in milliseconds from the start of the run. */
  origin: number;
  snapshot: Snapshot;
  delay: Spread;
  timerLateness: Spread | null;
  threadPool: PoolSummary | null;
  gcTime: number | null;
  gcPauses: (StallTotals & { kind: GcKind; longest: number })[] | null;
  /** Those that were kept, in order of time; `snapshot.stalls` counts all. */
  stalls: StallRecord[];
  /** The busy time in all its stalls. */
  blocked: number;
  /** The stalls that fail a gate. */
  faults: StallTotals;
  /** Most first. Their `time` adds up to its busy time. */
  topFunctions: TopFunction[];
  routes: (RouteTime & BusyRow & { /** Absent where they were not counted. */ requests?: number })[];
  /** Most time in all first. */
  latencies: RouteLatency[];
  /** Null if no connection waited in it for longer than one stretch explains. */
  acceptQueue: AcceptQueue | null;
  /** How many are only in the totals. */
  folded: { iterations: number; stalls: number };
}

export interface SourceLine {
  line: number;
  text: string;
}

/** The blocks of one function, of one kind, in either main threads or workers. */
export interface Culprit
  extends Pick<
    StallRecord,
    'name' | 'caller' | 'culprit' | 'kind' | 'diagnosis' | 'activity' | 'waitsIn' | 'unfinished'
  > {
  /** The stalls that it had a part in, and how many parts. `total` and `longest` are of those parts. */
  count: number;
  blocks: number;
  total: number;
  longest: number;
  /** Whether any of its stalls was. */
  exact: boolean;
  inWorker: boolean;
  /** Where they happened, most time first. */
  threads: ThreadId[];
  phase: Phase;
  phases: Record<Phase, number>;
  causes: Record<Cause, number>;
  throttled: number;
  /** Most time first. Each counts blocks. */
  routes: (RouteTime & StallTotals)[];
  /** By the stalls in which it had the longest part. Absent if no request queued behind them. */
  heldUp?: HeldUp;
  advice: string;
  /** The line of `caller`, or else of `culprit`; null if it could not be read. */
  source: string | null;
}

/** A time for which nothing was saved. In milliseconds since 1970. */
export interface Gap {
  from: number;
  to: number;
  reason: string;
}

/** What happened in the run but is not in its figures. */
export interface Missing {
  /** Records that could not be written, and how many of them were stalls. */
  records: number;
  stalls: number;
  /** Threads that ran but could not be measured. */
  threads: { pid: number; reason: string }[];
  /** The recording breaks off before the end of the run. */
  end: boolean;
  gaps?: Gap[];
}

export interface Crash {
  pid: number;
  /** The signal, or the uncaught exception in words. */
  reason: string;
}

export interface Verdict {
  status:
    | 'failed'
    | 'hung'
    | 'spinning'
    | 'blocked'
    | 'overloaded'
    | 'pool-saturated'
    | 'gc-bound'
    | 'connections-queued'
    | 'leaking'
    | 'saturated'
    | 'kept-alive'
    | 'unmeasured'
    | 'incomplete'
    | 'healthy';
  headline: string;
  /** The evidence. */
  detail: string;
  advice: string | null;
  /** The thread that it is about, if there is one. */
  thread: ThreadId | null;
  /** Whatever else was found, a sentence or a few for each. */
  notes: string[];
}

export interface Summary {
  command: string[];
  directory: string;
  /** Milliseconds since 1970. */
  startedAt: number;
  duration: number;
  /** Both are null if it is not known: under `attach`, or where a recording breaks off. */
  ending: { code: number | null; signal: string | null };
  /** Absent if the program ended by itself. */
  stop?: Stop;
  threshold: number;
  /** Of any measured process, in order. */
  crashes: Crash[];
  missing: Missing;
  verdict: Verdict;
  /** Most time first. */
  culprits: Culprit[];
  threads: ThreadSummary[];
  /** Only for a history, or a window of a recording. */
  history?: HistoryFacts;
}
