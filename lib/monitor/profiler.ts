import type { Profiler as Protocol } from 'node:inspector';
import { totalTime } from '../analysis/culprit.js';
import type { Sample } from '../analysis/samples.js';
import { type Frame, isApplicationFrame, pathOf } from '../model/frame.js';
import { type ProfileReader, Sampler } from './sampler.js';

const DEEPEST_STACK = 64;
const MOST_SAMPLES = 1000;

/** Takes a stall's samples from V8's sampling profiler, which sees through native calls. */
export class Profiler {
  readonly #sampler: Sampler;
  readonly #origin: number;
  /** Profiles that have ended but may cover part of the stretch in progress. */
  #ended: Protocol.Profile[] = [];
  #endedAt = 0;

  readonly #keep: ProfileReader = (profile) => {
    this.#ended.push(profile);
    this.#endedAt = profile.endTime / 1000 - this.#origin;
  };

  constructor(origin: number) {
    this.#origin = origin;
    this.#sampler = Sampler.join(this.#keep);
  }

  stop(): void {
    this.#sampler.leave(this.#keep);
  }

  /**
   * One sample for each distinct stack, or undefined if most of the time outside `gc` has none. `interrupts`
   * give the lines and frames that V8's profile lacks.
   */
  samplesBetween(
    start: number,
    end: number,
    gc: number,
    interrupts: readonly Sample[],
  ): Sample[] | undefined {
    this.#sampler.rotate();
    const running = new Map<string, Frame>();
    for (const { stack } of interrupts) {
      for (const frame of stack.toReversed()) running.set(nameOf(frame), frame);
    }
    const samples = this.#ended
      .flatMap((profile) => cut(profile, start + this.#origin, end + this.#origin, running))
      .sort((a, b) => b.duration - a.duration)
      .slice(0, MOST_SAMPLES)
      .map((sample) => ({
        ...sample,
        time: sample.time - this.#origin,
        stack: withCallee(sample.stack, interrupts),
      }))
      .sort((a, b) => a.time - b.time);
    return totalTime(samples) > (end - start - gc) / 2 ? samples : undefined;
  }

  /** Drops the samples from before `keepFrom`, collecting them first if none were since `stale`. */
  forget(keepFrom: number, stale: number): void {
    if (this.#endedAt < stale) this.#sampler.rotate();
    this.#ended = this.#ended.filter(({ endTime }) => endTime / 1000 - this.#origin > keepFrom);
  }
}

// The profiler and the interrupts may spell one file as a URL and as a path.
function nameOf(frame: Frame): string {
  return `${pathOf(frame.file)}\0${frame.function}`;
}

/**
 * The profiler misses a function while it is in a built-in with no frame of its own, such as
 * `includes`, and charges the line that called it. If that line calls nothing else, the callee
 * that the interrupts saw there is put back.
 */
function withCallee(stack: Frame[], interrupts: readonly Sample[]): Frame[] {
  const [top] = stack;
  if (!isApplicationFrame(top)) return stack;
  const seen = interrupts.filter(
    ({ stack: [, caller] }) => caller?.line === top.line && nameOf(caller) === nameOf(top),
  );
  return totalTime(seen) > totalTime(interrupts) / 2 ? [seen[0].stack[0], ...stack] : stack;
}

function frameOf(
  { callFrame, positionTicks = [] }: Protocol.ProfileNode,
  running: Map<string, Frame>,
): Frame {
  const frame = {
    function: callFrame.functionName,
    file: callFrame.url,
    line: callFrame.lineNumber + 1,
    column: callFrame.columnNumber + 1,
  };
  const seen = frame.function && running.get(nameOf(frame));
  // Code from V8's baseline compiler has all its ticks on the function's first line.
  const [hottest] = positionTicks.filter(({ line }) => line > frame.line).sort((a, b) => b.ticks - a.ticks);
  if (seen && (!hottest || hottest.line === seen.line))
    return { ...frame, line: seen.line, column: seen.column };
  return hottest && isApplicationFrame(frame) ? { ...frame, line: hottest.line, column: 1 } : frame;
}

/** `start` and `end` are milliseconds of `uv_hrtime`, whose clock the profile shares. */
function cut(
  { nodes, samples = [], timeDeltas = [], startTime }: Protocol.Profile,
  start: number,
  end: number,
  running: Map<string, Frame>,
): Sample[] {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const parents = new Map(
    nodes.flatMap((node) => (node.children ?? []).map((child) => [child, node] as const)),
  );
  const frames = new Map<number, Frame>();
  const stackOf = (id: number): Frame[] => {
    const stack: Frame[] = [];
    for (
      let node = byId.get(id);
      node && parents.has(node.id) && stack.length < DEEPEST_STACK;
      node = parents.get(node.id)
    ) {
      const frame = frames.get(node.id) ?? frameOf(node, running);
      frames.set(node.id, frame);
      stack.push(frame);
    }
    return stack;
  };

  const found = new Map<number, Sample>();
  let time = startTime / 1000;
  let last = { id: 0, time };
  samples.forEach((id, index) => {
    time += timeDeltas[index] / 1000;
    // The collector and V8's own work come with no stack. Between two samples of one stack, it
    // caused them; otherwise nothing says who did.
    const hasStack = !/^\((garbage collector|program|idle)\)$/.test(
      byId.get(id)?.callFrame.functionName ?? '',
    );
    if (!hasStack) return;
    const previous = last.id === id ? last.time : time - timeDeltas[index] / 1000;
    last = { id, time };
    if (time < start || time > end) return;
    const sample = found.get(id) ?? { time, duration: 0, late: false, stack: stackOf(id) };
    sample.duration += Math.max(0, time - Math.max(previous, start));
    found.set(id, sample);
  });
  return [...found.values()];
}
