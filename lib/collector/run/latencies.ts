// Divides the latency of each route's requests.
import { routeOf } from '../../model/names.js';
import type { RequestsRecord } from '../../model/recording.js';
import { LIMITS } from '../../model/run.js';
import type { RouteTime, StallRecord } from '../../model/summary.js';
import { latencyOf, type RouteLatency } from '../../model/wait.js';

const MOST_ROUTES = 1000;

export class Latencies {
  readonly #records = new Map<string, RequestsRecord>();
  readonly #timeInOwnBlocks = new Map<string, number>();

  add(record: RequestsRecord): void {
    this.#records.set(record.route, record);
  }

  addStall({ blocks }: StallRecord): void {
    const times = this.#timeInOwnBlocks;
    for (const { context, duration } of blocks) {
      const route = routeOf(context);
      if (route !== null && (times.has(route) || times.size < MOST_ROUTES))
        times.set(route, duration + (times.get(route) ?? 0));
    }
  }

  requestsOf(route: string): number | undefined {
    return this.#records.get(route)?.count;
  }

  /** Most time in all first. `busy` is what each route's own code used. */
  result(busy: readonly RouteTime[]): RouteLatency[] {
    const rows = Array.from(this.#records.values()).flatMap(({ route, count, times }) => {
      if (!times?.timed) return [];
      const [latency, queued, stalled] = [times.latency, times.queued, times.stalled].map(
        (sum) => sum / times.timed,
      );
      const ownTime = busy.find((row) => row.route === route)?.time ?? 0;
      // The samples and the clocks are read apart, so each part is kept within what the others leave.
      const handled = Math.max(0, latency - queued);
      const own = Math.min(handled, ownTime / count);
      const inOthers = stalled - (this.#timeInOwnBlocks.get(route) ?? 0) / count;
      const blocked = Math.max(0, Math.min(handled - own, inOthers));
      return { route, requests: count, own, queued, blocked, rest: handled - own - blocked };
    });
    const total = (row: RouteLatency): number => latencyOf(row) * row.requests;
    return rows.sort((a, b) => total(b) - total(a)).slice(0, LIMITS.rowsOfBusyTime);
  }
}
