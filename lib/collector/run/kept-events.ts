import type { PhaseEvent, TimerEvent } from '../../model/events.js';
import { LIMITS } from '../../model/run.js';
import type { MemoryReader } from './memory-reader.js';
import { type EventRun, SURROUNDING_EVENTS } from './protocol.js';

/** What the threads of a run have left of `LIMITS.eventsPerRun`. */
export interface EventBudget {
  left: number;
}

/** The events of one thread that escape folding: its first, its last, and those around stalls. */
export class KeptEvents {
  readonly #budget: EventBudget;
  readonly #runs: EventRun[] = [];
  readonly #aroundStalls = new Map<number, EventRun[]>();
  #left: number = LIMITS.eventsPerThread;
  #next = 0;

  constructor(budget: EventBudget) {
    this.#budget = budget;
  }

  /** Once past the limit, the ring is left alone. */
  takeNew(reader: MemoryReader): void {
    const most = Math.min(this.#left, this.#budget.left);
    if (most === 0 || reader.memory.rowsWritten <= this.#next) return;
    const run = reader.events(this.#next, most);
    this.#runs.push(run);
    this.#next = run.first + run.events.length;
    this.#left -= run.events.length;
    this.#budget.left -= run.events.length;
  }

  takeLast(reader: MemoryReader, inProgress: PhaseEvent): void {
    const { rowsWritten } = reader.memory;
    this.#runs.push(reader.events(rowsWritten - SURROUNDING_EVENTS, SURROUNDING_EVENTS), {
      first: Infinity,
      events: [inProgress],
    });
  }

  expectStall(start: number): void {
    this.#aroundStalls.set(start, []);
  }

  addAround(stallStart: number, run: EventRun): void {
    this.#aroundStalls.get(stallStart)?.push(run);
  }

  forgetStall(start: number): void {
    this.#aroundStalls.delete(start);
  }

  inOrder(): (PhaseEvent | TimerEvent)[] {
    const runs = [...this.#runs, ...[...this.#aroundStalls.values()].flat()].sort(
      (a, b) => a.first - b.first,
    );
    let next = 0;
    return runs.flatMap(({ first, events }) => {
      const fresh = events.slice(Math.max(0, next - first));
      next = Math.max(next, first + events.length);
      return fresh;
    });
  }
}
