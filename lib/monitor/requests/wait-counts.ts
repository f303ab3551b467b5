// Fills the histograms of how long requests and connections waited.
import { routeOf } from '../../model/names.js';
import { OTHER_ROUTES, type WaitTable } from '../../model/wait-table.js';
import type { RequestStore } from './open-requests.js';
import { LONG_GAP_MS } from './polls.js';
import type { RequestSource } from './requests.js';

const PERIOD_MS = 1000;
/** Naming a route takes microseconds. Past `inFull` requests in two periods, about `sampled` of them are named. */
const NAMED = { inFull: 1000, sampled: 200 };
// Taken now, before the program's tests can replace it.
const { random } = Math;

/** Every wait is counted, but under load one request's route stands for those after it. */
class RouteCounter {
  readonly #table: WaitTable;
  #row = 0;
  #toSkip = 0;
  #periodEnd = 0;
  #inPeriod = 0;
  #inPeriodBefore = 0;

  constructor(table: WaitTable) {
    this.#table = table;
  }

  add(store: RequestStore): void {
    this.#inPeriod++;
    if (--this.#toSkip < 0 || store.readAt >= this.#periodEnd) this.#name(store);
    this.#table.addRequest(this.#row, store.queued);
  }

  #name(store: RequestStore): void {
    if (store.readAt >= this.#periodEnd) {
      this.#inPeriodBefore = store.readAt - this.#periodEnd < PERIOD_MS ? this.#inPeriod : 0;
      this.#inPeriod = 0;
      this.#periodEnd = store.readAt + PERIOD_MS;
    }
    const lately = this.#inPeriod + this.#inPeriodBefore;
    // Uneven, so as to keep step with no pattern of a load.
    this.#toSkip = lately <= NAMED.inFull ? 0 : Math.floor((2 * random() * lately) / NAMED.sampled);
    this.#row = this.#table.rowOf(routeOf(store.describe()) ?? OTHER_ROUTES);
  }
}

export function countRequestWaits(source: RequestSource, table: WaitTable): void {
  // Apart, so that the few that waited keep their own names among the many that did not.
  const [prompt, late] = [new RouteCounter(table), new RouteCounter(table)];
  source.onAnswer = (store) => {
    if (store.queued < LONG_GAP_MS) prompt.add(store);
    else if (store.queued >= LONG_GAP_MS) late.add(store);
  };
}

export function countConnectionWaits(source: RequestSource, table: WaitTable): void {
  source.onAccept = ({ at, wait, queueLength, queueLimit }) => {
    table.addConnection(wait);
    if (queueLimit > 0) table.noteQueue(at, queueLength, queueLimit);
  };
}
