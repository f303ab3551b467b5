import { inspect } from 'node:util';
import type { Sample } from '../analysis/samples.js';
import type { RawStretch } from '../monitor/binding.js';
import { formatDuration, formatFrame } from './format.js';
import type { Frame } from './frame.js';
import { byPhase, type Phase } from './phases.js';

export type Cause = 'cpu' | 'sync-wait' | 'gc' | 'descheduled' | 'suspended' | 'unknown';

export type StallKind = 'block' | 'overload' | 'loading' | 'expected';

/** What `register` and `run` know of the HTTP request that the code ran for. */
export interface RequestContext {
  method: string;
  /** The route's pattern, or else the path. Never has a query string. */
  route: string;
  traceId?: string;
}

/** All that is known of a stall but its samples. */
export interface StallFacts<Context = unknown> {
  readonly start: number;
  readonly duration: number;
  /** The iteration that it began in. */
  readonly iteration: number;
  readonly threadId: number;
  /** The longest of `phases`. */
  readonly phase: Phase;
  readonly phases: Record<Phase, number>;
  /** The longest of `causes`. */
  readonly cause: Cause;
  readonly causes: Record<Cause, number>;
  /** The part of `causes.descheduled` in which the container's CPU limit held the process back. */
  readonly throttled: number;
  readonly kind: StallKind;
  /** How many callbacks ran, each with its microtasks. */
  readonly callbacks: number;
  readonly longestCallback: number;
  /** The innermost function outside Node that has most of the time; null if there is none. */
  readonly culprit: Frame | null;
  /** The innermost frame of the user's own code at or under `culprit`; null if there is none. */
  readonly caller: Frame | null;
  /** False if no function has most of the time, or samples came late: `culprit` may then be a caller. */
  readonly exact: boolean;
  /** The stack through `culprit` that had the most time, innermost first. */
  readonly stack: Frame[];
  /** The system call that the thread slept in for longest, if its cause is `sync-wait`. */
  readonly waitsIn: string | null;
  /** It was a chain of `process.nextTick` or promise callbacks. */
  readonly starvation: boolean;
  /** The thread was still in it when it was terminated or killed. */
  readonly unfinished: boolean;
  /** The store of the monitor's `context` in the blocking code. */
  readonly context?: Context;
}

/** The line of JSON written while the loop is stuck. Its positions are the generated ones. */
export interface HangNotice {
  level: 'error';
  /** Milliseconds since 1970. */
  time: number;
  name: 'loopscope';
  type: 'hang';
  msg: string;
  pid: number;
  threadId: number;
  phase: Phase;
  iteration: number;
  start: number;
  /** So far. */
  duration: number;
  /** An endless chain of `process.nextTick` or promise callbacks. */
  starvation: boolean;
  /** Null inside a native call. */
  stack: Frame[] | null;
}

// Loaded with the first stall: most programs never need them.
function toOriginal(frame: Frame): Frame {
  return (require('../analysis/source-maps.js') as typeof import('../analysis/source-maps.js')).originalFrame(
    frame,
  );
}

function largest<Key extends string>(times: Record<Key, number>): Key {
  return (Object.keys(times) as Key[]).reduce((most, key) => (times[key] > times[most] ? key : most));
}

/** A busy stretch of at least `stallThreshold`. */
export class Stall {
  readonly start: number;
  readonly duration: number;
  /** The iteration that it began in. */
  readonly iteration: number;
  readonly threadId: number;
  /** The longest of `phases`. */
  readonly phase: Phase;
  readonly phases: Record<Phase, number>;
  /** The longest of `causes`. */
  readonly cause: Cause;
  readonly causes: Record<Cause, number>;
  /** The innermost function outside Node that has most of the time; null if it is not known. */
  readonly culprit: Frame | null;
  /** False if samples were late or too few, or no function has most of the time: `culprit` may then be a caller. */
  readonly exact: boolean;
  declare readonly samples: Sample[];

  /** @internal */
  constructor(
    stretch: RawStretch,
    threadId: number,
    causes: Record<Cause, number>,
    samples: Sample[],
    verdict: { frame: Frame; exact: boolean } | null,
  ) {
    this.start = stretch.start;
    this.duration = stretch.duration;
    this.iteration = stretch.iteration;
    this.threadId = threadId;
    this.phases = byPhase((_, index) => stretch.phases[index]);
    this.phase = largest(this.phases);
    this.causes = causes;
    this.cause = largest(causes);

    this.culprit = verdict && toOriginal(verdict.frame);
    this.exact = verdict?.exact ?? false;

    // Every file in every stack may have a map to read, which a listener that logs the culprit is spared.
    let mapped: Sample[] | undefined;
    Object.defineProperty(this, 'samples', {
      enumerable: true,
      get: (): Sample[] => {
        mapped ??= samples.map((sample) => ({ ...sample, stack: sample.stack.map(toOriginal) }));
        return mapped;
      },
    });
  }

  toString(): string {
    const where = this.culprit
      ? `${this.exact ? 'in' : 'in or under'} ${formatFrame(this.culprit)}`
      : 'with no known culprit';
    return `Stall of ${formatDuration(this.duration)} (${this.phase}, ${this.cause}) ${where}`;
  }

  [inspect.custom](): string {
    return this.toString();
  }
}
