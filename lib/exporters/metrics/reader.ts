import type { Monitor } from '../../index.js';
import { DELAY_STATISTICS, seconds, type Values } from './catalogue.js';
import { recentPart } from './recent.js';
import { Totals } from './totals.js';
import { wallClockOf } from './wall-clock.js';

/** All that Prometheus gets from one thread. It survives JSON. */
export interface Reading {
  totals: Values;
  gauges: Record<string, number>;
}

export interface Reader {
  read(): Reading;
  stop(): void;
}

/** With a `lagWindow`, the gauges include the delay's statistics. */
export function createReader(loop: Monitor, buckets: readonly number[], lagWindow: number | null): Reader {
  const totals = new Totals(loop, { counters: true, buckets });
  const recent = lagWindow === null ? null : recentPart(lagWindow);
  const start = seconds(Math.round(wallClockOf(loop.snapshot().start)));
  return {
    read() {
      const now = loop.snapshot();
      const gauges: Reading['gauges'] = { start };
      if (recent) {
        const { delay } = recent(now);
        for (const [name, statistic] of Object.entries(DELAY_STATISTICS)) gauges[name] = statistic(delay);
      }
      return { totals: totals.upTo(now), gauges };
    },
    stop: totals.stop,
  };
}
