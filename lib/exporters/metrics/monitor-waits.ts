import type { EventEmitter } from 'node:events';
import { performance } from 'node:perf_hooks';
import { WaitTable } from '../../model/wait-table.js';
import { kStopping, type Monitor } from '../../monitor/monitor.js';
import { requestContext } from '../../monitor/requests/requests.js';
import { countConnectionWaits, countRequestWaits } from '../../monitor/waits/wait-counts.js';
import type { ThreadMetrics } from './reader.js';
import { queueGauges, waitValues } from './waits.js';

export interface Waits {
  read(): ThreadMetrics;
  stop(): void;
}

/** Counts the waits of this thread's connections, and perhaps of its requests, until it or `loop` is stopped. */
export function watchWaits(loop: Monitor, { ofRequests }: { ofRequests: boolean }): Waits {
  const table = new WaitTable();
  const source = requestContext('budget');
  countConnectionWaits(source, table);
  if (ofRequests) countRequestWaits(source, table);
  function stop(): void {
    (loop as EventEmitter).off(kStopping, stop);
    source.release();
  }
  (loop as EventEmitter).on(kStopping, stop);
  return { read: () => ({ totals: waitValues(table), gauges: queueGauges(table, performance.now()) }), stop };
}
