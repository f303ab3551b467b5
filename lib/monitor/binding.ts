import type { Frame } from '../model/frame.js';
import type { HangOptions } from './options.js';

/** Offsets into the shared memory, and its special values. native/layout.h defines them. */
export type Layout = Readonly<
  Record<
    | (
        | 'length'
        | 'startedAt'
        | 'stoppedAt'
        | 'phase'
        | 'phaseStart'
        | 'stretchStart'
        | 'iterations'
        | 'waitTime'
      )
    | ('events' | 'eventsWaiting' | 'rowsWritten' | 'rowsRead')
    | ('timerKind' | 'timerDelay' | 'timerDue' | 'clockReading')
    | ('busy' | 'phases' | 'timersLate' | 'timersEarly')
    | ('histogramLength' | 'sum' | 'min' | 'max' | 'counts')
    | ('rowLength' | 'rowKind' | 'rowIteration' | 'rowStart' | 'rowDuration' | 'rowDetail')
    | ('waiting' | 'timeout' | 'interval'),
    number
  >
>;

export interface RawSample {
  requested: number;
  served: number;
  inRunQueue: number;
  inGc: number;
  stack: Frame[];
  /** The texts of the innermost two frames' scripts, as far as they have one. */
  sources?: string[];
}

export interface RawStretch {
  start: number;
  duration: number;
  iteration: number;
  phases: number[];
  samples: RawSample[];
  /** Absent without a watchdog. `runQueue` is NaN where the platform cannot tell. */
  times?: { cpu: number; gc: number; gcCpu: number; runQueue: number; suspended: number; runnable: number };
}

export interface NativeSettings {
  stallThreshold: number;
  deliverEvery: number;
  deliverRows: boolean;
  /** Its number of rows is a power of two. */
  ring: Float64Array | null;
  phaseRows: boolean;
  timerRows: boolean;
  profiling: boolean;
  watchdog: { threshold: number; threadId: number; hangs: Required<HangOptions>[] } | null;
}

/** All but `setOrigin`, `now` and `start` may be called only between `start` and `stop`. */
export interface NativeProbe {
  setOrigin(hrtimeMs: number): void;
  now(): number;
  start(counters: Float64Array, phase: number, deliver: (hasStall: boolean) => void): void;
  stop(): void;
  configure(settings: NativeSettings): void;
  /** Brings the counters up to date and returns the time. */
  sync(): number;
  enterExit(): void;
  takeStall(): RawStretch | undefined;
  describeStretch(now: number): RawStretch;
  /** Writes the time to `clockReading`. */
  timerArmed(): void;
  /** Does that too, and records the timer of `timerKind`, `timerDelay` and `timerDue`. */
  timerFiring(): void;
}

export interface Binding {
  createProbe(): NativeProbe;
  mapFile(fd: number, bytes: number): ArrayBuffer | null;
  layout: Layout;
  missingSymbol?: string;
}
