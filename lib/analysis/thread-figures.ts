// What a summary shows of a thread's snapshot.
import { byName, GC_KINDS, POOL_LANES } from '../model/counters.js';
import type { Distribution } from '../model/distribution.js';
import type { Snapshot } from '../model/snapshot.js';
import { BAND_EDGES, type PoolSummary, type Spread, type ThreadSummary } from '../model/summary.js';
import { finalPoolOf, gcTimeOf } from './figures.js';

function spreadOf(distribution: Distribution): Spread {
  const { count, min, max } = distribution;
  const [p50, p90, p99] = [50, 90, 99].map((p) => distribution.percentile(p));
  const upTo = [0, ...BAND_EDGES.map((edge) => distribution.countUpTo(edge)), count];
  const bands = upTo.slice(1).map((total, band) => count && (total - upTo[band]) / count);
  return { p50, p90, p99, max, min, count, bands };
}

export function threadFiguresOf(
  snapshot: Snapshot,
  { work, waitAtExit }: Pick<PoolSummary, 'work' | 'waitAtExit'>,
): Pick<ThreadSummary, 'snapshot' | 'delay' | 'timerLateness' | 'threadPool' | 'gcTime' | 'gcPauses'> {
  const { delay, timerLateness, gc } = snapshot;
  const pool = finalPoolOf(snapshot);
  return {
    delay: spreadOf(delay),
    timerLateness: timerLateness && spreadOf(timerLateness),
    threadPool: pool && {
      size: pool.size,
      ...byName(POOL_LANES, (lane) => spreadOf(pool[lane])),
      work,
      waitAtExit,
    },
    gcTime: gcTimeOf(snapshot),
    gcPauses:
      gc &&
      GC_KINDS.filter((kind) => gc[kind].count > 0).map((kind) => {
        const { count, sum, max } = gc[kind];
        return { kind, count, time: sum, longest: max };
      }),
    snapshot,
  };
}
