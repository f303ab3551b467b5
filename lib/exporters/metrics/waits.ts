// The metrics of how long requests and connections waited for the loop.
import { MOST_ROUTES, WAIT_BUCKETS, type WaitTable } from '../../model/wait-table.js';
import { HISTOGRAMS, type HistogramOfTotals, seconds, type Values } from './catalogue.js';
import { routesIn, WAIT_PREFIX } from './routes.js';

const ACCEPT_WAIT = 'accept_wait';

const WAIT_HISTOGRAMS: readonly HistogramOfTotals[] = [
  {
    name: 'request_wait',
    help: `How long each answered request lay in the kernel before the loop read it. Routes past ${MOST_ROUTES} are "other".`,
    buckets: WAIT_BUCKETS,
    seriesIn: (totals) =>
      routesIn(totals, WAIT_PREFIX).map(([route]) => ({ key: WAIT_PREFIX + route, labels: { route } })),
  },
  {
    name: ACCEPT_WAIT,
    help: 'How long each new connection lay in the accept queue.',
    buckets: WAIT_BUCKETS,
    seriesIn: (totals) => (totals[ACCEPT_WAIT] ? [{ key: ACCEPT_WAIT, labels: {} }] : []),
  },
];

/** The loop's histograms with these buckets, and then those of the waits. */
export function histogramsWith(buckets: readonly number[]): HistogramOfTotals[] {
  const ofLoop = HISTOGRAMS.map(({ name, help, series }) => ({
    name,
    help,
    buckets,
    seriesIn: (totals: Values) => series.filter(({ key }) => totals[key]),
  }));
  return [...ofLoop, ...WAIT_HISTOGRAMS];
}

export const QUEUE_GAUGES = [
  {
    name: 'accept_queue_length',
    unit: '{connection}',
    help: 'The most connections that waited to be accepted at one time, in the last 30 to 60 seconds.',
  },
  {
    name: 'accept_queue_limit',
    unit: '{connection}',
    help: 'The backlog of the latest server to have a queue. Past it, the kernel drops connections.',
  },
] as const;

const inSeconds = (histogram: number[]): number[] =>
  histogram.with(-1, seconds(histogram[histogram.length - 1]));

/** All since the table was made. */
export function waitValues(table: WaitTable): Values {
  const values: Values = {};
  for (const [route, histogram] of table.routes()) values[WAIT_PREFIX + route] = inSeconds(histogram);
  const connections = table.connections();
  if (connections) values[ACCEPT_WAIT] = inSeconds(connections);
  return values;
}

export function queueGauges(table: WaitTable, now: number): Record<string, number> {
  const queue = table.queue(now);
  return queue ? { accept_queue_length: queue.length, accept_queue_limit: queue.limit } : {};
}
