// /proc says that a process handles a signal, but not who does: Node, or a listener of the program's.
// libuv keeps those in a tree, whose root is one of its static variables. The offsets are uv.h's for
// 64 bits, and frozen for libuv 1.x.
import { closeSync, openSync, readSync } from 'node:fs';
import { type Mapping, mappingsOf, procLink } from './proc.js';

const WORD = 8;
const UV_SIGNAL = 16;
const LOOP = { handleQueue: 16 };
const HANDLE = { loop: 8, type: 16, handleQueue: 32, signum: 104, left: 112, right: 120 };
const DEEPEST_TREE = 64;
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

function search(pid: number, fd: number, signal: number): boolean | undefined {
  const read = (address: number, length: number): Buffer => {
    const bytes = Buffer.alloc(length);
    try {
      readSync(fd, bytes, 0, length, address);
    } catch {
      // It was no address, and reads as zeros.
    }
    return bytes;
  };
  const wordAt = (address: number): number => Number(read(address, WORD).readBigUInt64LE());
  const intAt = (address: number): number => read(address, 4).readInt32LE();

  function treeHasSignal(root: number): boolean {
    for (
      let node = root, depth = 0;
      depth < DEEPEST_TREE && intAt(node + HANDLE.type) === UV_SIGNAL;
      depth++
    ) {
      const signum = intAt(node + HANDLE.signum);
      if (signum === signal) return true;
      node = wordAt(node + (signal < signum ? HANDLE.left : HANDLE.right));
    }
    return false;
  }

  const mappings = mappingsOf(pid);
  const writable = mappings.filter((mapping) => mapping.writable);
  let foundLoop = false;
  for (const { start, end } of staticData(pid, mappings)) {
    const data = read(start, Math.min(end - start, MOST_STATIC_BYTES));
    for (let offset = 0; offset < data.length; offset += WORD) {
      const pointer = Number(data.readBigUInt64LE(offset));
      if (pointer === 0 || !writable.some((each) => pointer >= each.start && pointer < each.end)) continue;
      if (treeHasSignal(pointer)) return true;
      foundLoop ||= wordAt(pointer - HANDLE.handleQueue + HANDLE.loop) === start + offset - LOOP.handleQueue;
    }
  }
  // The default loop is static too. To find it proves that this was libuv's memory, laid out as expected.
  return foundLoop ? false : undefined;
}

/** Undefined if that cannot be told, as where the system lets no process read another's memory. */
export function hasSignalListener(pid: number, signal: number): boolean | undefined {
  let fd: number;
  try {
    fd = openSync(`/proc/${pid}/mem`, 'r');
  } catch {
    return undefined;
  }
  try {
    return search(pid, fd, signal);
  } finally {
    closeSync(fd);
  }
}
