import { type Log, SURROUNDING_EVENTS } from '../../collector/run/protocol.js';
import { eventsInRing } from '../../collector/run/ring.js';
import type { SharedMemory } from '../../monitor/shared-memory.js';

// Taken now, before the program can install fake timers.
const realSetImmediate = setImmediate;

/** An unreferenced immediate neither wakes the loop nor keeps it alive. */
function afterIterations(count: number, work: () => void): void {
  realSetImmediate(() => (count > 1 ? afterIterations(count - 1, work) : work())).unref();
}

/** Logs the events around a stall that has just ended. A fast loop overwrites them within milliseconds. */
export function logSurroundings(
  stallStart: number,
  memory: SharedMemory,
  ring: Float64Array,
  log: Log,
): void {
  const end = memory.rowsWritten;
  const logFrom = (from: number): void =>
    log({ type: 'surroundings', stallStart, ...eventsInRing(memory, ring, from, from + SURROUNDING_EVENTS) });
  logFrom(end - SURROUNDING_EVENTS);
  // Every iteration has a poll and a check.
  afterIterations(SURROUNDING_EVENTS / 2 + 1, () => logFrom(end));
}
