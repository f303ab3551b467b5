// The log lines for stalls, hangs and waits for the thread pool.
import { HEAP_ADVICE, poolAdvice } from '../analysis/advice.js';
import { hangNoticeOf } from '../analysis/hang.js';
import { describeGrowth } from '../analysis/out-of-heap.js';
import { describeCharge } from '../analysis/stall-text.js';
import type { LateTimerRecord } from '../model/census.js';
import { nameOfScheduled } from '../model/census-text.js';
import { byName } from '../model/counters.js';
import { formatCount, formatDuration, formatFrame, printable } from '../model/format.js';
import { type Frame, isLoopscopeFrame, isOwnFrame } from '../model/frame.js';
import { sharesOf, viaOf } from '../model/names.js';
import { largest, rounded, sum } from '../model/numbers.js';
import { POOL_WORK, type PoolWork } from '../model/record.js';
import type { Charge, RequestContext, Stall } from '../model/stall.js';
import type { OutOfHeap } from '../model/usage.js';
import { describeHeldUp, type HeldUp } from '../model/wait.js';
import { logLine } from './log-line.js';

const STACK_FRAMES = 8;
/** Of those, the ones kept for the user's own frame and its callers. */
const OWN_FRAMES = 4;
const CALLERS_LISTED = 5;

export type RequestStall = Stall<RequestContext>;
/** A block that reached the threshold, or a whole stall without one. */
export type Incident = Charge<RequestContext>;

export interface LoggedThread {
  pid: number;
  threadId: number;
  /** A Worker's, or else empty. */
  name: string;
}

/** The stalls of one caller that got no line. */
export interface LeftOut {
  stalls: number;
  duration: number;
  worst: Incident;
}

export interface PoolWait {
  wait: number;
  size: number;
  /** `dns.lookup` may use only half of the threads, and so can wait when other work does not. */
  lane: 'work' | 'dns';
  /** How often each kind of work was seen holding a thread. */
  queued: Record<PoolWork, number>;
}

function threadLine(
  level: 'warn' | 'error',
  type: string,
  msg: string,
  thread: LoggedThread,
  fields: object,
): string {
  const { pid, threadId, name } = thread;
  const text = name ? `${msg}, on worker "${printable(name)}"` : msg;
  return logLine(level, type, text, { pid, threadId, threadName: name || undefined, ...fields });
}

/** The innermost frames. Where a library's go deep, some of them make way for the user's own. */
export function shortStack(whole: Frame[]): Frame[] {
  const stack = whole.filter((frame) => !isLoopscopeFrame(frame));
  const own = stack.findIndex(isOwnFrame);
  const inner = STACK_FRAMES - OWN_FRAMES;
  return own > inner
    ? [...stack.slice(0, inner), ...stack.slice(own, own + OWN_FRAMES)]
    : stack.slice(0, STACK_FRAMES);
}

function withoutZeros(amounts: Record<string, number>): Record<string, number> {
  return Object.fromEntries(Object.entries(amounts).filter(([, amount]) => rounded(amount) > 0));
}

function describe(stall: Incident): string {
  if (stall.cause !== 'suspended' || stall.culprit) return describeCharge(stall);
  return `The process was suspended for ${formatDuration(stall.causes.suspended)}. No code is to blame`;
}

export function stallLine(
  incident: Incident,
  stall: RequestStall,
  thread: LoggedThread,
  heldUp?: HeldUp,
): string {
  const {
    caller,
    context,
    kind,
    duration,
    cause,
    culprit,
    activity,
    exact,
    waitsIn,
    callbacks,
    phase,
    start,
  } = incident;
  const msg = describe(incident) + (heldUp ? `. It ${describeHeldUp(heldUp)}` : '');
  return threadLine('warn', 'stall', msg, thread, {
    ...{ caller, context, kind, duration, cause, culprit, activity, exact, waitsIn, callbacks },
    longestCallback: Math.min(stall.longestCallback, duration),
    ...{ phase, iteration: stall.iteration, start, stallDuration: stall.duration, heldUp },
    phases: incident === stall ? withoutZeros(stall.phases) : { [phase]: duration },
    causes: withoutZeros(incident.causes),
    stack: shortStack(incident.stack),
  });
}

export function hangLine(stall: RequestStall, message: string, thread: LoggedThread): string {
  const { msg, stack, ...notice } = hangNoticeOf(stall, thread.pid, message);
  const { caller, context, kind, culprit, activity } = stall;
  const frame = caller ?? culprit;
  return threadLine(
    'error',
    'hang',
    frame ? `${msg}, in ${formatFrame(frame)}${viaOf(stall)}` : msg,
    thread,
    {
      ...{ caller, context, kind, culprit, activity },
      ...notice,
      stack: stack && shortStack(stack),
    },
  );
}

export function lateTimerLine(timer: LateTimerRecord, block: Incident, thread: LoggedThread): string {
  const { kind, name, place, delay, due, lateness } = timer;
  const { caller, culprit, context, start, duration } = block;
  const frame = caller ?? culprit;
  const who = frame ? formatFrame(frame) + viaOf(block) : block.activity;
  const msg = `The ${delay} ms ${kind} of ${nameOfScheduled(timer, (file) => file)} ran ${formatDuration(lateness)} late, behind a block of ${formatDuration(duration)}${who ? ` in ${who}` : ''}`;
  return threadLine('warn', 'late-timer', msg, thread, {
    timer: { kind, name, place, delay },
    ...{ due, lateness },
    block: { caller, culprit, context, start, duration },
  });
}

export function outOfHeapLine(heap: OutOfHeap, thread: LoggedThread): string {
  const msg = `${thread.threadId === 0 ? 'The process' : 'A worker'} ran out of heap. ${describeGrowth(heap).slice(0, -1)}`;
  return threadLine('error', 'out-of-heap', msg, thread, {
    ...heap,
    stack: shortStack(heap.stack),
    advice: HEAP_ADVICE,
  });
}

export function suppressedLine(leftOut: readonly LeftOut[], hangs: number, thread: LoggedThread): string {
  const stalls = sum(leftOut, (each) => each.stalls);
  const worstFirst = leftOut.toSorted((one, other) => other.worst.duration - one.worst.duration);
  const worst = worstFirst.at(0)?.worst;
  const counts = `${formatCount(stalls, 'stall')} and ${formatCount(hangs, 'hang')} were not logged`;
  return threadLine(
    'warn',
    'suppressed',
    worst ? `${counts}. The worst: ${describe(worst)}` : counts,
    thread,
    {
      stalls,
      hangs,
      longest: worst?.duration ?? 0,
      callers: worstFirst.slice(0, CALLERS_LISTED).map(({ stalls, duration, worst }) => ({
        caller: worst.caller,
        culprit: worst.culprit,
        stalls,
        duration,
        longest: worst.duration,
      })),
    },
  );
}

export function poolLine({ wait, size, lane, queued }: PoolWait, pid: number): string {
  const shares = sharesOf(queued);
  const total = sum(POOL_WORK, (kind) => queued[kind]);
  const who = lane === 'dns' ? 'dns.lookup' : 'Work';
  const msg = `${who} waited ${formatDuration(wait)} for the thread pool${shares && `, behind ${shares}`}`;
  return logLine('warn', 'thread-pool', msg, {
    pid,
    wait,
    size,
    lane,
    work: withoutZeros(byName(POOL_WORK, (kind) => total && queued[kind] / total)),
    advice: poolAdvice(size, lane === 'dns' ? 'dns' : shares ? largest(queued) : undefined),
  });
}
