// OpenTelemetry's API can only record a histogram's values one by one, which would be millions of
// calls a minute. Its way in for finished buckets is a MetricProducer.

import type { Attributes, HrTime } from '@opentelemetry/api';
import { total } from '../../model/numbers.js';
import type { Monitor } from '../../monitor/monitor.js';
import { boundsInSeconds, type Values } from '../metrics/catalogue.js';
import { CumulativeMetrics, splitHistogram } from '../metrics/cumulative.js';
import { watchWaits } from '../metrics/monitor-waits.js';
import { histogramsWith } from '../metrics/waits.js';
import { wallClockOf } from '../metrics/wall-clock.js';
import { withLabels } from './attributes.js';
import { hrTimeOf } from './time.js';

// The values of the SDK's enumerations, which is no dependency of ours.
export const TEMPORALITIES = { delta: 0, cumulative: 1 } as const;
const HISTOGRAM = 0;
const DOUBLE = 1;

export type Temporality = keyof typeof TEMPORALITIES;

interface HistogramData {
  descriptor: { name: string; description: string; unit: string; valueType: typeof DOUBLE };
  aggregationTemporality: (typeof TEMPORALITIES)[Temporality];
  dataPointType: typeof HISTOGRAM;
  dataPoints: {
    startTime: HrTime;
    endTime: HrTime;
    attributes: Attributes;
    value: { buckets: { boundaries: number[]; counts: number[] }; count: number; sum: number };
  }[];
}

/** Fits `metricProducers` of the SDK's readers, which use their own resource and ignore this one. */
export interface HistogramProducer {
  collect(): Promise<{
    resourceMetrics: {
      resource: never;
      scopeMetrics: { scope: { name: string }; metrics: HistogramData[] }[];
    };
    errors: unknown[];
  }>;
}

function difference(
  later: number[],
  earlier: number[] = later.map(() => 0),
): { counts: number[]; sum: number } {
  const [now, before] = [later, earlier].map(splitHistogram);
  return {
    counts: now.counts.map((count, index) => count - before.counts[index]),
    sum: now.sum - before.sum,
  };
}

export function createProducer(
  loop: Monitor,
  buckets: readonly number[],
  attributes: Attributes,
  temporality: Temporality,
): HistogramProducer {
  const totals = new CumulativeMetrics({ counters: false, buckets });
  const waits = watchWaits(loop, { ofRequests: true });
  const histograms = histogramsWith(buckets);
  let startTime = hrTimeOf(wallClockOf(loop.snapshot().start));
  let exported: Values = {};

  return {
    async collect() {
      const values = { ...totals.upTo(loop.snapshot()), ...waits.read().totals };
      const endTime = hrTimeOf(Date.now());
      const pointOf = (
        key: string,
        labels: Record<string, string>,
        boundaries: number[],
      ): HistogramData['dataPoints'][number] => {
        const { counts, sum } = difference(values[key], exported[key]);
        const count = total(counts);
        const value = { buckets: { boundaries, counts }, count, sum };
        return { startTime, endTime, attributes: withLabels(attributes, labels), value };
      };
      const metrics = histograms
        .map(
          ({ name, help, buckets, seriesIn }): HistogramData => ({
            descriptor: { name: `loopscope.${name}`, description: help, unit: 's', valueType: DOUBLE },
            aggregationTemporality: TEMPORALITIES[temporality],
            dataPointType: HISTOGRAM,
            dataPoints: seriesIn(values).map(({ key, labels }) =>
              pointOf(key, labels, boundsInSeconds(buckets)),
            ),
          }),
        )
        .filter(({ dataPoints }) => dataPoints.length > 0);
      if (temporality === 'delta') [exported, startTime] = [values, endTime];
      const scopeMetrics = [{ scope: { name: 'loopscope' }, metrics }];
      return { resourceMetrics: { resource: { attributes: {} } as never, scopeMetrics }, errors: [] };
    },
  };
}
