// Finds a process that ended near its container's memory limit. The kernel tells its victim nothing, and often
// kills all others in the container too, so the evidence is the last reading.
import { basename } from 'node:path';
import type { ProcessEvent } from '../model/history.js';
import type { Run } from '../model/run.js';
import type { ContainerMemory } from '../model/usage.js';

/** The kernel's own memory counts too, and the reading can be a second old. */
const NEAR_SHARE = 0.8;
/** How shells and npm tell of SIGKILL. */
const KILLED_CODE = 137;

export interface EndNearLimit {
  pid: number;
  memory: ContainerMemory;
  /** False where its history only breaks off, as in a copy of the folder of a process that still runs. */
  hasEnded: boolean;
}

export const isNearLimit = (memory: ContainerMemory | undefined): memory is ContainerMemory =>
  memory !== undefined && memory.used >= memory.limit * NEAR_SHARE;

function inHistory(events: readonly ProcessEvent[]): EndNearLimit[] {
  return events.flatMap(({ type, at, pid, script, containerMemory: memory }) => {
    if (!isNearLimit(memory)) return [];
    const follows = (next: ProcessEvent): boolean =>
      next.type === 'restart' && next.at >= at && basename(next.script) === basename(script);
    return { pid, memory, hasEnded: type === 'killed' || events.some(follows) };
  });
}

/** In order. */
export function endsNearLimit({
  history,
  ending,
  stop,
  threads,
}: Pick<Run, 'history' | 'ending' | 'stop' | 'threads'>): EndNearLimit[] {
  const isKill = ending.signal === 'SIGKILL' || ending.code === KILLED_CODE;
  if (history && (isKill || (ending.signal ?? ending.code) === null)) return inHistory(history.events);
  if (stop || !isKill) return [];
  return threads.flatMap(({ pid, threadId, snapshot, containerMemory: memory }) =>
    threadId === 0 && snapshot.phases.exit.count === 0 && isNearLimit(memory)
      ? { pid, memory, hasEnded: true }
      : [],
  );
}
