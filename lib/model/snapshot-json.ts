// The stored form of a snapshot, described in docs/formats.md. Every version must stay readable.
import {
  byName,
  type Counters,
  GC_KINDS,
  type GcKind,
  type Histograms,
  POOL_LANES,
  type PoolLane,
  TIMER_SIGNS,
  TOTALS,
  type Totals,
} from './counters.js';
import { isRecord, mustBe, withCode } from './errors.js';
import { BUCKET_COUNT, bucketOf, EMPTY, type Histogram } from './histogram.js';
import { byPhase, PHASES, type Phase } from './phases.js';

const FORMAT = 'loopscope.snapshot';
const VERSION = 1;
const LONGEST_TEXT = 8 * 1024 * 1024;
const MOST_PIECES = 20_000;

export interface HistogramJSON {
  sum: number;
  min: number;
  max: number;
  /** Bucket numbers and their counts in turn, in ascending order. */
  buckets: number[];
  open: number[];
  carried: number[];
}

export interface SnapshotJSON extends Totals {
  format: typeof FORMAT;
  version: typeof VERSION;
  start: number;
  busyTime: number;
  utilization: number;
  busy: HistogramJSON;
  phases: Record<Phase, HistogramJSON>;
  timerLateness: { late: HistogramJSON; early: HistogramJSON } | null;
  gc: Record<GcKind, HistogramJSON> | null;
  threadPool: ({ size: number; waiting: number } & Record<PoolLane, HistogramJSON>) | null;
}

function writeHistogram({ first, counts, sum, min, max, open, carried }: Histogram): HistogramJSON {
  const buckets: number[] = [];
  for (let index = 0; index < counts.length; index++) {
    if (counts[index] > 0) buckets.push(first + index, counts[index]);
  }
  return { sum, min, max, buckets, open: [...open], carried: [...carried] };
}

function writeEach<Name extends string>(
  names: readonly Name[],
  histograms: Histograms<Name>,
): Record<Name, HistogramJSON> {
  return byName(names, (name) => writeHistogram(histograms[name]));
}

export function writeCounters(
  counters: Counters,
  derived: { busyTime: number; utilization: number },
): SnapshotJSON {
  const { timers, gc, threadPool } = counters;
  return {
    format: FORMAT,
    version: VERSION,
    start: counters.start,
    ...byName(TOTALS, (name) => counters[name]),
    busyTime: derived.busyTime,
    utilization: derived.utilization,
    busy: writeHistogram(counters.busy),
    phases: byPhase((_, index) => writeHistogram(counters.phases[index])),
    timerLateness: timers && writeEach(TIMER_SIGNS, timers),
    gc: gc && writeEach(GC_KINDS, gc),
    threadPool: threadPool && { ...threadPool, ...writeEach(POOL_LANES, threadPool) },
  };
}

function damaged(path: string, expected: string, received: unknown): Error {
  return mustBe('ERR_LOOPSCOPE_INVALID_SNAPSHOT', `Not a usable snapshot: ${path}`, expected, received);
}

function refused(reason: string): Error {
  return withCode('ERR_LOOPSCOPE_INVALID_SNAPSHOT', new Error(`Not a usable snapshot: ${reason}`));
}

function readRecord(path: string, value: unknown): Record<string, unknown> {
  if (!isRecord(value)) throw damaged(path, 'an object', value);
  return value;
}

function readAmount(path: string, value: unknown): number {
  if (typeof value !== 'number' || !(value >= 0 && value <= Number.MAX_SAFE_INTEGER))
    throw damaged(path, 'a number from 0 to 2^53', value);
  return value;
}

function readAmounts(path: string, value: unknown, limit: number): number[] {
  if (!Array.isArray(value) || value.length > limit)
    throw damaged(path, `a list of at most ${limit} numbers`, value);
  return Array.from(value, (each) => readAmount(path, each));
}

function readHistogram(path: string, value: unknown): Histogram {
  const fields = readRecord(path, value);
  const [sum, min, max] = ['sum', 'min', 'max'].map((name) => readAmount(`${path}.${name}`, fields[name]));
  const [open, carried] = ['open', 'carried'].map((name) =>
    readAmounts(`${path}.${name}`, fields[name], MOST_PIECES),
  );
  const buckets = readAmounts(`${path}.buckets`, fields.buckets, 2 * BUCKET_COUNT);
  if (buckets.length === 0 && sum + min + max === 0) return { ...EMPTY, open, carried };

  const first = bucketOf(min);
  const last = bucketOf(max);
  const expected =
    'pairs of a bucket number and a count above 0, ascending from the bucket of min to that of max';
  if (min > max || buckets[0] !== first || buckets.at(-2) !== last)
    throw damaged(`${path}.buckets`, expected, buckets);
  const counts = new Float64Array(last - first + 1);
  for (let index = 0; index < buckets.length; index += 2) {
    const bucket = buckets[index];
    const count = buckets[index + 1];
    const ascends = index === 0 || bucket > buckets[index - 2];
    if (!ascends || !Number.isInteger(bucket) || !Number.isInteger(count) || count === 0)
      throw damaged(`${path}.buckets`, expected, buckets);
    counts[bucket - first] = count;
  }
  return { first, counts, sum, min, max, open, carried };
}

function readEach<Name extends string>(
  path: string,
  names: readonly Name[],
  value: unknown,
): Histograms<Name> {
  const fields = readRecord(path, value);
  return byName(names, (name) => readHistogram(`${path}.${name}`, fields[name]));
}

function readThreadPool(value: unknown): Counters['threadPool'] {
  const fields = readRecord('threadPool', value);
  const [size, waiting] = ['size', 'waiting'].map((name) => readAmount(`threadPool.${name}`, fields[name]));
  return { size, waiting, ...readEach('threadPool', POOL_LANES, value) };
}

function parse(text: string | Buffer): unknown {
  if (text.length > LONGEST_TEXT)
    throw refused(`its length is ${text.length}, and the limit is ${LONGEST_TEXT}`);
  try {
    // trimStart also drops a byte order mark.
    return JSON.parse(text.toString().trimStart());
  } catch (error) {
    throw refused((error as Error).message);
  }
}

export function readCounters(value: unknown): Counters {
  const fields = readRecord('it', typeof value === 'string' || Buffer.isBuffer(value) ? parse(value) : value);
  if (fields.format !== FORMAT) throw damaged('format', `"${FORMAT}"`, fields.format);
  if (typeof fields.version === 'number' && fields.version > VERSION) {
    throw refused(
      `it has version ${fields.version}, and this loopscope reads up to ${VERSION}; upgrade loopscope`,
    );
  }
  if (fields.version !== VERSION) throw damaged('version', String(VERSION), fields.version);

  const totals = byName(TOTALS, (name) => readAmount(name, fields[name]));
  // Rounding may leave the wait a little over.
  if (totals.waitTime > totals.elapsed * 1.001 + 0.001)
    throw damaged('waitTime', 'at most elapsed', totals.waitTime);
  const phases = readRecord('phases', fields.phases);
  const { timerLateness, gc = null, threadPool = null } = fields;
  return {
    ...totals,
    start: readAmount('start', fields.start),
    busy: readHistogram('busy', fields.busy),
    phases: PHASES.map((phase) => readHistogram(`phases.${phase}`, phases[phase])),
    timers: timerLateness === null ? null : readEach('timerLateness', TIMER_SIGNS, timerLateness),
    gc: gc === null ? null : readEach('gc', GC_KINDS, gc),
    threadPool: threadPool === null ? null : readThreadPool(threadPool),
  };
}
