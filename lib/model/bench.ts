// What `loopscope bench` finds. `--json` prints it as it is. Durations are in milliseconds.
import type { Phase } from './phases.js';

export const LOADS = ['none', 'cpu', 'io'] as const;
export type Load = (typeof LOADS)[number];

export const BATCH = 1000;
/** A process measures each rate in this many parts, and waits for its turn before each. */
export const SLICES = 8;
/** What it prints when it has begun to wait. */
export const WAITING = 'waiting';
/** A figure whose interval reaches further than this share of it is too noisy to tell. */
export const WIDEST_MARGIN = 0.1;
export const CPU_LOAD_SLICE = 0.5;
export const IO_LOAD_CONNECTIONS = 16;

/** A figure with its 95% confidence interval. */
export interface Estimate {
  value: number;
  low: number;
  high: number;
}

export const marginOf = ({ value, high }: Estimate): number => (value > 0 ? high / value - 1 : Infinity);

export const isSteady = (estimate: Estimate): boolean => marginOf(estimate) <= WIDEST_MARGIN;

export interface Spread {
  p50: number;
  p99: number;
  max: number;
}

export interface Behaviour {
  /** `current` for a microtask, which runs in the phase that scheduled it. */
  phase: Phase | 'current';
  iterationsPerOp: number;
  ioGetsTurn: boolean;
  /** How many operations of a chain ran while a readable socket waited. Null if all did. */
  opsBeforeIo: number | null;
}

export interface CaseResult extends Behaviour {
  id: string;
  name: string;
  floor: number;
  samples: number;
  latency: Spread;
  /** Latency less the floor, where there is one. */
  lateness: Spread | null;
  /** Operations a second, each scheduled by the one before. */
  chained: Estimate;
  /** Operations a second, scheduled `BATCH` at a time. */
  batched: Estimate;
  cpuPerOp: Estimate;
}

export interface RaceResult {
  from: 'main' | 'timer' | 'io' | 'immediate';
  trials: number;
  immediateFirst: Estimate;
}

export interface Bench {
  node: string;
  platform: string;
  cpu: string;
  load: Load;
  time: number;
  repeats: number;
  clockCost: number | null;
  cases: CaseResult[];
  /** The CPU per call of `setTimeout(0)` over that of `setTimeout(1)`, repeat by repeat. Null without both. */
  timeoutCpuRatio: Estimate | null;
  races: RaceResult[];
}
