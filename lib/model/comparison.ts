// What `loopscope compare` finds. Its JSON is this, as docs/compare.md describes.
import type { Breach, Unit } from './gates.js';

export type Change = 'better' | 'worse' | 'new' | 'gone' | 'same' | 'unmeasured';

export interface Row<Value> {
  name: string;
  before: Value | null;
  after: Value | null;
  change: Change;
}

export interface StallTotals {
  count: number;
  time: number;
}

export interface RunHeading {
  command: string[];
  duration: number;
  failed: boolean;
  /** The share of its stalls' time that was spent waiting for a CPU. */
  descheduled: number;
}

export interface Comparison {
  before: RunHeading;
  after: RunHeading;
  figures: (Row<number> & { unit: Unit })[];
  stalls: Row<StallTotals>;
  callers: Row<StallTotals>[];
  routes: Row<StallTotals & { busyTime: number }>[];
  regressions: Breach[];
}
