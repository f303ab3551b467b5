import type { Log } from '../../exporters/log-line.js';
import { poolLine } from '../../exporters/log-line-incidents.js';
import { byName } from '../../model/counters.js';
import { POOL_WORK } from '../../model/record.js';
import type { PoolRecord } from '../../model/recording.js';
import { LOG_PERIOD_MS, WORSE_BY_FACTOR } from './incidents.js';

const LONG_WAIT_MS = 1000;

/** Logs a long wait for libuv's thread pool, while it lasts: once a period, and again if it gets much longer. */
export class PoolLog {
  readonly #pid: number;
  readonly #log: Log;
  #logged = { at: -Infinity, wait: 0 };

  constructor(pid: number, log: Log) {
    this.#pid = pid;
    this.#log = log;
  }

  get isInPeriod(): boolean {
    return performance.now() - this.#logged.at < LOG_PERIOD_MS;
  }

  add(record: PoolRecord, size: number): void {
    const lane = record.wait < LONG_WAIT_MS ? 'dns' : 'work';
    const wait = lane === 'dns' ? record.dnsWait : record.wait;
    if (this.isInPeriod && wait < this.#logged.wait * WORSE_BY_FACTOR) return;
    this.#logged = { at: performance.now(), wait };
    const queued = byName(POOL_WORK, (_, index) => record.work[index]);
    this.#log(poolLine({ wait, size, lane, queued }, this.#pid));
  }
}
