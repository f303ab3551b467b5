import type { Snapshot } from '../../model/snapshot.js';
import { type CountedStall, DELAY_STATISTICS, GAUGES, seconds, type Values } from './catalogue.js';
import { CumulativeMetrics } from './cumulative.js';
import { recentPart } from './recent.js';

/** All that Prometheus gets from one thread. It survives JSON. */
export interface ThreadMetrics {
  /** They only grow. `addValues` adds those of two threads. */
  totals: Values;
  gauges: Record<string, number>;
}

export interface ReaderOptions {
  buckets: readonly number[];
  /** With one, in milliseconds, the gauges include the delay's statistics. */
  lagWindow: number | null;
  /** When measuring began, in milliseconds since 1970. */
  startedAt: number;
  /** How many stalls there were before the first that is passed to `addStall`. */
  earlierStalls?: number;
}

export interface Reader {
  addStall(stall: CountedStall): void;
  /** Each snapshot is of the same thread, and no older than the last. */
  read(now: Snapshot): ThreadMetrics;
}

export function createReader({ buckets, lagWindow, startedAt, earlierStalls }: ReaderOptions): Reader {
  const cumulative = new CumulativeMetrics({ counters: true, buckets }, earlierStalls);
  const recent = lagWindow === null ? null : recentPart(lagWindow);
  const start = seconds(Math.round(startedAt));
  return {
    addStall: (stall) => cumulative.addStall(stall),
    read(now) {
      const gauges: ThreadMetrics['gauges'] = { start };
      for (const { name, ofSnapshot } of GAUGES) {
        const value = ofSnapshot(now);
        if (value !== null) gauges[name] = value;
      }
      if (recent) {
        const { delay } = recent(now);
        for (const [name, statistic] of Object.entries(DELAY_STATISTICS)) gauges[name] = statistic(delay);
      }
      return { totals: cumulative.upTo(now), gauges };
    },
  };
}
