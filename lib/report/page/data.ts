// What report.html carries for its script. Instants are milliseconds from the start of the run.

import type { Verdict } from '../../analysis/verdict.js';
import type { Cause, Frame, Phase } from '../../index.js';
import type { CulpritFacts, Diagnosis, SourceLine } from '../../model/run.js';

export type Owner = 'program' | 'dependency' | 'node';

export interface PageFrame extends Frame {
  owner: Owner;
}

export interface PageDistribution {
  percentiles: Record<'p50' | 'p90' | 'p99' | 'max', number>;
  count: number;
  /** The share of all in each band; band `i` ends at `bandEdges[i]`, and the last has no end. */
  bands: number[];
}

/** Columns with one entry for each window. */
export interface PageTimeline {
  starts: number[];
  end: number;
  longestDelay: number[];
  meanDelay: number[];
  utilization: number[];
  /** Shares of the window, for the phases that ran. */
  phases: Partial<Record<Phase, number[]>>;
}

export interface PageThread {
  name: string;
  ids: string;
  elapsed: number;
  iterations: number;
  utilization: number;
  stalls: number;
  blocked: number;
  timeline: PageTimeline;
  delay: PageDistribution;
  timerLateness: PageDistribution | null;
}

export interface PageStall {
  /** An index into `threads`. */
  thread: number;
  start: number;
  duration: number;
  phase: Phase;
  phases: Partial<Record<Phase, number>>;
  causes: Partial<Record<Cause, number>>;
  diagnosis: Diagnosis;
  unfinished: boolean;
  subject: string;
  /** This and `stack` are indexes into `frames`. */
  culprit: number | null;
  stack: number[];
}

export interface PageCulprit extends CulpritFacts {
  subject: string;
  frame: number | null;
  /** The program's own function that called into a dependency. */
  caller: number | null;
  source: SourceLine[];
}

export interface PageFlame {
  frame: number;
  value: number;
  children: PageFlame[];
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
  flame: PageFlame;
  frames: PageFrame[];
  bandEdges: number[];
  /** What was folded or left out, in sentences. */
  folded: string[];
}
