import type { HangNotice, Stall } from '../model/stall.js';

/** The notice for a stall that is still going on. `msg` is that of its record. */
export function hangNoticeOf(stall: Stall, pid: number, msg: string): HangNotice {
  const { threadId, phase, iteration, start, duration, starvation, waitsIn, stack, samples } = stall;
  return {
    level: 'error',
    time: Date.now(),
    name: 'loopscope',
    type: 'hang',
    msg,
    pid,
    threadId,
    phase,
    iteration,
    start,
    duration,
    starvation,
    waitsIn,
    stack: stack.length > 0 ? stack : (samples.findLast((sample) => sample.stack.length > 0)?.stack ?? null),
  };
}
