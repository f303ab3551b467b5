import { closeSync, openSync, statfsSync, writeSync } from 'node:fs';
import { RING_ROWS, type RunSettings } from '../../model/recording.js';
import { binding } from '../../monitor/addon.js';
import type { Storage } from '../../monitor/probe.js';

// A container's shared memory is small, and the program may need it too.
const BYTES_LEFT_FREE = 32 * 1024 * 1024;

/** Writing through a mapping can wait for a disk, so memory is preferred while it has room. */
export function storageFolder({ directory, memoryDirectory }: RunSettings): string {
  if (memoryDirectory === null) return directory;
  try {
    const { bavail, bsize } = statfsSync(memoryDirectory);
    return bavail * bsize > BYTES_LEFT_FREE ? memoryDirectory : directory;
  } catch {
    return directory;
  }
}

export function mapStorage(path: string, withRing: boolean): Storage {
  const { layout, mapFile } = binding();
  const bytes =
    (layout.length + (withRing ? RING_ROWS * layout.rowLength : 0)) * Float64Array.BYTES_PER_ELEMENT;
  const fd = openSync(path, 'wx+');
  try {
    // Real zeros, not a hole: on a full disk, writing to a hole through a mapping is fatal.
    const written = writeSync(fd, new Uint8Array(bytes));
    const mapped = written === bytes && mapFile(fd, bytes, true);
    if (!mapped) throw new Error(`cannot map ${path}`);
    const memory = new Float64Array(mapped);
    return {
      cells: memory.subarray(0, layout.length),
      ring: withRing ? memory.subarray(layout.length) : null,
    };
  } finally {
    closeSync(fd);
  }
}
