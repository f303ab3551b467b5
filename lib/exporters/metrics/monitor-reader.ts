import type { Monitor } from '../../monitor/monitor.js';
import { resources } from '../../monitor/probe.js';
import { currentThreadId } from '../../monitor/thread-id.js';
import { watchStalls } from '../stall-channel.js';
import { CumulativeMetrics } from './cumulative.js';
import { watchWaits } from './monitor-waits.js';
import { gaugeReader, type ThreadMetrics } from './reader.js';
import { resourceGauges } from './resources.js';
import { currentUsage, usageGauges } from './usage.js';
import { wallClockOf } from './wall-clock.js';

export interface MonitorReader {
  read(): ThreadMetrics;
  stop(): void;
}

/** The metrics of a monitor of this thread. */
export function readMonitor(
  loop: Monitor,
  buckets: readonly number[],
  lagWindow: number | null,
): MonitorReader {
  const { start, stalls } = loop.snapshot();
  const cumulative = new CumulativeMetrics({ counters: true, buckets }, stalls);
  const gaugesOf = gaugeReader(wallClockOf(start), lagWindow);
  const waits = watchWaits(loop, { ofRequests: true });
  const stopWatching = watchStalls(loop, (stall) => cumulative.addStall(stall));
  return {
    read() {
      const now = loop.snapshot();
      const { totals, gauges } = waits.read();
      const usage = usageGauges(currentUsage(), currentThreadId());
      return {
        totals: { ...cumulative.upTo(now), ...totals },
        gauges: { ...gaugesOf(now), ...gauges, ...usage, ...resourceGauges(resources().currentCounts()) },
      };
    },
    stop() {
      stopWatching();
      waits.stop();
    },
  };
}
