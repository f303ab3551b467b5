// The catalogue under Prometheus's naming rules.
import {
  boundsInSeconds,
  COUNTERS,
  type Counter,
  DELAY_STATISTICS,
  GAUGES,
  type HistogramOfTotals,
  labelsOf,
} from './catalogue.js';
import { splitHistogram } from './cumulative.js';
import type { ThreadMetrics } from './reader.js';
import { RESOURCE_FAMILY } from './resources.js';
import { routesIn, STALLED_BY_ROUTE } from './routes.js';
import { histogramsWith, QUEUE_GAUGES } from './waits.js';

export type Labels = Record<string, string>;

export interface Series {
  suffix: string;
  labels: Labels;
}

export interface Family {
  name: string;
  help: string;
  type: 'counter' | 'gauge' | 'histogram';
  /** How prom-client's cluster registry combines processes. */
  aggregator: 'sum' | 'average' | 'min' | 'max';
  /** Empty if this was not measured. */
  valuesIn(metrics: ThreadMetrics): [series: Series, value: number][];
}

const MOST_SERIES_KEPT = 1000;
const PLAIN: Series = { suffix: '', labels: {} };

const nameOf = ({ name, unit }: Pick<Counter, 'name' | 'unit'>): string =>
  `loopscope_${name}${unit === 's' ? '_seconds' : ''}`;

function counterFamily(counter: Counter, valuesIn: Family['valuesIn']): Family {
  return {
    name: `${nameOf(counter)}_total`,
    help: counter.help,
    type: 'counter',
    aggregator: 'sum',
    valuesIn,
  };
}

function counterValues(counter: Counter): Family['valuesIn'] {
  const series = labelsOf(counter).map((labels) => ({ suffix: '', labels }));
  return ({ totals }) => (totals[counter.name] ?? []).map((value, index) => [series[index], value]);
}

function histogramFamily({ name, help, buckets, seriesIn }: HistogramOfTotals): Family {
  const bounds = [...boundsInSeconds(buckets).map(String), '+Inf'];
  const linesByKey = new Map<string, Series[]>();
  function linesOf(key: string, labels: Labels): Series[] {
    const lines = linesByKey.get(key) ?? [
      ...bounds.map((le) => ({ suffix: '_bucket', labels: { ...labels, le } })),
      { suffix: '_sum', labels },
      { suffix: '_count', labels },
    ];
    if (linesByKey.size < MOST_SERIES_KEPT) linesByKey.set(key, lines);
    return lines;
  }
  return {
    name: nameOf({ name, unit: 's' }),
    help,
    type: 'histogram',
    aggregator: 'sum',
    valuesIn: ({ totals }) =>
      seriesIn(totals).flatMap(({ key, labels }) => {
        const lines = linesOf(key, labels);
        const { counts, sum } = splitHistogram(totals[key]);
        for (let index = 1; index < counts.length; index++) counts[index] += counts[index - 1];
        return [...counts, sum, counts[counts.length - 1]].map((value, index): [Series, number] => [
          lines[index],
          value,
        ]);
      }),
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
    valuesIn: ({ gauges }) => (key in gauges ? [[PLAIN, gauges[key]]] : []),
  };
}

export function ownFamilies(buckets: readonly number[]): Family[] {
  return [
    ...histogramsWith(buckets).map(histogramFamily),
    ...COUNTERS.map((counter) => counterFamily(counter, counterValues(counter))),
    counterFamily(STALLED_BY_ROUTE, ({ totals }) =>
      routesIn(totals).map(([route, stalled]) => [{ suffix: '', labels: { route } }, stalled]),
    ),
    ...[...GAUGES, ...QUEUE_GAUGES].map((gauge) => gaugeFamily(gauge.name, nameOf(gauge), gauge.help)),
    RESOURCE_FAMILY,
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
