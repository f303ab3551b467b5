import type { Attributes, BatchObservableCallback, Meter } from '@opentelemetry/api';
import { RESOURCE_TYPES } from '../../model/resources.js';
import type { Monitor } from '../../monitor/monitor.js';
import { resources } from '../../monitor/probe.js';
import {
  COUNTERS,
  type CountedStall,
  type Counter,
  DELAY_STATISTICS,
  GAUGES,
  labelsOf,
  seconds,
} from '../metrics/catalogue.js';
import { CumulativeMetrics } from '../metrics/cumulative.js';
import { watchWaits } from '../metrics/monitor-waits.js';
import { recentPart } from '../metrics/recent.js';
import { ACTIVE_RESOURCES } from '../metrics/resources.js';
import { routesIn, STALLED_BY_ROUTE } from '../metrics/routes.js';
import { QUEUE_GAUGES } from '../metrics/waits.js';
import { withLabels } from './attributes.js';

const STATE = 'nodejs.eventloop.state';

export interface Observation {
  addStall(stall: CountedStall): void;
  stop(): void;
}

/** Reports the semantic conventions' metrics, and our counters and gauges. */
export function observe(loop: Monitor, meter: Meter, attributes: Attributes, window: number): Observation {
  const totals = new CumulativeMetrics({ counters: true, buckets: null }, loop.snapshot().stalls);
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
  const createCounter = ({ name, unit, help }: Counter) =>
    meter.createObservableCounter(`loopscope.${name}`, { unit, description: help });
  const counters = COUNTERS.map((counter) => ({
    name: counter.name,
    series: labelsOf(counter).map((labels) => withLabels(attributes, labels)),
    instrument: createCounter(counter),
  }));
  const byRoute = createCounter(STALLED_BY_ROUTE);
  const waits = watchWaits(loop, { ofRequests: false });
  const ofQueue = QUEUE_GAUGES.map((gauge) => ({
    ...gauge,
    ofSnapshot: () => waits.read().gauges[gauge.name] ?? null,
  }));
  const gauges = [...GAUGES, ...ofQueue].map(({ name, unit, help, ofSnapshot }) => ({
    ofSnapshot,
    instrument: meter.createObservableGauge(`loopscope.${name}`, { unit, description: help }),
  }));
  const alive = meter.createObservableGauge(`loopscope.${ACTIVE_RESOURCES.name}`, {
    unit: ACTIVE_RESOURCES.unit,
    description: ACTIVE_RESOURCES.help,
  });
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
    for (const [route, stalled] of routesIn(values))
      result.observe(byRoute, stalled, withLabels(attributes, { route }));
    for (const [index, count] of resources().currentCounts().entries())
      result.observe(
        alive,
        count,
        withLabels(attributes, { [ACTIVE_RESOURCES.label]: RESOURCE_TYPES[index] }),
      );
    for (const { instrument, ofSnapshot } of gauges) {
      const value = ofSnapshot(now);
      if (value !== null) result.observe(instrument, value, attributes);
    }
  };

  const listed = [...delays, ...counters, ...gauges].map(({ instrument }) => instrument);
  const instruments = [utilization, time, byRoute, alive, ...listed];
  meter.addBatchObservableCallback(report, instruments);
  return {
    addStall: (stall) => totals.addStall(stall),
    stop() {
      meter.removeBatchObservableCallback(report, instruments);
      waits.stop();
    },
  };
}
