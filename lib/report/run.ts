// What a recorded run comes to. Every report is a function of this.
import type { Cause, Frame, Phase, Snapshot } from '../index.js';

/** The stall that a thread was in when it was killed. */
export interface UnfinishedStall {
  start: number;
  duration: number;
  phase: Phase;
  culprit: Frame | null;
  stack: Frame[] | null;
  starvation: boolean;
}

export interface ThreadResult {
  pid: number;
  threadId: number;
  script: string;
  snapshot: Snapshot;
  unfinished: UnfinishedStall | null;
}

export interface CulpritTotal {
  culprit: Frame | null;
  source: string | null;
  cause: Cause | 'unfinished';
  phase: Phase;
  count: number;
  total: number;
  worst: number;
  exact: boolean;
}

export interface Run {
  threshold: number;
  threads: ThreadResult[];
  /** Worst first. */
  culprits: CulpritTotal[];
}
