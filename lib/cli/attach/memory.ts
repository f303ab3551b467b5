// Reads another process's memory, for what libuv knows and /proc does not.
import { closeSync, openSync, readSync } from 'node:fs';
import { type Mapping, mappingsOf, procLink } from './proc.js';

export const WORD = 8;
/** The kernel may join the static variables with other memory that follows them. */
const MOST_STATIC_BYTES = 2 * 1024 * 1024;

/** The writable parts of the files that libuv can be in, and the zeroed part that follows each. */
function staticData(pid: number, mappings: Mapping[]): Mapping[] {
  const executable = procLink(pid, 'exe');
  const mayHoldLibuv = ({ path }: Mapping): boolean => path === executable || /\/lib(uv|node)\.so/.test(path);
  return mappings.filter((mapping, index) => {
    const before = mappings[index - 1];
    return (
      mapping.writable && (mayHoldLibuv(mapping) || (before?.end === mapping.start && mayHoldLibuv(before)))
    );
  });
}

export class ProcessMemory {
  readonly #pid: number;
  readonly #fd: number;

  private constructor(pid: number, fd: number) {
    this.#pid = pid;
    this.#fd = fd;
  }

  /** Undefined where the system lets no process read another's memory. */
  static search<Result>(pid: number, search: (memory: ProcessMemory) => Result): Result | undefined {
    let fd: number;
    try {
      fd = openSync(`/proc/${pid}/mem`, 'r');
    } catch {
      return undefined;
    }
    try {
      return search(new ProcessMemory(pid, fd));
    } finally {
      closeSync(fd);
    }
  }

  read(address: number, length: number): Buffer {
    const bytes = Buffer.alloc(length);
    try {
      readSync(this.#fd, bytes, 0, length, address);
    } catch {
      // It was no address, and reads as zeros.
    }
    return bytes;
  }

  wordAt(address: number): number {
    return Number(this.read(address, WORD).readBigUInt64LE());
  }

  intAt(address: number): number {
    return this.read(address, 4).readInt32LE();
  }

  /** Each static variable that points to writable memory. */
  *staticPointers(): Generator<{ address: number; pointer: number }> {
    const mappings = mappingsOf(this.#pid);
    const writable = mappings.filter((mapping) => mapping.writable);
    for (const { start, end } of staticData(this.#pid, mappings)) {
      const data = this.read(start, Math.min(end - start, MOST_STATIC_BYTES));
      for (let offset = 0; offset < data.length; offset += WORD) {
        const pointer = Number(data.readBigUInt64LE(offset));
        if (pointer !== 0 && writable.some((each) => pointer >= each.start && pointer < each.end))
          yield { address: start + offset, pointer };
      }
    }
  }
}
