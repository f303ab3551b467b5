import type { Activity } from './activity.js';
import type { Frame } from './frame.js';
import type { Phase } from './phases.js';

export const CAUSES = ['cpu', 'sync-wait', 'gc', 'descheduled', 'suspended', 'unknown'] as const;

export type Cause = (typeof CAUSES)[number];

export const STALL_KINDS = ['block', 'overload', 'loading', 'expected'] as const;

export type StallKind = (typeof STALL_KINDS)[number];

/** What `register` and `run` know of the request or the labelled work that the code ran for. */
export interface RequestContext {
  /** This and `route` are absent outside an HTTP request. */
  method?: string;
  /** The route's pattern, or else the path with `:id` for what varies. Never has a query string. */
  route?: string;
  /** From `label`, or a GraphQL operation, a gRPC method, a Socket.IO event or a BullMQ job. */
  operation?: string;
  traceId?: string;
}

/** A stretch of the loop's time, and what it is charged to. */
export interface Charge<Context = unknown> {
  readonly start: number;
  readonly duration: number;
  /** The one that had the most time. */
  readonly phase: Phase;
  /** The longest of `causes`. */
  readonly cause: Cause;
  readonly causes: Record<Cause, number>;
  /** The part of `causes.descheduled` in which the container's CPU limit held the process back. */
  readonly throttled: number;
  readonly kind: StallKind;
  /** How many callbacks ran, each with its microtasks. */
  readonly callbacks: number;
  /** The innermost function outside Node that has most of the time; null if there is none. */
  readonly culprit: Frame | null;
  /** The innermost frame of the user's own code at or under `culprit`; null if there is none. */
  readonly caller: Frame | null;
  /** False if no function has most of the time, or samples came late: `culprit` may then be a caller. */
  readonly exact: boolean;
  /** The stack through `culprit` that had the most time, innermost first. */
  readonly stack: Frame[];
  /** What Node or native code was doing for most of the time; null in plain JavaScript. */
  readonly activity: Activity | null;
  /** The system call that the thread slept in for longest, if its cause is `sync-wait`. */
  readonly waitsIn: string | null;
  /** It was a chain of `process.nextTick` or promise callbacks. */
  readonly starvation: boolean;
  /** The thread was still in it when it was terminated or killed. */
  readonly unfinished: boolean;
  /** The store of the monitor's `context` in the blocking code. */
  readonly context?: Context;
}

/** One long callback of a stall, or the callbacks of one large read from a socket. */
export interface Block<Context = unknown> extends Charge<Context> {
  readonly kind: Exclude<StallKind, 'overload'>;
}

/** An analysed stall without its samples. Its code, activity and context are those of its longest block. */
export interface StallFacts<Context = unknown> extends Charge<Context> {
  /** The iteration that it began in. */
  readonly iteration: number;
  readonly threadId: number;
  readonly phases: Record<Phase, number>;
  readonly longestCallback: number;
  /** Longest first: those that took a fifth of the threshold or more. */
  readonly blocks: Block<Context>[];
}

export interface Sample {
  time: number;
  /** The milliseconds of the stall that it stands for. */
  duration: number;
  /** It is an interrupt's that came only after a native call, and lacks its innermost function. */
  late: boolean;
  /** Innermost first. Empty if no JavaScript was running, or its stack could not be read. */
  stack: Frame[];
  activity: Activity | null;
}

/** A busy stretch of at least `stallThreshold`. It prints as one line. */
export interface Stall<Context = unknown> extends StallFacts<Context> {
  readonly samples: Sample[];
  toString(): string;
}

/** The line of JSON written while the loop is stuck. */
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
  /** The system call that the thread sleeps in, if it does. */
  waitsIn: string | null;
  /** The hot path in the later half of the hang so far. Null if none could be had. */
  stack: Frame[] | null;
}
