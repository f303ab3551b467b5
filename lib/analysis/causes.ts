import type { RawStall } from '../model/record.js';
import type { Cause } from '../model/stall.js';

export function unwatchedTime({ start, duration, watchedFrom }: RawStall): number {
  return Math.min(Math.max(watchedFrom - start, 0), duration);
}

/**
 * Divides a stall among its causes. The clocks overlap a little, so the surest are served first.
 * What none of them claims is time that the thread chose to sleep, unless it was seen awake or
 * never slept: a hypervisor takes the CPU without the kernel's clocks showing it.
 */
export function divideByCause(raw: RawStall): { causes: Record<Cause, number>; throttled: number } {
  const { duration, times } = raw;
  let left = duration;
  const take = (claimed = 0): number => {
    const share = Math.min(Math.max(claimed, 0), left);
    left -= share;
    return share;
  };
  const unknown = take(unwatchedTime(raw));
  const gcCpu = take(times?.gcCpu);
  const cpu = take(times?.cpu);
  let descheduled = take(times?.runQueue ?? 0);
  // Some kernels count a throttled thread as queued, and some do not. A sleeping one loses nothing.
  const throttled = Math.max(
    0,
    Math.min(times?.throttled ?? 0, descheduled + Math.max(0, left - (times?.asleep ?? 0))),
  );
  descheduled += take(throttled - descheduled);
  let suspended = take(times?.suspended);
  // The rest of a collection is waiting for its helper threads.
  const gc = gcCpu + take((times?.gc ?? 0) - gcCpu);
  descheduled += take(left - (duration - (times?.runnable ?? 0)));
  // The watchdog sees only roughly when a suspension begins and ends.
  if (suspended > 0 && !times?.asleep) suspended += take(left);
  if ((times?.sleeps ?? 1) <= 0 && !times?.asleep) descheduled += take(left);
  // Without a run-queue time, the rest may as well have been a wait for a CPU.
  const syncWait = times ? take(times.runQueue === null ? times.asleep : left) : 0;
  return {
    causes: { cpu, 'sync-wait': syncWait, gc, descheduled, suspended, unknown: unknown + left },
    throttled,
  };
}
