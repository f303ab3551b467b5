import fs, { type BigIntStats, constants } from 'node:fs';
import process from 'node:process';
import { closeSync, openSync, readSync, statSync } from '../built-ins.js';
import { LINE_BREAK, type MapFailure } from '../model/frame.js';
import { io, runNow, type Work } from './work.js';

const MAX_SOURCE_BYTES = 32 * 1024 * 1024;

// Should a file be replaced by a FIFO after its size was taken, opening it still returns.
const READ_FLAGS = constants.O_RDONLY | (constants.O_NONBLOCK ?? 0);

// A plain stat leaves its result in an array that `realpathSync` reads later. A FIFO there makes
// the host's next `require` stop following symbolic links. BigInt results have their own array.
const STAT_OPTIONS = { bigint: true } as const;

/**
 * A large Buffer makes V8 want a collection. If its compiler thread is the one to ask, while
 * process.exit() waits for that thread, Node deadlocks. V8 does not count shared memory, and so does
 * not hurry to free it either, which at exit no longer matters.
 */
export function allocate(bytes: number): Buffer {
  return Reflect.get(process, '_exiting')
    ? Buffer.from(new SharedArrayBuffer(bytes))
    : Buffer.allocUnsafeSlow(bytes);
}

/**
 * `version` differs once the file has been written again. Throws for anything but a regular file: a
 * pipe or a device could block the reader.
 */
export function* statFile(path: string): Work<{ size: number; version: string }> {
  const stats = yield* io<BigIntStats>({
    now: () => statSync(path, STAT_OPTIONS),
    later: () => fs.promises.stat(path, STAT_OPTIONS),
  });
  if (!stats.isFile()) throw new Error(`${path} is not a regular file`);
  return { size: Number(stats.size), version: [path, stats.ino, stats.size, stats.ctimeNs].join() };
}

export function* readRange(path: string, start: number, end: number): Work<Buffer> {
  const bytes = allocate(end - start);
  const length = yield* io({
    now() {
      const fd = openSync(path, READ_FLAGS);
      try {
        return readSync(fd, bytes, 0, bytes.length, start);
      } finally {
        closeSync(fd);
      }
    },
    async later() {
      const file = await fs.promises.open(path, READ_FLAGS);
      try {
        return (await file.read(bytes, 0, bytes.length, start)).bytesRead;
      } finally {
        await file.close();
      }
    },
  });
  return bytes.subarray(0, length);
}

export class TooLarge extends Error {}

export function* readWhole(path: string, maxBytes: number): Work<Buffer> {
  const { size } = yield* statFile(path);
  if (size > maxBytes) throw new TooLarge(`${path} is larger than ${maxBytes} bytes`);
  return yield* readRange(path, 0, size);
}

/** Throws for anything but a regular file of at most 32 MB. */
export function readSource(path: string): string {
  return new TextDecoder().decode(runNow(readWhole(path, MAX_SOURCE_BYTES)));
}

export function splitLines(text: string): string[] {
  return text.split(LINE_BREAK);
}

/** Whether a failure says more about the moment than about the file: no descriptor or memory to spare. */
export function mayPass(error: unknown): boolean {
  const { name, code = '', syscall } = error as NodeJS.ErrnoException;
  if (syscall) return !['ENOENT', 'ENOTDIR', 'ENAMETOOLONG', 'ELOOP', 'EACCES'].includes(code);
  return name === 'RangeError' || code === 'ERR_MEMORY_ALLOCATION_FAILED';
}

export function mapFailureOf(error: unknown): MapFailure {
  if (error instanceof TooLarge) return 'too large';
  if (error instanceof SyntaxError) return 'broken';
  return (error as NodeJS.ErrnoException).code === 'ENOENT' ? 'missing' : 'unreadable';
}
