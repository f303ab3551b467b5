// Time by stack. Every profile is one of these; pprof, .cpuprofile and the page only write it out.
import { NO_CODE } from './busy-rows.js';
import type { Frame, Position } from './frame.js';
import { FrameTable } from './frame-table.js';
import { functionKey } from './names.js';
import { sum } from './numbers.js';

export interface CallFrame extends Frame {
  /** Where its function begins in the code that V8 compiled, if that is known. */
  start?: Position;
  /** A source map has moved it to another file, so `start` is no place in `file`. */
  isMoved?: boolean;
  /** False if the line that ran is not known. */
  placed?: boolean;
}

/** One position in a function, reached through the positions above it. */
export interface CallNode<F extends Frame = CallFrame> {
  frame: F;
  /** Its children's included. */
  time: number;
  children: CallNode<F>[];
}

/** Stands for time that no function has. */
export function placeholder(name: string): Frame & { placed: false } {
  return { function: name, file: '', line: 0, column: 0, placed: false };
}

export const [GARBAGE_COLLECTOR, WAITING_FOR_CPU, PAUSED, UNKNOWN] = NO_CODE.map(placeholder);

/** Earlier summaries have one row for these two. */
const WAITING_OR_UNKNOWN = '(waiting for a CPU, or no stack)';

export const isNoCode = ({ file, function: name }: Frame): boolean =>
  file === '' && (NO_CODE.includes(name) || name === WAITING_OR_UNKNOWN);

export const plainFrame = ({ function: name, file, line, column, mapFailure }: Frame): Frame => ({
  function: name,
  file,
  line,
  column,
  ...(mapFailure && { mapFailure }),
});

/**
 * The same for every line of a function, and different for two of one name. One that a source map has moved goes
 * by its name, since it may have been compiled into several bundles.
 */
export function keyOfFunction(frame: CallFrame): string {
  const { function: name, file, start, isMoved } = frame;
  return !start || (name && isMoved) ? functionKey(frame) : `${file}\0${name}\0${start.line}:${start.column}`;
}

const OTHER_STACKS = placeholder('(other stacks)');

/** About what each takes of the heap. A node's includes a child for its other stacks. */
const NODE_BYTES = 300;
const FRAME_BYTES = 200;
/** Less is the rounding error of a subtraction. */
export const LEAST_TIME = 0.001;

type Placeholder = ReturnType<typeof placeholder>;

/** Adds up stacks in bounded memory. When it is full, new callees are "(other stacks)" of their caller. */
export class CallTree<F extends Frame = CallFrame> {
  readonly root: CallNode<F | Placeholder>;
  readonly #frames = new FrameTable<F | Placeholder>();
  /** By the id of the parent and the index of the frame. */
  readonly #nodes = new Map<string, { id: number; node: CallNode<F | Placeholder> }>();
  #freeBytes: number;

  constructor(name: string, mostBytes: number) {
    this.root = { frame: placeholder(name), time: 0, children: [] };
    this.#freeBytes = mostBytes;
  }

  /** `stack` is innermost first. Returns the node that got the time as its own. */
  add(stack: readonly (F | Placeholder)[], time: number): CallNode<F | Placeholder> {
    let at = { id: 0, node: this.root };
    at.node.time += time;
    for (let depth = stack.length - 1; depth >= 0 && at.node.frame !== OTHER_STACKS; depth--) {
      const known = this.#nodes.get(`${at.id}:${this.#frames.find(stack[depth])}`);
      at = known ?? this.#child(at, this.#freeBytes > 0 ? stack[depth] : OTHER_STACKS);
      at.node.time += time;
    }
    return at.node;
  }

  #child(parent: { id: number; node: CallNode<F | Placeholder> }, frame: F | Placeholder): typeof parent {
    if (this.#frames.find(frame) === undefined)
      this.#freeBytes -= FRAME_BYTES + 2 * (frame.function.length + frame.file.length);
    const index = this.#frames.index(frame);
    const key = `${parent.id}:${index}`;
    let child = this.#nodes.get(key);
    if (!child) {
      child = {
        id: this.#nodes.size + 1,
        node: { frame: this.#frames.frames[index], time: 0, children: [] },
      };
      this.#nodes.set(key, child);
      parent.node.children.push(child.node);
      this.#freeBytes -= NODE_BYTES;
    }
    return child;
  }
}

export function selfTimeOf({ time, children }: CallNode<Frame>): number {
  return time - sum(children, (child) => child.time);
}

/** Visits each node that has time of its own. `stack` is innermost first, and lacks the root. */
export function forEachStack<F extends Frame>(
  root: CallNode<F>,
  visit: (stack: F[], time: number, node: CallNode<F>) => void,
  stack: F[] = [],
): void {
  for (const node of root.children) {
    const deeper = [node.frame, ...stack];
    const time = selfTimeOf(node);
    if (time >= LEAST_TIME) visit(deeper, time, node);
    forEachStack(node, visit, deeper);
  }
}

/** The same time with one node for all the positions in a function, at the one that had the most. */
export const byFunction = (root: CallNode<Frame>): CallNode<Frame> => joined([root]);

function joined(positions: CallNode<Frame>[]): CallNode<Frame> {
  const callees = new Map<string, CallNode<Frame>[]>();
  for (const child of positions.flatMap(({ children }) => children)) {
    if (child.time < LEAST_TIME) continue;
    const key = keyOfFunction(child.frame);
    if (!callees.get(key)?.push(child)) callees.set(key, [child]);
  }
  return {
    frame: plainFrame(positions.reduce((a, b) => (b.time > a.time ? b : a)).frame),
    time: sum(positions, ({ time }) => time),
    children: Array.from(callees.values(), joined),
  };
}
