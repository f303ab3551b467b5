import type { Profiler } from 'node:inspector';
import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { CodeFrame, CodeSample } from '../../analysis/samples.js';
import { pathOf } from '../../model/frame.js';
import { LIMITS } from '../../model/run.js';
import { originalOf } from './originals.js';

const MOST_NODES = 200_000;
const FINEST_SLOT_MS = 1;

interface CallNode {
  id: number;
  callFrame: Profiler.ProfileNode['callFrame'];
  children: Map<string, CallNode>;
  timeByLine: Map<number, number>;
}

function pseudoFrame(functionName: string): CallNode['callFrame'] {
  return { functionName, scriptId: '0', url: '', lineNumber: -1, columnNumber: -1 };
}

/** Of a function that a source map has moved, the start is not known, but the line that ran is. */
function callFrameOf(frame: CodeFrame): CallNode['callFrame'] {
  const original = originalOf(frame);
  const { line, column } = (original.file === pathOf(frame.file) && frame.functionStart) || original;
  const url = isAbsolute(original.file) ? pathToFileURL(original.file).href : original.file;
  return {
    functionName: original.function,
    scriptId: '0',
    url,
    lineNumber: line - 1,
    columnNumber: column - 1,
  };
}

/**
 * Makes a `.cpuprofile` of a thread's samples. Viewers take all samples to be equally long, so time
 * is cut into equal slots, and a sample fills as many as it stands for.
 */
export class CpuProfile {
  readonly #start: number;
  readonly #nodes: CallNode[] = [];
  readonly #root = this.#newNode(pseudoFrame('(root)'));
  readonly #idle = this.#pseudo(this.#root, '(idle)');
  readonly #program = this.#pseudo(this.#root, '(program)');
  /** The id of a node for each. */
  #slots: number[] = [];
  #slotMs = FINEST_SLOT_MS;
  /** What rounding to slots has left over. */
  #owedMs = 0;

  constructor(start: number) {
    this.#start = start;
  }

  /** A sample stands for the time before it. */
  add({ time, weight, stack, state }: CodeSample): void {
    let node = stack.reduceRight((caller, frame) => {
      const { line, column } = frame.functionStart ?? frame;
      return this.#child(caller, `${line}:${column}:${frame.file}\0${frame.function}`, () =>
        callFrameOf(frame),
      );
    }, this.#root);
    if (state === 'gc') {
      node = this.#pseudo(node, '(garbage collector)');
    } else if (stack.length === 0) {
      node = this.#program;
    } else if (stack[0].placed) {
      const { line } = originalOf(stack[0]);
      node.timeByLine.set(line, weight + (node.timeByLine.get(line) ?? 0));
    }

    const from = time - weight - this.#start;
    // A smaller gap is the sampler's jitter.
    if (from - this.#filledMs >= 2 * this.#slotMs) this.#fill(this.#idle, from);
    const until = this.#filledMs + weight + this.#owedMs;
    this.#fill(node, until);
    this.#owedMs = until - this.#filledMs;
  }

  /** A gap within one of `stalls` was no wait. `origin` is the `uv_hrtime` of the thread's zero. */
  result(
    origin: number,
    end: number,
    stalls: readonly { start: number; duration: number }[],
  ): Profiler.Profile {
    this.#fill(this.#idle, end - this.#start);
    const samples = [...this.#slots];
    const slotAt = (instant: number): number =>
      Math.max(0, Math.round((instant - this.#start) / this.#slotMs));
    for (const { start, duration } of stalls) {
      for (let slot = slotAt(start); slot < Math.min(samples.length, slotAt(start + duration)); slot++)
        if (samples[slot] === this.#idle.id) samples[slot] = this.#program.id;
    }
    const nodes = this.#nodes.map(({ id, callFrame, children, timeByLine }) => ({
      id,
      callFrame,
      hitCount: 0,
      children: Array.from(children.values(), (child) => child.id),
      positionTicks: Array.from(timeByLine, ([line, time]) => ({
        line,
        ticks: Math.round(time / this.#slotMs),
      })),
    }));
    for (const id of samples) nodes[id - 1].hitCount++;
    const startTime = Math.round((origin + this.#start) * 1000);
    const timeDeltas = samples.map(() => this.#slotMs * 1000);
    return { nodes, startTime, endTime: startTime + this.#filledMs * 1000, samples, timeDeltas };
  }

  get #filledMs(): number {
    return this.#slots.length * this.#slotMs;
  }

  #fill(node: CallNode, untilMs: number): void {
    while (untilMs > LIMITS.samplesPerThread * this.#slotMs) {
      this.#slots = this.#slots.filter((_, index) => index % 2 === 0);
      this.#slotMs *= 2;
    }
    while (this.#slots.length < Math.round(untilMs / this.#slotMs)) this.#slots.push(node.id);
  }

  #pseudo(caller: CallNode, name: string): CallNode {
    return this.#child(caller, name, () => pseudoFrame(name));
  }

  /** Past the size limit, a new callee counts as its caller. */
  #child(caller: CallNode, key: string, callFrame: () => CallNode['callFrame']): CallNode {
    if (!caller.children.has(key) && this.#nodes.length < MOST_NODES)
      caller.children.set(key, this.#newNode(callFrame()));
    return caller.children.get(key) ?? caller;
  }

  #newNode(callFrame: CallNode['callFrame']): CallNode {
    const node = { id: this.#nodes.length + 1, callFrame, children: new Map(), timeByLine: new Map() };
    this.#nodes.push(node);
    return node;
  }
}
