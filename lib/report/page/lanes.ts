// What the timeline draws for a thread.

import { isFault } from '../../analysis/diagnosis.js';
import { formatBytes, formatDuration, formatShare, MEGABYTE } from '../../model/format.js';
import { highest } from '../../model/numbers.js';
import type { StallRecord } from '../../model/summary.js';
import type { Lane, Mark } from './chart.js';
import type { PageTimeline } from './data.js';

const SHARES = { format: formatShare, stacked: true };
const DURATIONS = { format: formatDuration, stacked: false };
/** An idle pool answers within microseconds, which would fill a lane with noise. */
const LEAST_POOL_WAIT_MS = 1;
const NEAR_HEAP_LIMIT = 1 / 4;

function usageLanes({ memory = {}, cpu }: PageTimeline): Lane[] {
  const { resident = [], heapUsed = [], external = [], heapLimit = [] } = memory;
  const format = (megabytes: number): string => formatBytes(megabytes * MEGABYTE);
  const limit = highest(heapLimit, (size) => size);
  // A limit that is far off would flatten the rest, so then only the title has it.
  const isNear = highest(heapUsed, (size) => size) >= limit * NEAR_HEAP_LIMIT;
  const sizes = [
    { name: 'resident, whole process', colour: 'resident', values: resident },
    { name: 'heap used', colour: 'heap', values: heapUsed },
    { name: 'external', colour: 'external', values: external },
    { name: 'heap limit', colour: 'bad', values: isNear ? heapLimit : [], isLine: true },
  ];
  return [
    {
      title: isNear ? 'Memory' : `Memory (heap limit ${format(limit)})`,
      height: 90,
      format,
      stacked: false,
      series: sizes.filter(({ values }) => values.length > 0),
    },
    {
      title: 'CPU',
      height: 66,
      format: formatShare,
      stacked: false,
      series: cpu ? [{ name: 'whole process, as a share of one core', colour: 'busy', values: cpu }] : [],
    },
  ];
}

export function lanesOf(timeline: PageTimeline): Lane[] {
  const { longestDelay, meanDelay, utilization, gc, phases, pool } = timeline;
  const code = utilization.map((busy, index) => Math.max(0, busy - (gc?.[index] ?? 0)));
  const waits = [
    { name: 'dns.lookup', colour: 'dns', values: pool.dnsDelay ?? [] },
    { name: 'fs, crypto, zlib', colour: 'pool', values: pool.delay ?? [] },
  ].filter(({ values }) => values.some((wait) => wait >= LEAST_POOL_WAIT_MS));
  const lanes: Lane[] = [
    {
      ...DURATIONS,
      title: 'Delay',
      height: 120,
      series: [
        { name: 'longest', colour: 'longest', values: longestDelay },
        { name: 'mean', colour: 'mean', values: meanDelay },
      ],
    },
    { ...DURATIONS, title: 'Thread pool delay', height: 80, series: waits },
    {
      ...SHARES,
      title: 'Utilization',
      height: 66,
      series: gc
        ? [
            { name: 'garbage collection', colour: 'gc', values: gc },
            { name: 'other work', colour: 'busy', values: code },
          ]
        : [{ name: 'busy', colour: 'busy', values: utilization }],
    },
    {
      ...SHARES,
      title: 'Time per phase',
      height: 90,
      series: Object.entries(phases).map(([name, values]) => ({ name, colour: name, values })),
    },
    ...usageLanes(timeline),
  ];
  return lanes.filter(({ series }) => series.length > 0);
}

/** The windows with stalls that the page does not list. */
export function unlistedOf({ starts, end, unlisted = [] }: PageTimeline): (Mark & { count: number })[] {
  return unlisted.flatMap((count, index) => {
    const start = starts[index];
    return count > 0
      ? { start, duration: (starts[index + 1] ?? end) - start, colour: 'unlisted', count }
      : [];
  });
}

export function marksOf(timeline: PageTimeline, stalls: readonly StallRecord[]): Mark[] {
  return [
    ...unlistedOf(timeline),
    ...stalls.map((stall) => ({ ...stall, colour: isFault(stall) ? 'bad' : 'excused' })),
  ];
}
