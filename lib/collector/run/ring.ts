import type { SharedMemory } from '../../monitor/shared-memory.js';
import { type EventRun, RING_ROWS } from './protocol.js';

/** Those of the events from serial number `from` up to `to` that the ring holds. */
export function eventsInRing(memory: SharedMemory, ring: Float64Array, from: number, to: number): EventRun {
  // The oldest row may be half overwritten already.
  const first = Math.max(0, from, memory.rowsWritten - RING_ROWS + 1);
  const length = Math.max(0, Math.min(to, memory.rowsWritten) - first);
  return { first, events: Array.from({ length }, (_, index) => memory.event(ring, first + index)) };
}
