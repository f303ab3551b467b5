// What a recorded run comes to. Every report is a function of this.
import type { CallNode } from './call-tree.js';
import type { PoolLane } from './counters.js';
import type { PhaseEvent, TimerEvent } from './events.js';
import type { Frame } from './frame.js';
import type { Phase } from './phases.js';
import type { PoolWork } from './record.js';
import type { Snapshot } from './snapshot.js';
import type { Cause, RequestContext, StallFacts, StallKind } from './stall.js';

/** Where a long run is folded. docs/recording.md states them. */
export const LIMITS = {
  eventsPerThread: 20_000,
  eventsPerRun: 100_000,
  stalls: 1000,
  windowsPerThread: 2000,
  samplesPerThread: 500_000,
  routesPerCulprit: 100,
  /** For each of a thread's two call trees. */
  treeBytes: 32 * 1024 * 1024,
} as const;

/** What to put right: a cause, or a pattern that calls for advice of its own. */
export type Diagnosis = Cause | 'starvation' | Exclude<StallKind, 'block'>;

export interface StallRecord extends StallFacts<RequestContext> {
  diagnosis: Diagnosis;
}

/** A span of one thread's time. */
export interface TimeWindow {
  start: number;
  end: number;
  /** Time in each, in the order of PHASES. The rest is wait. */
  phases: number[];
  /** Of an event that arrived in the window, even if it waited past its end. */
  longestDelay: number;
  meanDelay: number;
  /** How many began in the window, whether they were kept or not. */
  stalls: number;
  /** Time in garbage collection pauses. */
  gcTime: number;
  /** The longest wait for a pool thread, of work submitted in the window. */
  pool: Record<PoolLane, number>;
}

export interface ThreadName {
  pid: number;
  threadId: number;
  script: string;
  /** A Worker's `name` option; empty if it has none. */
  name: string;
}

/** Its instants are on the thread's own timeline. */
export interface ThreadResult extends ThreadName {
  node: string;
  /** The zero of that timeline, in milliseconds from the start of the run. */
  origin: number;
  snapshot: Snapshot;
  /** Those that were kept, in order of time; `snapshot.stalls` counts all. */
  stalls: StallRecord[];
  /** The busy time in all its stalls. */
  blocked: number;
  timeline: TimeWindow[];
  /** Those that were kept, in order. */
  events: (PhaseEvent | TimerEvent)[];
  /** Iterations that are in the totals but not among the events. */
  foldedIterations: number;
  /** Only with `--profile`. */
  sampleOrder: SampleOrder | null;
  /** The time in all its stalls, by stack. */
  stallTree: CallNode;
  /** All its busy time, by stack. */
  busyTree: CallNode;
  /** Its busy time by `METHOD route`, most first. */
  routes: { route: string; time: number }[];
  /** What the thread pool's threads were seen doing while work queued, by share of the sightings. */
  poolWork: Partial<Record<PoolWork, number>>;
  /** How long the process waited for the thread pool after its last JavaScript. Main threads only. */
  poolWaitAtExit: number;
}

export interface SourceLine {
  line: number;
  text: string;
}

/** The stalls of one function, of one kind, in either main threads or workers. */
export interface CulpritTotal {
  count: number;
  total: number;
  /** Whether any of its stalls was. */
  exact: boolean;
  /** The longest. */
  worst: StallRecord;
  /** The longest of those with the diagnosis that has the most time. It gives the name and the advice. */
  typical: StallRecord;
  /** The line to look at: the caller of `typical`, or else its culprit. Null if no code is to blame. */
  frame: Frame | null;
  /** The lines around `frame`; empty if the file cannot be read. */
  source: SourceLine[];
  causes: Record<Cause, number>;
  phases: Record<Phase, number>;
  throttled: number;
  /** Its stalls by `METHOD route`, most time first. */
  routes: { route: string; count: number; time: number }[];
}

export interface CulpritFacts
  extends Pick<CulpritTotal, 'count' | 'total' | 'exact' | 'causes' | 'phases' | 'routes'>,
    Pick<StallRecord, 'phase' | 'diagnosis' | 'kind' | 'unfinished'> {
  longest: number;
  inWorker: boolean;
  advice: string;
}

/** Which node of a thread's `busyTree` ran when. */
export interface SampleOrder {
  /** The `uv_hrtime` of the thread's zero, in milliseconds. */
  origin: number;
  start: number;
  slotMs: number;
  /** Null where there is no sample. */
  slots: (CallNode | null)[];
}

export interface Run {
  command: string[];
  directory: string;
  /** Milliseconds since 1970. */
  startedAt: number;
  duration: number;
  /** Both are null if it is not known: under `attach`, or where a recording breaks off. */
  ending: { code: number | null; signal: string | null };
  threshold: number;
  profiled: boolean;
  threads: ThreadResult[];
  /** Worst first. */
  culprits: CulpritTotal[];
}

/** A run in progress. */
export interface Progress {
  elapsed: number;
  threads: (ThreadName & { timeline: readonly TimeWindow[]; phase: Phase; busyFor: number })[];
  stallCount: number;
  /** Newest first; `at` counts from the start of the run. */
  latestStalls: (StallRecord & { at: number })[];
}
