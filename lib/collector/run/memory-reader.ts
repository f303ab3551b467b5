import { closeSync, fstatSync, openSync } from 'node:fs';
import { type CountersEntry, type EventRun, RING_ROWS } from '../../model/recording.js';
import { binding } from '../../monitor/addon.js';
import { SharedMemory } from '../../monitor/shared-memory.js';

/** Reads a thread's mapped file while the thread writes to it. */
export class MemoryReader {
  readonly memory: SharedMemory;
  readonly #ring: Float64Array;
  readonly #fd: number;
  readonly #bytes: number;

  constructor(file: string, withRing: boolean) {
    const { layout, mapFile } = binding();
    const cells = layout.length + (withRing ? RING_ROWS * layout.rowLength : 0);
    this.#bytes = cells * Float64Array.BYTES_PER_ELEMENT;
    this.#fd = openSync(file, 'r');
    const mapped = mapFile(this.#fd, this.#bytes, false);
    if (!mapped) {
      this.close();
      throw new Error(`cannot map ${file}`);
    }
    this.memory = new SharedMemory(layout, new Float64Array(mapped, 0, layout.length));
    this.#ring = new Float64Array(mapped).subarray(layout.length);
  }

  /** Ask before reading: to read a mapping past the end of its file is fatal. */
  get isWhole(): boolean {
    return fstatSync(this.#fd).size >= this.#bytes;
  }

  counters(now: () => number): CountersEntry {
    const counters = this.memory.copyCounters(now);
    const { phase, iteration, phaseStart, stretchStart = null, poolWork } = this.memory;
    return { type: 'counters', counters, phase, iteration, phaseStart, stretchStart, poolWork };
  }

  /** At most `most` events from serial number `from` on. Some may be gone. */
  events(from: number, most: number): EventRun {
    const { memory } = this;
    // The oldest row may be half overwritten already.
    const oldest = (): number => memory.rowsWritten - RING_ROWS + 1;
    const first = Math.max(0, from, oldest());
    const length = Math.min(most, memory.rowsWritten - first);
    const events = Array.from({ length }, (_, index) => memory.event(this.#ring, first + index));
    const overwritten = Math.max(0, oldest() - first);
    return { first: first + overwritten, events: events.slice(overwritten) };
  }

  eventsIn(cells: number[]): EventRun['events'] {
    const rows = Float64Array.from(cells);
    return Array.from({ length: this.memory.rowsIn(rows) }, (_, row) => this.memory.event(rows, row));
  }

  close(): void {
    closeSync(this.#fd);
  }
}
