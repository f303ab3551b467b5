import type { Log } from '../../exporters/log-line.js';
import { poolLine } from '../../exporters/log-line-incidents.js';
import { byName } from '../../model/counters.js';
import { POOL_WORK, type PoolWork } from '../../model/record.js';
import type { Snapshot } from '../../model/snapshot.js';
import { LOG_PERIOD_MS, WORSE_BY_FACTOR } from './incidents.js';

const LONG_WAIT_MS = 1000;

/** Logs a long wait for libuv's thread pool, while it lasts: once a period, and again if it gets much longer. */
export class PoolWatch {
  readonly #log: Log;
  #previous: { snapshot: Snapshot; work: Record<PoolWork, number> } | undefined;
  #logged = { at: -Infinity, wait: 0 };

  constructor(log: Log) {
    this.#log = log;
  }

  /** Both count from the start of a thread. */
  check(snapshot: Snapshot, work: Record<PoolWork, number>): void {
    const previous = this.#previous?.snapshot.start === snapshot.start ? this.#previous : undefined;
    this.#previous = { snapshot, work };
    const pool = (previous ? snapshot.since(previous.snapshot) : snapshot).threadPool;
    if (!pool) return;
    const workWait = Math.max(pool.waiting, pool.delay.max);
    const isDns = workWait < LONG_WAIT_MS;
    const wait = isDns ? pool.dnsDelay.max : workWait;
    const now = performance.now();
    const isRepeat = now - this.#logged.at < LOG_PERIOD_MS && wait < this.#logged.wait * WORSE_BY_FACTOR;
    if (wait < LONG_WAIT_MS || isRepeat) return;
    this.#logged = { at: now, wait };
    // The queue is seen only while work waits in it, which may have ended before the last check.
    const recent = byName(POOL_WORK, (kind) => work[kind] - (previous?.work[kind] ?? 0));
    const queued = POOL_WORK.some((kind) => recent[kind] > 0) ? recent : work;
    this.#log(poolLine({ wait, size: pool.size, lane: isDns ? 'dns' : 'work', queued }));
  }
}
