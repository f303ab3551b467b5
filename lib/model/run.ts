// A run as it is recorded: its summary, and the detail that only the charts, the trace and the profiles need.
import type { CallNode } from './call-tree.js';
import type { PoolLane } from './counters.js';
import type { PhaseEvent, TimerEvent } from './events.js';
import type { Phase } from './phases.js';
import type { Culprit, SourceLine, StallRecord, Summary, ThreadName, ThreadSummary } from './summary.js';
import type { ContainerMemory, OutOfHeap, WindowUsage } from './usage.js';

export type { SourceLine, StallRecord, ThreadName };

/** Where a long run is folded. docs/limits.md states the main ones. */
export const LIMITS = {
  eventsPerThread: 20_000,
  eventsPerRun: 100_000,
  stalls: 1000,
  blocksPerStall: 32,
  windowsPerThread: 2000,
  samplesPerThread: 500_000,
  routesPerCulprit: 100,
  /** Of a thread's functions, and of its routes. */
  rowsOfBusyTime: 50,
  /** For each of a thread's two call trees. */
  treeBytes: 32 * 1024 * 1024,
} as const;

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
  /** Absent in a recording that has none. */
  usage?: WindowUsage;
}

export interface ThreadResult extends ThreadSummary {
  timeline: TimeWindow[];
  /** Those that were kept, in order. */
  events: (PhaseEvent | TimerEvent)[];
  /** Only with `--profile`. */
  sampleOrder: SampleOrder | null;
  /** The time in all its stalls, by stack. */
  stallTree: CallNode;
  /** All its busy time, by stack. */
  busyTree: CallNode;
  /** As in `threadPool`, but also known where the pool is not measured. */
  poolWaitAtExit: number;
  /** If that is how it ended. */
  outOfHeap?: OutOfHeap;
  /** When it was last read. Absent without a memory limit. */
  containerMemory?: ContainerMemory;
}

export interface CulpritTotal extends Culprit {
  /** The longest of its parts. */
  worst: StallRecord;
  /** The longest stall that it had a part in, without any pause of the process. */
  longestStall: number;
  /** The lines around `source`. */
  excerpt: SourceLine[];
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

export interface Run extends Summary {
  profiled: boolean;
  threads: ThreadResult[];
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
