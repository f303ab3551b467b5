import { join } from 'node:path';
import { withCode } from '../model/errors.js';
import type { Frame } from '../model/frame.js';
import { isBundled } from './bundled.js';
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

let loaded: Binding | Error | undefined;

export function unavailable(cause: string, fix: string): Error {
  const platform = `${process.platform}-${process.arch}, Node ${process.versions.node}`;
  return withCode(
    'ERR_LOOPSCOPE_UNAVAILABLE',
    new Error(`loopscope cannot run here (${platform}): ${cause}. ${fix}.`),
  );
}

function load(): Binding | Error {
  // Their libuv functions are stubs, and some of those abort the process.
  const otherRuntime = ['bun', 'deno'].find((name) => name in process.versions);
  if (otherRuntime)
    return unavailable(`${otherRuntime} has no libuv loop to measure`, 'Run the program with Node');

  const [major, minor] = process.versions.uv.split('.').map(Number);
  if (major !== 1 || minor < 45) {
    return unavailable(
      `it needs libuv 1.45 or a later 1.x, and this is ${process.versions.uv}`,
      'Use Node 20.19 or later',
    );
  }
  // Searching from a bundle could find, and load, somebody else's addon.
  if (isBundled) {
    return unavailable(
      'it was bundled, which leaves its addon behind',
      'Mark "loopscope" and its subpaths as external (esbuild: --external:loopscope; webpack: externals)',
    );
  }
  try {
    const addon: Binding = require('node-gyp-build')(join(__dirname, '../..'));
    // V8 keeps the addon's object as a hash table, and reads a copy of it several times faster.
    return { ...addon, layout: { ...addon.layout } };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    return unavailable(
      `its addon did not load (${message.trim().split('\n')[0]})`,
      code === 'ERR_DLOPEN_DISABLED' || code === 'ERR_ACCESS_DENIED'
        ? 'Leave out --no-addons; under the permission model, add --allow-addons and --allow-fs-read=*'
        : 'Run "npm rebuild loopscope" with a C++ compiler installed and install scripts allowed',
    );
  }
}

/** The addon, or the reason why there is none. */
export function tryBinding(): Binding | Error {
  loaded ??= load();
  return loaded;
}

export function binding(): Binding {
  const result = tryBinding();
  if (result instanceof Error) throw result;
  return result;
}
