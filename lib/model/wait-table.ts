// Histograms of the waits of requests and connections, in a block of memory. Under `register` that is
// part of the thread's file, so the loop only adds to numbers, and the collector reads them when it likes.
import { sum } from './numbers.js';

/** Upper bounds in milliseconds. They are few, because each route has a series for each. */
export const WAIT_BUCKETS: readonly number[] = [5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000];
export const MOST_ROUTES = 50;
export const LONGEST_ROUTE_CHARS = 200;
export const OTHER_ROUTES = 'other';

/** The longest queue is remembered for one to two of these. */
const PERIOD_MS = 30_000;

// A histogram is a count for each bucket, one for the rest, and the sum. A route's name follows its histogram.
const SUM = WAIT_BUCKETS.length + 1;
const HISTOGRAM = SUM + 1;
const ROW = HISTOGRAM + LONGEST_ROUTE_CHARS / 4;
const [ROUTE_COUNT, PERIOD, LONGEST, LONGEST_BEFORE, LIMIT, ACCEPTS] = [0, 1, 2, 3, 4, 5];
const ROWS = ACCEPTS + HISTOGRAM;
/** native/layout.h has room for this. */
const LENGTH = ROWS + (MOST_ROUTES + 1) * ROW;

export class WaitTable {
  readonly #cells: Float64Array;
  readonly #routeCount: Int32Array;
  /** The writer's. */
  readonly #rows = new Map<string, number>();

  constructor(cells: Float64Array = new Float64Array(LENGTH)) {
    this.#cells = cells;
    this.#routeCount = new Int32Array(cells.buffer, cells.byteOffset + ROUTE_COUNT * 8, 1);
  }

  /** For `addRequest`. */
  rowOf(route: string): number {
    const name = route.slice(0, LONGEST_ROUTE_CHARS);
    const known = this.#rows.get(name);
    if (known !== undefined) return known;
    if (this.#rows.size >= MOST_ROUTES && name !== OTHER_ROUTES) return this.rowOf(OTHER_ROUTES);
    const row = ROWS + this.#rows.size * ROW;
    this.#rows.set(name, row);
    this.#nameAt(row).write(name, 'utf16le');
    // A reader that sees the count then sees the name too.
    Atomics.store(this.#routeCount, 0, this.#rows.size);
    return row;
  }

  addRequest(row: number, wait: number, count = 1): void {
    let bucket = 0;
    while (bucket < WAIT_BUCKETS.length && wait > WAIT_BUCKETS[bucket]) bucket++;
    this.#cells[row + bucket] += count;
    this.#cells[row + SUM] += wait * count;
  }

  addConnection(wait: number): void {
    this.addRequest(ACCEPTS, wait);
  }

  noteQueue(now: number, length: number, limit: number): void {
    const cells = this.#cells;
    const period = Math.floor(now / PERIOD_MS);
    if (period !== cells[PERIOD]) {
      cells[LONGEST_BEFORE] = period === cells[PERIOD] + 1 ? cells[LONGEST] : 0;
      cells[LONGEST] = 0;
      cells[PERIOD] = period;
    }
    cells[LONGEST] = Math.max(cells[LONGEST], length);
    cells[LIMIT] = limit;
  }

  /** Each route with its histogram. */
  routes(): [route: string, histogram: number[]][] {
    const length = Math.min(Atomics.load(this.#routeCount, 0), MOST_ROUTES + 1);
    return Array.from({ length }, (_, index) => {
      const row = ROWS + index * ROW;
      return [this.#nameAt(row).toString('utf16le').split('\0')[0], this.#histogramAt(row)];
    });
  }

  /** A route keeps its place in the list. */
  requests(): { route: string; count: number }[] {
    return this.routes().map(([route, histogram]) => ({
      route,
      count: sum(histogram.slice(0, SUM), (each) => each),
    }));
  }

  /** Undefined until there has been one. */
  connections(): number[] | undefined {
    const histogram = this.#histogramAt(ACCEPTS);
    return histogram.some((value) => value > 0) ? histogram : undefined;
  }

  /** The longest of late. Undefined until a queue has been seen. */
  queue(now: number): { length: number; limit: number } | undefined {
    const cells = this.#cells;
    const age = Math.floor(now / PERIOD_MS) - cells[PERIOD];
    const length = Math.max(age <= 1 ? cells[LONGEST] : 0, age <= 0 ? cells[LONGEST_BEFORE] : 0);
    return cells[LIMIT] > 0 ? { length, limit: cells[LIMIT] } : undefined;
  }

  #histogramAt(row: number): number[] {
    return Array.from(this.#cells.subarray(row, row + HISTOGRAM));
  }

  #nameAt(row: number): Buffer {
    const { buffer, byteOffset } = this.#cells;
    return Buffer.from(buffer, byteOffset + (row + HISTOGRAM) * 8, 2 * LONGEST_ROUTE_CHARS);
  }
}
