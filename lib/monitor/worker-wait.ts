// A pool's worker never returns to its loop: between tasks it sleeps in `Atomics.wait`, with no time limit.
import process from 'node:process';
import { isOwnFrame, pathOf } from '../model/frame.js';
import { callSites } from './call-sites.js';

const { apply } = Reflect;
const { getActiveResourcesInfo } = process;

/**
 * Whether the user's own code is about to keep a timer waiting, as on a lock. A pool waits in its own
 * package, whatever timers its tasks have left behind.
 */
function holdsUpTimer(isInTimer: boolean): boolean {
  try {
    // Node counts the timer that is running too.
    const timers = getActiveResourcesInfo().filter((type) => type === 'Timeout').length - Number(isInTimer);
    return timers > 0 && callSites().some((site) => isOwnFrame({ file: pathOf(site.getFileName() ?? '') }));
  } catch {
    // The program has broken a built-in.
    return false;
  }
}

/** Has `around` run each wait for work, until the result is called. */
export function onWaitForWork(
  around: <Result>(wait: () => Result) => Result,
  isInTimer: () => boolean,
): () => void {
  const original = Atomics.wait;
  let active = true;

  function wait(...args: unknown[]): unknown {
    const sleep = (): unknown => apply(original, Atomics, args);
    const timeout = args[3];
    const isEndless = timeout === undefined || timeout === Infinity;
    return active && isEndless && !holdsUpTimer(isInTimer()) ? around(sleep) : sleep();
  }

  // Reflect.set fails quietly under --frozen-intrinsics.
  Reflect.set(Atomics, 'wait', Object.defineProperty(wait, 'length', { value: original.length }));
  return () => {
    active = false;
    if (Atomics.wait === (wait as unknown)) Reflect.set(Atomics, 'wait', original);
  };
}
