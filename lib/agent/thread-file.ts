// Makes a thread's file in a recording. native/recording/thread_file.h describes what it holds.
import { existsSync, mkdirSync, statfsSync, writeFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import process from 'node:process';
import { reasonOf } from '../model/errors.js';
import { MISSING_SUFFIX, REASON_SUFFIX, THREAD_SUFFIX, type ThreadStart } from '../model/recording.js';
import { binding } from '../monitor/addon.js';
import type { Handle } from '../monitor/binding.js';
import type { Storage } from '../monitor/probe.js';
import { isTerminated, quietly } from './start.js';

// A container's shared memory is small, and the program may need it too.
const BYTES_LEFT_FREE = 8 * 1024 * 1024;
/** Room for the first records, which a disk that fills up later cannot take away. */
const SPARE_BYTES = 128 * 1024;
/** native/platform/shared_file.h leaves a folder with such a file alone. */
const DRAFT_SUFFIX = '.draft';
const CELL = Float64Array.BYTES_PER_ELEMENT;

/** Readies a folder for use, or throws. */
export type Prepare = (folder: string) => void;

export interface ThreadFile extends Storage {
  handle: Handle<'thread'>;
  /** Where it is, once it has been published. */
  path: string;
  /** Shows it to collectors. */
  publish(start: Omit<ThreadStart, 'rows' | 'headCells'>): void;
  close(): void;
  /** Closes and removes it. */
  discard(): void;
}

function createIn(folder: string, rows: number): ThreadFile {
  const addon = binding();
  const { layout } = addon;
  // Names sort by age. Containers that share a folder can have the same process ids.
  const stem = `${folder}${sep}${String(process.hrtime.bigint()).padStart(20, '0')}-${process.pid}`;
  const [draft, path] = [stem + DRAFT_SUFFIX, stem + THREAD_SUFFIX];
  const bytes = (layout.fileRing + rows * layout.rowLength) * CELL + SPARE_BYTES;
  let handle: Handle<'thread'> | undefined;
  const discard = (): void => {
    if (handle) addon.close(handle);
    for (const name of [draft, path]) addon.remove(name);
  };
  try {
    // Real zeros, not a hole: on a full disk, writing to a hole through a mapping is fatal.
    writeFileSync(draft, new Uint8Array(bytes), { flag: 'wx', mode: 0o600 });
    handle = addon.openThreadFile(draft, rows);
    if (!handle || !addon.claim(handle)) throw new Error(`cannot map and lock ${draft}`);
  } catch (error) {
    discard();
    throw error;
  }
  const opened = handle;
  const memory = new Float64Array(addon.memoryOf(opened));
  return {
    handle: opened,
    path,
    cells: memory.subarray(layout.fileCounters, layout.fileCounters + layout.length),
    ring: rows > 0 ? memory.subarray(layout.fileRing) : null,
    publish(start) {
      const text = JSON.stringify({ ...start, rows, headCells: layout.fileRing });
      Buffer.from(memory.buffer, 0, layout.fileCounters * CELL).write(text);
      if (!addon.rename(opened, path)) throw new Error(`cannot rename ${draft}`);
    },
    close: () => addon.close(opened),
    discard,
  };
}

/** In the first of the folders that has room. `rows` is the size of the ring of events. */
export function createThreadFile(folders: readonly string[], rows: number, prepare: Prepare): ThreadFile {
  let failure: unknown;
  for (const folder of folders) {
    try {
      prepare(folder);
      const { bavail, bsize } = statfsSync(folder);
      if (bavail * bsize < BYTES_LEFT_FREE) throw new Error(`${folder} is nearly full`);
      return createIn(folder, rows);
    } catch (error) {
      failure ??= error;
    }
  }
  throw failure;
}

/**
 * Tells collectors that a thread is not measured. The mark is a folder, which takes neither a
 * descriptor nor room for data. The reason is beside it, if it can be.
 */
export function markMissing(folders: readonly string[], error: unknown, prepare: Prepare): void {
  if (isTerminated()) return;
  for (const folder of folders) {
    const mark = join(folder, process.pid + MISSING_SUFFIX);
    try {
      prepare(folder);
      quietly(() => writeFileSync(mark + REASON_SUFFIX, reasonOf(error)));
      if (!existsSync(mark)) mkdirSync(mark);
      return;
    } catch {
      // The next may do. The folders are gone when a process outlives a run.
    }
  }
}
