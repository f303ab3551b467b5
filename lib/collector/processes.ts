import { readFileSync } from 'node:fs';

const MS_PER_TICK = 10;

/** The fields of /proc/PID/stat from the third on. Undefined if there is no such file. */
function statOf(pid: number): string[] | undefined {
  try {
    const text = readFileSync(`/proc/${pid}/stat`, 'latin1');
    return text.slice(text.lastIndexOf(')') + 2).split(' ');
  } catch {
    return undefined;
  }
}

/** In milliseconds since the system started. Undefined if there is no such process, or no /proc. */
export function startTimeOf(pid: number): number | undefined {
  const ticks = statOf(pid)?.[19];
  return ticks === undefined ? undefined : Number(ticks) * MS_PER_TICK;
}

/** A process that has died, and that its parent has not yet waited for, still takes signals. */
export function isAlive(pid: number): boolean {
  try {
    process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
  return statOf(pid)?.[0] !== 'Z';
}
