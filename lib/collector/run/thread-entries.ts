import { hrtime } from '../../model/clock.js';
import type { LiveRecord, ThreadEntry } from '../../model/recording.js';
import { LIMITS } from '../../model/run.js';
import type { ThreadConsumer } from '../collector.js';
import type { ThreadReader } from '../thread-reader.js';
import { withOriginals } from './originals.js';

const LAST_EVENTS = 32;

/** What the threads of a run have left of `LIMITS.eventsPerRun`. */
export interface EventBudget {
  left: number;
}

/** Turns a thread's file into the entries of a run, which need no other file. */
export class ThreadEntries implements ThreadConsumer {
  readonly #reader: ThreadReader;
  readonly #budget: EventBudget;
  readonly #add: (entry: ThreadEntry) => void;
  #eventsLeft: number = LIMITS.eventsPerThread;
  #nextEvent = 0;

  constructor(reader: ThreadReader, budget: EventBudget, add: (entry: ThreadEntry) => void) {
    this.#reader = reader;
    this.#budget = budget;
    this.#add = add;
    const { rows, headCells, ...start } = reader.start;
    add({ ...start, start: reader.memory.startedAt });
  }

  add(record: LiveRecord): void {
    if (record.type === 'pool') return;
    if (record.type === 'stall' && record.rows) {
      const { memory } = this.#reader;
      const rows = Float64Array.from(record.rows.cells);
      const events = Array.from({ length: memory.rowsIn(rows) }, (_, row) => memory.event(rows, row));
      this.#add({ type: 'events', stall: record.start, first: record.rows.first, events });
      record.rows = undefined;
    }
    this.#add('samples' in record ? withOriginals(record, this.#reader.samples) : record);
  }

  poll(): void {
    this.#takeEvents();
    if (!this.#reader.end && !this.#reader.isTornDown) this.#add(this.#reader.counters());
  }

  end(): void {
    const reader = this.#reader;
    this.#takeEvents();
    if (reader.start.rows > 0)
      this.#add({ type: 'events', ...reader.events(reader.memory.rowsWritten - LAST_EVENTS, LAST_EVENTS) });
    this.#add(reader.counters());
    this.#add({ type: 'gone', time: hrtime() - reader.start.origin });
  }

  /** Once past the limit, the ring is left alone. */
  #takeEvents(): void {
    if (this.#reader.start.rows === 0) return;
    const run = this.#reader.events(this.#nextEvent, Math.min(this.#eventsLeft, this.#budget.left));
    const { length } = run.events;
    if (length === 0) return;
    this.#nextEvent = run.first + length;
    this.#eventsLeft -= length;
    this.#budget.left -= length;
    this.#add({ type: 'events', ...run });
  }
}
