import type { Frame } from '../model/frame.js';
import { sum } from '../model/numbers.js';
import type { RawSample, RawSamples, RawScript, RawStall } from '../model/record.js';
import type { Cause } from '../model/stall.js';
import { Cache } from '../source-maps/cache.js';
import { type Position, resolveFrame, type Script } from '../source-maps/source-maps.js';
import type { Work } from '../source-maps/work.js';
import { unwatchedTime } from './causes.js';

// Twice what the addon keeps, which sends an inline map again once it has forgotten the script.
const SCRIPT_CACHE_BYTES = 32 * 1024 * 1024;
const SCRIPT_OVERHEAD_BYTES = 8 * 1024;

/** A frame at its position in the code that V8 compiled. */
export interface CodeFrame extends Frame {
  script?: Script;
  functionStart?: Position;
  /** False if only the function is known. The position is then its start. */
  placed: boolean;
  original?: Frame;
}

export interface CodeSample extends Omit<RawSample, 'stack' | 'context'> {
  stack: CodeFrame[];
  /** Absent if it is not known. */
  context?: { store: unknown };
}

export function* inSource(frame: CodeFrame): Work<Frame> {
  const { function: name, file, line, column, script, functionStart } = frame;
  frame.original ??= yield* resolveFrame({ function: name, file, line, column }, script, functionStart);
  return frame.original;
}

export function* stackInSource(stack: readonly CodeFrame[]): Work<Frame[]> {
  const frames: Frame[] = [];
  for (const frame of stack) frames.push(yield* inSource(frame));
  return frames;
}

/** Unpacks the samples of one thread's records, and remembers its scripts from one to the next. */
export class SampleReader {
  readonly #scripts = new Cache<Script>(SCRIPT_CACHE_BYTES);
  /** Has the thread send its long source maps again. */
  readonly onMapMissing: (() => void) | undefined;

  constructor(onMapMissing?: () => void) {
    this.onMapMissing = onMapMissing;
  }

  /** Samples with one stack get the same array, and equal frames the same object. */
  read(raw: RawSamples): CodeSample[] {
    const scripts = raw.scripts.map((script) => this.#script(script));
    const frames = raw.frames.map(
      ([name, script, line, column, startLine, startColumn]): CodeFrame => ({
        function: name,
        file: raw.scripts[script].url,
        line: line || startLine || 1,
        column: column || startColumn || 1,
        script: scripts[script],
        functionStart: startLine > 0 ? { line: startLine, column: startColumn } : undefined,
        // V8 12 gives some of an optimized loop's instructions no position but the function's own.
        placed: line > 0 && (line !== startLine || column !== startColumn),
      }),
    );
    const stacks = raw.stacks.map((stack) => stack.map((frame) => frames[frame]));
    const contexts = raw.contexts.map((store) => ({ store: store ?? undefined }));
    return raw.samples.map((sample) => ({
      ...sample,
      stack: stacks[sample.stack],
      context: sample.context === undefined ? undefined : contexts[sample.context],
    }));
  }

  #script({ id, url, sourceMapUrl }: RawScript): Script | undefined {
    if (id === 0) return undefined;
    let script = this.#scripts.get(String(id));
    if (!script || (script.sourceMapUrl === undefined && sourceMapUrl !== undefined)) {
      script = { url, sourceMapUrl };
      this.#scripts.set(String(id), script, SCRIPT_OVERHEAD_BYTES + (sourceMapUrl?.length ?? 0));
    }
    return script;
  }
}

export const weightOf = (samples: readonly CodeSample[]): number => sum(samples, ({ weight }) => weight);

/**
 * Makes the weights add up to the stall. The clocks say how long the thread ran, slept and collected
 * garbage, and the samples of each state only divide that. Time without any gets an empty stack.
 */
export function weighSamples(
  samples: CodeSample[],
  raw: RawStall,
  causes: Record<Cause, number>,
): CodeSample[] {
  const unwatched = unwatchedTime(raw);
  const watched = raw.duration - unwatched;
  const has = (state: RawSample['state']): boolean => samples.some((sample) => sample.state === state);
  const gc = has('gc') ? causes.gc : 0;
  const times: Partial<Record<RawSample['state'], number>> = has('any')
    ? { any: watched }
    : { running: causes.cpu + causes.gc - gc, asleep: causes['sync-wait'], gc };
  // Time that was taken from the process lengthened all the rest alike.
  const scale = watched / sum(Object.values(times), (time) => time);

  const weighed = Object.entries(times).flatMap(([state, time]) => {
    const inState = samples.filter((sample) => sample.state === state && sample.weight > 0);
    const total = weightOf(inState);
    return time > 0
      ? inState.map((sample) => ({ ...sample, weight: (sample.weight / total) * time * scale }))
      : [];
  });
  const unseen = raw.duration - weightOf(weighed);
  if (unseen > 1e-7) weighed.push({ serial: 0, time: raw.start, weight: unseen, state: 'any', stack: [] });
  return weighed.sort((a, b) => a.time - b.time);
}
