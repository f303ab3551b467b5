// The catalogue under Prometheus's naming rules.
import {
  boundsInSeconds,
  COUNTERS,
  type Counter,
  DELAY_STATISTICS,
  HISTOGRAMS,
  type Histogram,
  labelsOf,
} from './catalogue.js';
import { splitHistogram } from './cumulative.js';
import type { ThreadMetrics } from './reader.js';

export type Labels = Record<string, string>;

export interface Family {
  name: string;
  help: string;
  type: 'counter' | 'gauge' | 'histogram';
  /** How prom-client's cluster registry combines processes. */
  aggregator: 'sum' | 'average' | 'min' | 'max';
  series: { suffix: string; labels: Labels }[];
  /** One for each of `series`, or none if this was not measured. */
  valuesIn(reading: ThreadMetrics): number[];
}

function counterFamily(counter: Counter): Family {
  return {
    name: `loopscope_${counter.name}${counter.unit === 's' ? '_seconds' : ''}_total`,
    help: counter.help,
    type: 'counter',
    aggregator: 'sum',
    series: labelsOf(counter).map((labels) => ({ suffix: '', labels })),
    valuesIn: ({ totals }) => totals[counter.name] ?? [],
  };
}

function histogramFamily({ name, help }: Histogram, buckets: readonly number[]): Family {
  const bounds = [...boundsInSeconds(buckets).map(String), '+Inf'];
  return {
    name: `loopscope_${name}_seconds`,
    help,
    type: 'histogram',
    aggregator: 'sum',
    series: [
      ...bounds.map((le) => ({ suffix: '_bucket', labels: { le } })),
      { suffix: '_sum', labels: {} },
      { suffix: '_count', labels: {} },
    ],
    valuesIn({ totals }) {
      if (!totals[name]) return [];
      const { counts, sum } = splitHistogram(totals[name]);
      for (let index = 1; index < counts.length; index++) counts[index] += counts[index - 1];
      return [...counts, sum, counts[counts.length - 1]];
    },
  };
}

export function gaugeFamily(
  key: string,
  name: string,
  help: string,
  aggregator: Family['aggregator'] = 'max',
): Family {
  return {
    name,
    help,
    type: 'gauge',
    aggregator,
    series: [{ suffix: '', labels: {} }],
    valuesIn: ({ gauges }) => (key in gauges ? [gauges[key]] : []),
  };
}

export function ownFamilies(buckets: readonly number[]): Family[] {
  return [
    ...HISTOGRAMS.map((histogram) => histogramFamily(histogram, buckets)),
    ...COUNTERS.map(counterFamily),
    gaugeFamily('start', 'loopscope_start_time_seconds', 'When measuring began, since 1970.', 'min'),
  ];
}

/** Under the names that prom-client gives its own. */
export const LAG_FAMILIES: readonly Family[] = [
  gaugeFamily('mean', 'nodejs_eventloop_lag_seconds', 'Recent event loop delay: mean.', 'average'),
  ...Object.keys(DELAY_STATISTICS).map((key) =>
    gaugeFamily(
      key,
      `nodejs_eventloop_lag_${key}_seconds`,
      `Recent event loop delay: ${key}.`,
      key === 'min' || key === 'max' ? key : 'average',
    ),
  ),
];
