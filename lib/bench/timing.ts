// The timed measurements. No monitor runs during them.
import { performance } from 'node:perf_hooks';
import { BATCH } from '../model/bench.js';
import { drive } from './drive.js';
import type { Mechanism } from './mechanisms.js';

const MOST_LATENCIES = 20_000;
const CLOCK_READS = 20_000;
/**
 * As shares of the measurement. Each is the start of the measured chain, so that V8 has optimized
 * that very code. Batches come first, and give it the most to learn from.
 */
const WARM_UP = { batched: 1.5, chained: 0.4, latency: 0.2 };

export interface Timing {
  /** The cost of one clock read, which each latency has had taken off. */
  clockCost: number;
  latencies: number[];
  chained: number;
  batched: number;
  cpuPerOp: number;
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
  const warm = performance.now() + time * WARM_UP.latency;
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
  let nextReading = performance.now() + time * (batch === 1 ? WARM_UP.chained : WARM_UP.batched);
  let batches = 0;
  await drive(mechanism, batch, () => {
    const now = performance.now();
    if (now >= nextReading) {
      const { user, system } = process.cpuUsage();
      if (readings.push({ time: now, cpu: (user + system) / 1000, batches }) === 2) return 0;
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

/** Spends `time` on each of three measurements. */
export async function measureTiming(mechanism: Mechanism, time: number): Promise<Timing> {
  const batched = await measureRate(mechanism, BATCH, time);
  const chained = await measureRate(mechanism, 1, time);
  const latencies = await measureLatencies(mechanism, time);
  const clockCost = measureClock();
  return {
    clockCost,
    latencies: Array.from(latencies, (latency) => Math.max(0, latency - clockCost)),
    chained: chained.perSecond,
    batched: batched.perSecond,
    cpuPerOp: chained.cpuPerOp,
  };
}
