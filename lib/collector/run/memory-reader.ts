import { closeSync, fstatSync, openSync } from 'node:fs';
import { type CountersEntry, type EventRun, RING_ROWS } from '../../model/recording.js';
import { binding } from '../../monitor/addon.js';
import { SharedMemory } from '../../monitor/shared-memory.js';

/** To read a mapping past the end of its file is fatal, so no descriptor is kept that could shorten it. */
function mapCells(file: string, cells: number): Float64Array {
  const bytes = cells * Float64Array.BYTES_PER_ELEMENT;
  const fd = openSync(file, 'r');
  try {
    const mapped = fstatSync(fd).size >= bytes && binding().mapFile(fd, bytes, false);
    if (!mapped) throw new Error(`cannot map ${file}`);
    return new Float64Array(mapped);
  } finally {
    closeSync(fd);
  }
}

/** Reads a thread's mapped file while the thread writes to it. */
export class MemoryReader {
  readonly memory: SharedMemory;
  readonly #ring: Float64Array;

  constructor(file: string, withRing: boolean) {
    const { layout } = binding();
    const cells = mapCells(file, layout.length + (withRing ? RING_ROWS * layout.rowLength : 0));
    this.memory = new SharedMemory(layout, cells.subarray(0, layout.length));
    this.#ring = cells.subarray(layout.length);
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
}
