import { closeSync, openSync, readSync } from 'node:fs';
import { binding } from '../../monitor/addon.js';
import { SharedMemory } from '../../monitor/shared-memory.js';
import { type EventRun, RING_ROWS, ringLength } from './protocol.js';
import { eventsInRing } from './ring.js';

let ringCopy: Float64Array | undefined;

/** Copies a thread's mapped file while the thread writes to it. */
export class MemoryReader {
  readonly memory = new SharedMemory(binding().layout);
  readonly #fd: number;

  constructor(file: string) {
    this.#fd = openSync(file, 'r');
  }

  refresh(): void {
    this.#read(this.memory.cells, 0);
  }

  /** At most `most` events from serial number `from` on, up to the last refresh. Some may be gone. */
  events(from: number, most: number): EventRun {
    const { layout } = binding();
    const end = this.memory.rowsWritten;
    const first = Math.max(0, from, end - RING_ROWS);
    const last = Math.min(end, first + most);
    ringCopy ??= new Float64Array(ringLength(layout));
    for (let serial = first; serial < last; ) {
      const row = serial % RING_ROWS;
      const rows = Math.min(last - serial, RING_ROWS - row);
      const cell = row * layout.rowLength;
      this.#read(ringCopy.subarray(cell, cell + rows * layout.rowLength), layout.length + cell);
      serial += rows;
    }
    // Only the count as it is after the copy says which rows were overwritten meanwhile.
    const after = new SharedMemory(layout, new Float64Array(layout.rowsWritten + 1));
    this.#read(after.cells, 0);
    return eventsInRing(after, ringCopy, first, last);
  }

  close(): void {
    closeSync(this.#fd);
  }

  #read(target: Float64Array, cell: number): void {
    readSync(this.#fd, target, 0, target.byteLength, cell * Float64Array.BYTES_PER_ELEMENT);
  }
}
