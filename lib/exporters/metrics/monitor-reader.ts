import type { Monitor } from '../../monitor/monitor.js';
import { watchStalls } from '../stall-channel.js';
import { createReader, type ThreadMetrics } from './reader.js';
import { wallClockOf } from './wall-clock.js';

export interface MonitorReader {
  read(): ThreadMetrics;
  stop(): void;
}

/** Feeds a reader from a monitor of this thread. */
export function readMonitor(
  loop: Monitor,
  buckets: readonly number[],
  lagWindow: number | null,
): MonitorReader {
  const { start, stalls } = loop.snapshot();
  const reader = createReader({ buckets, lagWindow, startedAt: wallClockOf(start), earlierStalls: stalls });
  return { read: () => reader.read(loop.snapshot()), stop: watchStalls(loop, reader.addStall) };
}
