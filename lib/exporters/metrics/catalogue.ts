// What is exported, whatever the format. Durations leave this file in seconds.

import { GC_KINDS } from '../../model/counters.js';
import type { Distribution } from '../../model/distribution.js';
import { invalidOption } from '../../model/errors.js';
import { PHASES } from '../../model/phases.js';
import type { Snapshot } from '../../model/snapshot.js';
import { CAUSES, STALL_KINDS, type StallFacts } from '../../model/stall.js';

/** By key. A counter has a number for each label value; a histogram one for each bucket, then its sum. */
export type Values = Record<string, number[]>;

export interface Counter {
  name: string;
  /** In OpenTelemetry's notation. */
  unit: 's' | `{${string}}`;
  help: string;
  label?: { name: string; values: readonly string[] };
  ofWindow?: (window: Snapshot) => number[];
  ofStall?: (stall: CountedStall) => number[];
}

export interface HistogramSeries {
  key: string;
  labels: Record<string, string>;
  ofWindow: (window: Snapshot) => Distribution | null | undefined;
}

export interface Histogram {
  name: string;
  help: string;
  series: readonly HistogramSeries[];
}

/** As an exporter writes it. */
export interface HistogramOfTotals extends Pick<Histogram, 'name' | 'help'> {
  buckets: readonly number[];
  /** Those that have been measured. */
  seriesIn(totals: Values): Pick<HistogramSeries, 'key' | 'labels'>[];
}

export interface Gauge {
  name: string;
  unit: Counter['unit'];
  help: string;
  ofSnapshot: (now: Snapshot) => number | null;
}

/** None of these needs a source map. */
export type CountedStall = Pick<StallFacts, 'duration' | 'cause' | 'causes' | 'kind' | 'blocks'>;

export const seconds = (ms: number): number => ms / 1000;

export const COUNTERS: readonly Counter[] = [
  {
    name: 'elapsed',
    unit: 's',
    help: 'Time for which the event loop has been measured.',
    ofWindow: ({ elapsed }) => [seconds(elapsed)],
  },
  {
    name: 'wait',
    unit: 's',
    help: 'Time that the event loop slept, waiting for events.',
    ofWindow: ({ waitTime }) => [seconds(waitTime)],
  },
  {
    name: 'phase',
    unit: 's',
    help: 'Time that the event loop was busy, by phase.',
    label: { name: 'phase', values: PHASES },
    ofWindow: ({ phases }) => PHASES.map((phase) => seconds(phases[phase].sum)),
  },
  {
    name: 'iterations',
    unit: '{iteration}',
    help: 'Iterations of the event loop.',
    ofWindow: ({ iterations }) => [iterations],
  },
  {
    name: 'events',
    unit: '{event}',
    help: 'I/O events handled.',
    ofWindow: ({ events }) => [events],
  },
  {
    name: 'events_waiting',
    unit: '{event}',
    help: 'I/O events that were already waiting when the loop polled.',
    ofWindow: ({ eventsWaiting }) => [eventsWaiting],
  },
  {
    name: 'dropped',
    unit: '{event}',
    help: 'Phase and timer events that overflowed their buffer before listeners got them.',
    ofWindow: ({ dropped }) => [dropped],
  },
  {
    name: 'stalls',
    unit: '{stall}',
    help: 'Busy stretches of at least the stall threshold, by main cause.',
    label: { name: 'cause', values: CAUSES },
    ofStall: ({ cause }) => CAUSES.map((each) => (each === cause ? 1 : 0)),
  },
  {
    name: 'stalled',
    unit: 's',
    help: 'Time in stalls, divided among its causes.',
    label: { name: 'cause', values: CAUSES },
    ofStall: ({ causes }) => CAUSES.map((each) => seconds(causes[each])),
  },
  {
    name: 'stalled_by_kind',
    unit: 's',
    help: 'Time in stalls, by kind.',
    label: { name: 'stall_kind', values: STALL_KINDS },
    ofStall: ({ kind, duration }) => STALL_KINDS.map((each) => (each === kind ? seconds(duration) : 0)),
  },
];

function unlabelled(name: string, help: string, ofWindow: HistogramSeries['ofWindow']): Histogram {
  return { name, help, series: [{ key: name, labels: {}, ofWindow }] };
}

export const HISTOGRAMS: readonly Histogram[] = [
  unlabelled(
    'delay',
    'How long an event arriving at a random instant waits for the loop. One observation per millisecond.',
    ({ delay }) => delay,
  ),
  unlabelled('busy', 'Lengths of busy stretches, one for each iteration.', ({ busy }) => busy),
  unlabelled(
    'timer_lateness',
    'How long after it was due each timer ran. An early timer counts as 0.',
    ({ timerLateness }) => timerLateness,
  ),
  unlabelled(
    'thread_pool_delay',
    'How long work submitted at a random instant waits for a thread. One observation per millisecond.',
    ({ threadPool }) => threadPool?.delay,
  ),
  unlabelled(
    'thread_pool_dns_delay',
    'How long a dns.lookup at a random instant waits for a thread. One observation per millisecond.',
    ({ threadPool }) => threadPool?.dnsDelay,
  ),
  {
    name: 'gc_pause',
    help: 'Pauses for garbage collection, by kind.',
    series: GC_KINDS.map((kind) => ({
      key: `gc_pause ${kind}`,
      labels: { gc_kind: kind },
      ofWindow: ({ gc }) => gc?.[kind],
    })),
  },
];

export const GAUGES: readonly Gauge[] = [
  {
    name: 'thread_pool_size',
    unit: '{thread}',
    help: "Threads in libuv's pool, which the whole process shares.",
    ofSnapshot: ({ threadPool }) => threadPool?.size ?? null,
  },
  {
    name: 'thread_pool_waiting',
    unit: 's',
    help: 'How long work has been queued for the thread pool just now.',
    ofSnapshot: ({ threadPool }) => threadPool && seconds(threadPool.waiting),
  },
];

/** The figures that tools built on `monitorEventLoopDelay` export as gauges. */
export const DELAY_STATISTICS: Readonly<Record<string, (delay: Distribution) => number>> = {
  min: ({ min }) => seconds(min),
  max: ({ max }) => seconds(max),
  mean: ({ mean }) => seconds(mean),
  stddev: ({ stddev }) => seconds(stddev),
  p50: (delay) => seconds(delay.percentile(50)),
  p90: (delay) => seconds(delay.percentile(90)),
  p99: (delay) => seconds(delay.percentile(99)),
};

/** Upper bounds in milliseconds, closest where alerts are usually set. */
export const DEFAULT_BUCKETS: readonly number[] = [
  0.1, 0.5, 1, 2, 5, 10, 20, 35, 50, 75, 100, 150, 200, 300, 500, 750, 1000, 2000, 5000, 10_000,
];

/** Without the noise that division leaves in the last digits. */
export function boundsInSeconds(buckets: readonly number[]): number[] {
  return buckets.map((bound) => Number(seconds(bound).toPrecision(15)));
}

export function readBuckets(buckets: readonly number[] = DEFAULT_BUCKETS): readonly number[] {
  const bounds = Array.isArray(buckets) ? [...buckets] : [];
  const ascends = (bound: number, index: number): boolean =>
    Number.isFinite(bound) && bound > (bounds[index - 1] ?? 0);
  if (bounds.length === 0 || !bounds.every(ascends)) {
    throw invalidOption('buckets', 'an ascending list of milliseconds above 0', buckets);
  }
  return bounds;
}

export function labelsOf({ label }: Counter): Record<string, string>[] {
  return label ? label.values.map((value) => ({ [label.name]: value })) : [{}];
}
