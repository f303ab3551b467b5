// The timed measurements. No monitor runs during them.
import { performance } from 'node:perf_hooks';
import { BATCH, SLICES } from '../model/bench.js';
import { drive } from './drive.js';
import type { Mechanism } from './mechanisms.js';
import { typicalOf } from './statistics.js';

const MOST_LATENCIES = 20_000;
const CLOCK_READS = 20_000;
/** Each measurement continues a chain that has run for this share of its length. */
const LEAD_IN = 0.2;
/** A chain of timers makes one call a millisecond, and needs longer for as steady a figure. */
const TIMER_CHAIN_FACTOR = 4;
/** In lengths of a measurement. */
const WARM_UP = { cpu: 2, mostTime: 20 };

export interface Timing {
  /** The cost of one clock read, which each latency has had taken off. */
  clockCost: number;
  latencies: number[];
  chained: number;
  batched: number;
  cpuPerOp: number;
}

function cpuTime(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function measureClock(): number {
  const gaps = new Float64Array(CLOCK_READS);
  for (let index = 0; index < gaps.length; index++) {
    const before = performance.now();
    gaps[index] = performance.now() - before;
  }
  return gaps.sort()[gaps.length / 2];
}

async function measureLatencies(mechanism: Mechanism, time: number): Promise<Float64Array> {
  const latencies = new Float64Array(MOST_LATENCIES);
  const warm = performance.now() + time * LEAD_IN;
  // In a typed array, storing the time allocates nothing between the two reads.
  const scheduledAt = new Float64Array(1);
  let count = 0;
  await drive(mechanism, 1, () => {
    const now = performance.now();
    latencies[count] = now - scheduledAt[0];
    count += scheduledAt[0] >= warm ? 1 : 0;
    if (count === latencies.length || (now >= warm + time && count > 0)) return 0;
    scheduledAt[0] = performance.now();
    return 1;
  });
  return latencies.subarray(0, count);
}

interface Reading {
  time: number;
  cpu: number;
  batches: number;
}

async function measureRate(
  mechanism: Mechanism,
  batch: number,
  time: number,
): Promise<{ perSecond: number; cpuPerOp: number }> {
  const readings: Reading[] = [];
  let nextReading = performance.now() + time * LEAD_IN;
  let batches = 0;
  await drive(mechanism, batch, () => {
    const now = performance.now();
    if (now >= nextReading) {
      if (readings.push({ time: now, cpu: cpuTime(), batches }) === 2) return 0;
      nextReading = now + time;
    }
    // Ever rarer looks at the clock keep its cost out of the figure.
    const more = 1 + (batches >> 5);
    batches += more;
    return more;
  });
  const [first, last] = readings;
  const ops = (last.batches - first.batches) * batch;
  return { perSecond: (ops * 1000) / (last.time - first.time), cpuPerOp: (last.cpu - first.cpu) / ops };
}

type Slice = Pick<Timing, 'chained' | 'batched' | 'cpuPerOp'>;

/** The chain comes first, since a batch leaves work for the garbage collector's threads. */
async function measureSlice(mechanism: Mechanism, time: number): Promise<Slice> {
  const chained = await measureRate(mechanism, 1, time * (mechanism.floor > 0 ? TIMER_CHAIN_FACTOR : 1));
  const batched = await measureRate(mechanism, BATCH, time);
  return { chained: chained.perSecond, batched: batched.perSecond, cpuPerOp: chained.cpuPerOp };
}

/**
 * Spends `time` on each of three measurements, the rates in slices. `awaitTurn` blocks until no other process is
 * measuring. It is called before each slice, and before the latencies.
 */
export async function measureTiming(
  mechanism: Mechanism,
  time: number,
  awaitTurn: () => void,
): Promise<Timing> {
  // By CPU time, since all processes warm up at once.
  const warm = { cpu: cpuTime() + time * WARM_UP.cpu, time: performance.now() + time * WARM_UP.mostTime };
  while (cpuTime() < warm.cpu && performance.now() < warm.time) await measureSlice(mechanism, time / SLICES);

  const slices: Slice[] = [];
  while (slices.length < SLICES) {
    awaitTurn();
    slices.push(await measureSlice(mechanism, time / SLICES));
  }
  awaitTurn();
  const latencies = await measureLatencies(mechanism, time);
  const clockCost = measureClock();
  return {
    clockCost,
    latencies: Array.from(latencies, (latency) => Math.max(0, latency - clockCost)),
    chained: typicalOf(slices.map(({ chained }) => chained)),
    batched: typicalOf(slices.map(({ batched }) => batched)),
    cpuPerOp: typicalOf(slices.map(({ cpuPerOp }) => cpuPerOp)),
  };
}
