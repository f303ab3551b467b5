// /proc says that a process handles a signal, but not who does: Node, or a listener of the program's.
// libuv keeps those in a tree, whose root is one of its static variables. The offsets are uv.h's for
// 64 bits, and frozen for libuv 1.x.
import { ProcessMemory } from './memory.js';

const UV_SIGNAL = 16;
const LOOP = { handleQueue: 16 };
const HANDLE = { loop: 8, type: 16, handleQueue: 32, signum: 104, left: 112, right: 120 };
const DEEPEST_TREE = 64;

function treeHasSignal(memory: ProcessMemory, root: number, signal: number): boolean {
  for (
    let node = root, depth = 0;
    depth < DEEPEST_TREE && memory.intAt(node + HANDLE.type) === UV_SIGNAL;
    depth++
  ) {
    const signum = memory.intAt(node + HANDLE.signum);
    if (signum === signal) return true;
    node = memory.wordAt(node + (signal < signum ? HANDLE.left : HANDLE.right));
  }
  return false;
}

/** Undefined if that cannot be told. */
export function hasSignalListener(pid: number, signal: number): boolean | undefined {
  return ProcessMemory.search(pid, (memory) => {
    let foundLoop = false;
    for (const { address, pointer } of memory.staticPointers()) {
      if (treeHasSignal(memory, pointer, signal)) return true;
      foundLoop ||= memory.wordAt(pointer - HANDLE.handleQueue + HANDLE.loop) === address - LOOP.handleQueue;
    }
    // The default loop is static too. To find it proves that this was libuv's memory, laid out as expected.
    return foundLoop ? false : undefined;
  });
}
