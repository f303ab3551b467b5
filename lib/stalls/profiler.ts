import type { Profiler as Protocol } from 'node:inspector';
import type { Frame } from './frames.js';
import { type ProfileReader, Sampler } from './sampler.js';
import type { Sample } from './samples.js';
import { END_OF_LINE } from './source-maps.js';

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

  /** One sample for each distinct stack. `interrupts` give the lines that V8's profile lacks. */
  samplesBetween(start: number, end: number, interrupts: readonly Sample[]): Sample[] {
    this.#sampler.rotate();
    const running = new Map<string, Frame>();
    for (const { stack } of interrupts.filter(({ late }) => !late)) {
      for (const frame of stack.toReversed())
        running.set(`${frame.file.split('/').at(-1)}\0${frame.function}`, frame);
    }
    return this.#ended
      .flatMap((profile) => cut(profile, start + this.#origin, end + this.#origin, running))
      .sort((a, b) => b.duration - a.duration)
      .slice(0, MOST_SAMPLES)
      .map((sample) => ({ ...sample, time: sample.time - this.#origin }))
      .sort((a, b) => a.time - b.time);
  }

  /** Drops the samples from before `keepFrom`, collecting them first if none were since `stale`. */
  forget(keepFrom: number, stale: number): void {
    if (this.#endedAt < stale) this.#sampler.rotate();
    this.#ended = this.#ended.filter(({ endTime }) => endTime / 1000 - this.#origin > keepFrom);
  }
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
  const seen = frame.function && running.get(`${frame.file.split('/').at(-1)}\0${frame.function}`);
  const [hottest] = positionTicks.toSorted((a, b) => b.ticks - a.ticks);
  if (seen && (!hottest || hottest.line === seen.line))
    return { ...frame, line: seen.line, column: seen.column };
  return hottest && hottest.line > frame.line && !frame.file.startsWith('node:') && frame.file
    ? { ...frame, line: hottest.line, column: END_OF_LINE }
    : frame;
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
  samples.forEach((id, index) => {
    const previous = time;
    time += timeDeltas[index] / 1000;
    // The collector and V8's own work come with no stack, and say nothing about who caused them.
    const hasStack = !/^\((garbage collector|program|idle)\)$/.test(
      byId.get(id)?.callFrame.functionName ?? '',
    );
    if (time < start || time > end || !hasStack) return;
    const sample = found.get(id) ?? { time, duration: 0, late: false, stack: stackOf(id) };
    sample.duration += Math.max(0, time - Math.max(previous, start));
    found.set(id, sample);
  });
  return [...found.values()];
}
