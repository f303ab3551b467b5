import type { Frame, Position } from '../model/frame.js';
import { sum } from '../model/numbers.js';
import type { NativeFrame, RawSample, RawStall } from '../model/record.js';
import type { Cause } from '../model/stall.js';
import { unwatchedTime } from './causes.js';

/** A frame at its position in the code that V8 compiled. */
export interface CodeFrame extends Frame {
  functionStart?: Position;
  /** False if only the function is known. The position is then its start. */
  placed: boolean;
  /** In its source. Whoever made the frame may have to read a source map for this, so ask sparingly. */
  readonly original: Frame;
}

export interface CodeSample extends Omit<RawSample, 'stack' | 'native' | 'context'> {
  stack: CodeFrame[];
  /** What ran above the innermost JavaScript, innermost first. */
  native?: NativeFrame[];
  /** Absent if it is not known. */
  context?: { store: unknown };
}

export const stackInSource = (stack: readonly CodeFrame[]): Frame[] => stack.map(({ original }) => original);

export const weightOf = (samples: readonly CodeSample[]): number => sum(samples, ({ weight }) => weight);

/** The items that have the key with the most weight. */
export function heaviest<Item>(
  items: readonly Item[],
  keyOf: (item: Item) => unknown,
  weigh: (item: Item) => number,
): Item[] {
  const weights = new Map<unknown, number>();
  const keys = items.map(keyOf);
  for (const [index, key] of keys.entries()) weights.set(key, (weights.get(key) ?? 0) + weigh(items[index]));
  const [most] = [...weights].reduce((best, each) => (each[1] > best[1] ? each : best), [undefined, -1]);
  return items.filter((_, index) => keys[index] === most);
}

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
  // Such weights are measured. What is left may be a native call, in which no interrupt is answered.
  const any = Math.min(watched - gc, weightOf(samples.filter(({ state }) => state === 'any')));
  const times: Partial<Record<RawSample['state'], number>> = has('any')
    ? { any, gc }
    : { running: causes.cpu + causes.gc - gc, asleep: causes['sync-wait'], gc };
  // Time that was taken from the process lengthened all the rest alike.
  const scale = has('any') ? 1 : watched / sum(Object.values(times), (time) => time);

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
