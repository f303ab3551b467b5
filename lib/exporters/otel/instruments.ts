import type { Attributes, BatchObservableCallback, Meter } from '@opentelemetry/api';
import type { Monitor } from '../../index.js';
import { COUNTERS, DELAY_STATISTICS, labelsOf, seconds } from '../metrics/catalogue.js';
import { CumulativeMetrics } from '../metrics/cumulative.js';
import { recentPart } from '../metrics/recent.js';
import { watchStalls } from '../stall-channel.js';

const STATE = 'nodejs.eventloop.state';

function inOwnNamespace(labels: Record<string, string>): Attributes {
  return Object.fromEntries(Object.entries(labels).map(([name, value]) => [`loopscope.${name}`, value]));
}

/** Reports the semantic conventions' metrics and our counters, until the result is called. */
export function observe(loop: Monitor, meter: Meter, attributes: Attributes, window: number): () => void {
  const totals = new CumulativeMetrics({ counters: true, buckets: null }, loop.snapshot().stalls);
  const stopCounting = watchStalls(loop, (stall) => totals.addStall(stall));
  const recent = recentPart(window);
  const delays = Object.entries(DELAY_STATISTICS).map(([name, statistic]) => ({
    statistic,
    instrument: meter.createObservableGauge(`nodejs.eventloop.delay.${name}`, {
      unit: 's',
      description: `Recent event loop delay: ${name}.`,
    }),
  }));
  const utilization = meter.createObservableGauge('nodejs.eventloop.utilization', {
    unit: '1',
    description: 'Event loop utilization.',
  });
  const time = meter.createObservableCounter('nodejs.eventloop.time', {
    unit: 's',
    description: 'Cumulative duration of time the event loop has been in each state.',
  });
  const counters = COUNTERS.map((counter) => ({
    name: counter.name,
    series: labelsOf(counter).map((labels) => ({ ...attributes, ...inOwnNamespace(labels) })),
    instrument: meter.createObservableCounter(`loopscope.${counter.name}`, {
      unit: counter.unit,
      description: counter.help,
    }),
  }));
  let active = 0;

  const report: BatchObservableCallback = (result) => {
    const now = loop.snapshot();
    const lately = recent(now);
    const values = totals.upTo(now);
    active = Math.max(active, seconds(now.busyTime));
    for (const { instrument, statistic } of delays) {
      result.observe(instrument, statistic(lately.delay), attributes);
    }
    result.observe(utilization, lately.utilization, attributes);
    result.observe(time, active, { ...attributes, [STATE]: 'active' });
    result.observe(time, values.wait[0], { ...attributes, [STATE]: 'idle' });
    for (const { name, series, instrument } of counters) {
      for (const [index, labels] of series.entries()) result.observe(instrument, values[name][index], labels);
    }
  };

  const instruments = [utilization, time, ...[...delays, ...counters].map(({ instrument }) => instrument)];
  meter.addBatchObservableCallback(report, instruments);
  return () => {
    meter.removeBatchObservableCallback(report, instruments);
    stopCounting();
  };
}
