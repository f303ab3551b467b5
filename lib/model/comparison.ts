// What `loopscope compare` finds. Its JSON is this, as docs/formats.md says.
import type { Breach, Unit } from './gates.js';
import type { StallTotals } from './summary.js';

export type Change = 'better' | 'worse' | 'new' | 'gone' | 'same' | 'unmeasured';

export interface Row<Value> {
  name: string;
  before: Value | null;
  after: Value | null;
  change: Change;
}

export interface CodeCost {
  /** What the code used itself: on a CPU, or asleep in a synchronous call. */
  busyTime: number;
  /** The route's, or for a function all of the run's; 0 where they were not counted. */
  requests: number;
}

export interface RunHeading {
  command: string[];
  duration: number;
  failed: boolean;
  /** What is not in its figures, in sentences. */
  missing: string[];
  /** The share of its stalls' time that was spent waiting for a CPU. */
  descheduled: number;
}

export interface Comparison {
  before: RunHeading;
  after: RunHeading;
  figures: (Row<number> & { unit: Unit })[];
  stalls: Row<StallTotals>;
  callers: Row<StallTotals>[];
  routes: Row<StallTotals & CodeCost>[];
  /** All code together, then each function. */
  functions: Row<CodeCost>[];
  regressions: Breach[];
}
