import type { HangNotice, Stall } from '../model/stall.js';

/** The notice for a stall that is still going on. native/recording/hang_notice.cpp words it without a collector. */
export function hangNoticeOf(stall: Stall, pid: number): HangNotice {
  const { threadId, phase, iteration, start, duration, starvation, waitsIn, stack, samples } = stall;
  return {
    level: 'error',
    time: Date.now(),
    name: 'loopscope',
    type: 'hang',
    msg: `event loop stuck for ${Math.floor(duration)} ms in ${phase}${starvation ? ': microtask starvation' : ''}`,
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
