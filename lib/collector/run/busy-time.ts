import type { CodeFrame, CodeSample } from '../../analysis/samples.js';
import {
  type CallFrame,
  type CallNode,
  CallTree,
  GARBAGE_COLLECTOR,
  LEAST_TIME,
  placeholder,
} from '../../model/call-tree.js';
import { pathOf } from '../../model/frame.js';
import { routeOf } from '../../model/names.js';
import { LIMITS, type ThreadResult } from '../../model/run.js';
import { originalOf } from './originals.js';

// Where a router has no patterns, each path is a route.
const MOST_ROUTES = 1000;
const OTHER_ROUTES = '(other routes)';
const NO_STACK = placeholder('(waiting for a CPU, or no stack)');

function scale(node: CallNode, factor: number): void {
  node.time *= factor;
  for (const child of node.children) scale(child, factor);
}

/** Divides all of a thread's busy time by stack and by route. */
export class BusyTime {
  readonly #tree = new CallTree('all busy time', LIMITS.treeBytes);
  readonly #routes = new Map<string, number>();
  /** A source map does not say where a function begins, so the first of its lines that was seen stands in. */
  readonly #movedStarts = new Map<string, CallFrame['start']>();

  /** Returns the node that got its time. */
  add({ stack, state, weight, context }: CodeSample): CallNode {
    const route = routeOf(context?.store);
    if (route !== null) {
      const key = this.#routes.has(route) || this.#routes.size < MOST_ROUTES ? route : OTHER_ROUTES;
      this.#routes.set(key, weight + (this.#routes.get(key) ?? 0));
    }
    const frames = stack.map((frame) => this.#callFrameOf(frame));
    if (state === 'gc') frames.unshift(GARBAGE_COLLECTOR);
    return this.#tree.add(frames.length > 0 ? frames : [NO_STACK], weight);
  }

  /** The samples are an estimate, and `busyTime` is the measured whole. */
  result(busyTime: number): Pick<ThreadResult, 'busyTree' | 'routes'> {
    const { root } = this.#tree;
    if (busyTime - root.time > LEAST_TIME) this.#tree.add([NO_STACK], busyTime - root.time);
    const factor = root.time > busyTime ? busyTime / root.time : 1;
    scale(root, factor);
    const routes = Array.from(this.#routes, ([route, time]) => ({ route, time: time * factor }));
    return { busyTree: root, routes: routes.sort((a, b) => b.time - a.time).slice(0, LIMITS.rowsOfBusyTime) };
  }

  #callFrameOf(frame: CodeFrame): CallFrame {
    const { file, functionStart, placed } = frame;
    const original = originalOf(frame);
    if (!functionStart || original.file === pathOf(file))
      return { ...original, start: functionStart, placed };
    const key = `${functionStart.line}:${functionStart.column}:${file}`;
    if (!this.#movedStarts.has(key)) this.#movedStarts.set(key, original);
    return { ...original, start: this.#movedStarts.get(key), placed };
  }
}
