import type { Profiler } from 'node:inspector';
import { LIMITS } from '../../model/run.js';

const SAMPLE_EVERY_MICROSECONDS = 1000;

const MOST_NODES = 200_000;
const SHORTEST_GAP = 2 * SAMPLE_EVERY_MICROSECONDS;

function pseudoFrame(functionName: string): Profiler.ProfileNode['callFrame'] {
  return { functionName, scriptId: '0', url: '', lineNumber: -1, columnNumber: -1 };
}

/** Joins the pieces of a thread's CPU profile into one. Its times are in microseconds. */
export class JoinedProfile {
  readonly #nodes: Profiler.ProfileNode[] = [{ id: 1, callFrame: pseudoFrame('(root)') }];
  readonly #byCaller = new Map<string, Profiler.ProfileNode>();
  readonly #idle = this.#child(this.#nodes[0], pseudoFrame('(idle)'));
  readonly #program = this.#child(this.#nodes[0], pseudoFrame('(program)'));
  #samples: number[] = [];
  #times: number[] = [];
  #startTime: number | undefined;
  #endTime = 0;
  #lastSampled = 0;
  /** Of this many samples, one is kept. */
  #stride = 1;
  #seen = 0;

  add({ nodes, samples = [], timeDeltas = [], startTime, endTime }: Profiler.Profile): void {
    this.#startTime ??= startTime;
    this.#lastSampled ||= startTime;
    const joined = this.#joinNodes(nodes);
    let time = startTime;
    samples.forEach((id, index) => {
      time += timeDeltas[index];
      const node = joined.get(id);
      if (!node || time <= this.#lastSampled) return;
      this.#fillWithIdle(time);
      this.#sample(node.id, time);
    });
    this.#endTime = Math.max(endTime, this.#lastSampled);
  }

  /** Null if no piece arrived. A gap within one of `stalls`, which are in order, was no wait. */
  result(stalls: readonly { start: number; end: number }[]): Profiler.Profile | null {
    const startTime = this.#startTime;
    if (startTime === undefined) return null;
    let next = 0;
    const samples = this.#samples.map((id, index) => {
      const time = this.#times[index];
      while (stalls[next]?.end < time) next++;
      return id === this.#idle.id && stalls[next]?.start < time ? this.#program.id : id;
    });
    const nodes = this.#nodes.map((node) => ({ ...node, hitCount: 0 }));
    for (const id of samples) nodes[id - 1].hitCount++;
    const timeDeltas = this.#times.map((time, index) => time - (this.#times[index - 1] ?? startTime));
    return { nodes, startTime, endTime: this.#endTime, samples, timeDeltas };
  }

  /** No sample is taken while the loop waits, and a viewer would give that time to a neighbour. */
  #fillWithIdle(until: number): void {
    while (until - this.#lastSampled > SHORTEST_GAP)
      this.#sample(this.#idle.id, this.#lastSampled + SAMPLE_EVERY_MICROSECONDS);
  }

  #sample(id: number, time: number): void {
    this.#lastSampled = time;
    if (this.#seen++ % this.#stride !== 0) return;
    this.#samples.push(id);
    this.#times.push(time);
    if (this.#samples.length < LIMITS.samplesPerThread) return;
    const everyOther = (_: number, index: number): boolean => index % 2 === 0;
    this.#samples = this.#samples.filter(everyOther);
    this.#times = this.#times.filter(everyOther);
    this.#stride *= 2;
  }

  /** Maps the ids of a piece to our nodes. V8 lists a node before its children. */
  #joinNodes(nodes: readonly Profiler.ProfileNode[]): Map<number, Profiler.ProfileNode> {
    const callers = new Map<number, Profiler.ProfileNode>();
    const joined = new Map<number, Profiler.ProfileNode>();
    for (const { id, callFrame, children = [], positionTicks = [] } of nodes) {
      const caller = callers.get(id);
      const node = caller ? this.#child(caller, callFrame) : this.#nodes[0];
      joined.set(id, node);
      for (const child of children) callers.set(child, node);
      for (const { line, ticks } of node === caller ? [] : positionTicks) {
        node.positionTicks ??= [];
        const known = node.positionTicks.find((position) => position.line === line);
        if (known) known.ticks += ticks;
        else node.positionTicks.push({ line, ticks });
      }
    }
    return joined;
  }

  /** Past the size limit, a new callee counts as its caller. */
  #child(caller: Profiler.ProfileNode, callFrame: Profiler.ProfileNode['callFrame']): Profiler.ProfileNode {
    const { scriptId, lineNumber, columnNumber, functionName } = callFrame;
    const key = `${caller.id}:${scriptId}:${lineNumber}:${columnNumber}:${functionName}`;
    const known = this.#byCaller.get(key);
    if (known || this.#nodes.length === MOST_NODES) return known ?? caller;
    const node = { id: this.#nodes.length + 1, callFrame };
    this.#nodes.push(node);
    this.#byCaller.set(key, node);
    caller.children ??= [];
    caller.children.push(node.id);
    return node;
  }
}
