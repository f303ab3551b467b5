// What report.html carries for its script. Instants are milliseconds from the start of the run.

import type { Verdict } from '../../analysis/verdict.js';
import type { GcKind, PoolLane } from '../../model/counters.js';
import type { Frame } from '../../model/frame.js';
import type { Phase } from '../../model/phases.js';
import type { CulpritFacts, SourceLine, StallRecord, ThreadResult } from '../../model/run.js';
import type { Cause } from '../../model/stall.js';

export type Owner = 'program' | 'dependency' | 'node';

export interface PageFrame extends Frame {
  owner: Owner;
}

export interface PageDistribution {
  percentiles: Record<'p50' | 'p90' | 'p99' | 'max', number>;
  count: number;
  min: number;
  /** The share of all in each band; band `i` ends at `bandEdges[i]`, and the last has no end. */
  bands: number[];
}

/** Columns with one entry for each window. Those that may be missing would hold only zeros. */
export interface PageTimeline {
  starts: number[];
  end: number;
  longestDelay: number[];
  meanDelay: number[];
  /** This, `gc` and `phases` are shares of the window. */
  utilization: number[];
  gc?: number[];
  phases: Partial<Record<Phase, number[]>>;
  pool: Partial<Record<PoolLane, number[]>>;
  /** How many stalls began in the window that are not in `stalls`. */
  unlisted?: number[];
}

export interface PageFlame {
  frame: number;
  value: number;
  children: PageFlame[];
}

export interface NamedTime {
  name: string;
  time: number;
}

export interface PagePool extends Record<PoolLane, PageDistribution> {
  size: number;
  work: ThreadResult['poolWork'];
}

export interface PageThread {
  label: string;
  elapsed: number;
  iterations: number;
  utilization: number;
  stalls: number;
  blocked: number;
  timeline: PageTimeline;
  delay: PageDistribution;
  timerLateness: PageDistribution | null;
  pool: PagePool | null;
  gc: { kind: GcKind; count: number; time: number; longest: number }[] | null;
  stallFlame: PageFlame;
  busyFlame: PageFlame;
  /** Those with the most busy time. */
  functions: NamedTime[];
  routes: NamedTime[];
}

export interface PageStall
  extends Pick<
    StallRecord,
    | 'start'
    | 'duration'
    | 'phase'
    | 'diagnosis'
    | 'kind'
    | 'callbacks'
    | 'longestCallback'
    | 'throttled'
    | 'unfinished'
  > {
  /** An index into `threads`. */
  thread: number;
  title: string;
  /** Whether it counts against the program. */
  fault: boolean;
  phases: Partial<Record<Phase, number>>;
  causes: Partial<Record<Cause, number>>;
  /** These three are empty if they are not known. */
  route: string;
  traceId: string;
  waitsIn: string;
  /** This and `stack` are indexes into `frames`. */
  blamed: number | null;
  stack: number[];
}

export interface PageCulprit extends Omit<CulpritFacts, 'routes'> {
  title: string;
  fault: boolean;
  routes: NamedTime[];
  /** The one to look at; null if no code is to blame. */
  line: number | null;
  source: SourceLine[];
}

export interface PageData {
  command: string;
  facts: string[];
  threshold: number;
  verdict: Verdict;
  culprits: PageCulprit[];
  /** The one that most needs a look comes first. */
  threads: PageThread[];
  stalls: PageStall[];
  frames: PageFrame[];
  bandEdges: number[];
  /** What was folded or left out, in sentences. */
  folded: string[];
}
