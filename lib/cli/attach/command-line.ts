// `process.title` overwrites the command line that /proc shows. Before that, libuv's `uv_setup_args` has
// copied it: a static variable points to a table of pointers, which a null and then the texts follow.
import { basename } from 'node:path';
import { ProcessMemory, WORD } from './memory.js';
import { procText } from './proc.js';

/** The kernel's `arg_start`, among the fields of /proc/PID/stat after the name. `arg_end` is next. */
const ARG_START_FIELD = 45;

export interface CommandLine {
  args: string[];
  /** A title has replaced it, and the copy cannot be read. `args` then has that title. */
  isHidden: boolean;
}

/** `length` is that of all the texts with their terminators. */
function copyAt(memory: ProcessMemory, table: number, length: number): string[] | undefined {
  const first = memory.wordAt(table);
  const count = (first - table) / WORD - 1;
  if (!Number.isInteger(count) || count < 1 || count > length || memory.wordAt(first - WORD) !== 0)
    return undefined;
  const bytes = memory.read(first, length);
  const args: string[] = [];
  let offset = 0;
  while (args.length < count) {
    const end = bytes.indexOf(0, offset);
    if (end < 0 || memory.wordAt(table + args.length * WORD) !== first + offset) return undefined;
    args.push(bytes.toString('utf8', offset, end));
    offset = end + 1;
  }
  return offset === length ? args : undefined;
}

function originalOf(pid: number): string[] | undefined {
  const stat = procText(pid, 'stat');
  const [start, end] = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(ARG_START_FIELD)
    .map(Number);
  return ProcessMemory.search(pid, (memory) => {
    for (const { pointer } of memory.staticPointers()) {
      const args = copyAt(memory, pointer, end - start);
      if (args) return args;
    }
    return undefined;
  });
}

/** The one that the process was started with. */
export function commandLineOf(pid: number): CommandLine {
  const text = procText(pid, 'cmdline');
  const args = text.replace(/\0+$/, '').split('\0');
  // A title leaves one word.
  const isBareNode = /^node(js)?$/.test(basename(args[0])) && text === `${args[0]}\0`;
  const original = args.length > 1 || isBareNode ? args : originalOf(pid);
  return { args: original ?? args, isHidden: original === undefined };
}
