import type { Snapshot } from '../../model/snapshot.js';
import { DELAY_STATISTICS, GAUGES, seconds, type Values } from './catalogue.js';
import { recentPart } from './recent.js';

/** All that Prometheus gets from one thread. */
export interface ThreadMetrics {
  /** They only grow. `addValues` adds those of two threads. */
  totals: Values;
  gauges: Record<string, number>;
}

/**
 * `startedAt` is in milliseconds since 1970. With a `lagWindow`, the gauges include the delay's
 * statistics. Each snapshot is of the same thread, and no older than the last.
 */
export function gaugeReader(
  startedAt: number,
  lagWindow: number | null,
): (now: Snapshot) => ThreadMetrics['gauges'] {
  const recent = lagWindow === null ? null : recentPart(lagWindow);
  const start = seconds(Math.round(startedAt));
  return (now) => {
    const gauges: ThreadMetrics['gauges'] = { start };
    for (const { name, ofSnapshot } of GAUGES) {
      const value = ofSnapshot(now);
      if (value !== null) gauges[name] = value;
    }
    if (recent) {
      const { delay } = recent(now);
      for (const [name, statistic] of Object.entries(DELAY_STATISTICS)) gauges[name] = statistic(delay);
    }
    return gauges;
  };
}
