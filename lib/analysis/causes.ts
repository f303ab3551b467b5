import type { Cause } from '../model/stall.js';
import type { RawStretch } from '../monitor/binding.js';

export type { Cause };

/**
 * Divides a stretch among its causes. The clocks overlap a little, so the surest are served
 * first. What none of them claims is time that the thread chose to sleep, unless it was seen awake:
 * a hypervisor takes the CPU without the kernel's clocks showing it.
 */
export function divideByCause({ duration, times }: RawStretch, unwatched: number): Record<Cause, number> {
  let left = duration;
  const take = (claimed = 0): number => {
    const share = Math.min(Math.max(claimed || 0, 0), left);
    left -= share;
    return share;
  };
  const unknown = take(unwatched);
  const gcCpu = take(times?.gcCpu);
  const cpu = take(times?.cpu);
  let descheduled = take(times?.runQueue);
  const suspended = take(times?.suspended);
  // The rest of a collection is waiting for its helper threads.
  const gc = gcCpu + take(times && times.gc - gcCpu);
  descheduled += take(times && left - (duration - times.runnable));
  const syncWait = times && !Number.isNaN(times.runQueue) ? take(left) : 0;
  return { cpu, 'sync-wait': syncWait, gc, descheduled, suspended, unknown: unknown + left };
}
