// A hypervisor can take a virtual machine's CPU. No thread's clock shows that, only the machine's own totals.
import { readFileSync } from 'node:fs';

/** In the kernel's ticks. Both are 0 where there is no /proc. */
function readTotals(): { stolen: number; used: number } {
  try {
    const columns = readFileSync('/proc/stat', 'latin1').split(/\s+/, 9).slice(1).map(Number);
    const [user, nice, system, , , irq, softIrq, stolen] = columns;
    return { stolen, used: user + nice + system + irq + softIrq };
  } catch {
    return { stolen: 0, used: 0 };
  }
}

/** The result gives the share that was taken since this call, of the time for which the CPUs had work. */
export function measureStolenShare(): () => number {
  const before = readTotals();
  return () => {
    const now = readTotals();
    const stolen = now.stolen - before.stolen;
    return stolen > 0 ? stolen / (stolen + Math.max(0, now.used - before.used)) : 0;
  };
}
