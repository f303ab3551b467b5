// Fewer samples of a profile, which add up to the same time.
import type { Frame } from '../../model/frame.js';
import type { NativeFrame, RawFrame, RawSample, RawSamples } from '../../model/record.js';
import type { Originals } from '../../model/recording.js';
import type { RequestContext } from '../../model/stall.js';

type Sampled = RawSamples & Originals;

/** It does not keep its record alive. */
export interface LooseSample extends Omit<RawSample, 'stack' | 'native' | 'context'> {
  stack: { frame: RawFrame; url: string; original: Frame | undefined }[];
  native: NativeFrame[] | undefined;
  context: RequestContext | null | undefined;
}

/** Picks one sample for each `step` of time. What is left over goes to the next call. */
export class Picker {
  #owed = 0;

  pick<Sample extends { weight: number }>(samples: readonly Sample[], step: number): Sample[] {
    return samples.flatMap((sample) => {
      if (sample.weight >= step) return sample;
      this.#owed += sample.weight;
      if (this.#owed < step / 2) return [];
      this.#owed -= step;
      return { ...sample, weight: step };
    });
  }
}

export function loosen(raw: Sampled, sample: RawSample): LooseSample {
  return {
    ...sample,
    stack: raw.stacks[sample.stack].map((index) => {
      const frame = raw.frames[index];
      return { frame, url: raw.scripts[frame[1]].url, original: raw.originals[index] };
    }),
    native: raw.nativeStacks?.[sample.native ?? -1]?.flatMap(
      (index) => raw.nativeFrames?.slice(index, index + 1) ?? [],
    ),
    context: raw.contexts[sample.context ?? -1],
  };
}

/** A list that holds each distinct item once. */
class Table<Item> {
  readonly items: Item[] = [];
  readonly #indexes = new Map<string, number>();

  indexOf(item: Item): number {
    const key = JSON.stringify(item);
    const index = this.#indexes.get(key) ?? this.items.push(item) - 1;
    this.#indexes.set(key, index);
    return index;
  }
}

export function pack(loose: readonly LooseSample[]): Sampled {
  const [urls, frames, nativeFrames] = [new Table<string>(), new Table<RawFrame>(), new Table<NativeFrame>()];
  const [stacks, nativeStacks] = [new Table<number[]>(), new Table<number[]>()];
  const contexts = new Table<RequestContext | null>();
  const originals: Originals['originals'] = {};
  const frameIndex = ({ frame, url, original }: LooseSample['stack'][number]): number => {
    const index = frames.indexOf(frame.with(1, urls.indexOf(url)) as RawFrame);
    if (original) originals[index] = original;
    return index;
  };
  const samples = loose.map(({ stack, native, context, ...sample }) => ({
    ...sample,
    stack: stacks.indexOf(stack.map(frameIndex)),
    native: native && nativeStacks.indexOf(native.map((frame) => nativeFrames.indexOf(frame))),
    context: context === undefined ? undefined : contexts.indexOf(context),
  }));
  return {
    scripts: urls.items.map((url) => ({ id: 0, url })),
    frames: frames.items,
    stacks: stacks.items,
    nativeFrames: nativeFrames.items,
    nativeStacks: nativeStacks.items,
    contexts: contexts.items,
    samples,
    originals,
  };
}
