// What is known of the stall that a thread was killed in, from the latest record of it.
import { callbackOf, timesFor } from '../../analysis/blocks.js';
import type { CodeSample } from '../../analysis/samples.js';
import type { RawBlock, RawStall } from '../../model/record.js';

/** A record's times are rounded. */
const SAME_INSTANT_MS = 0.01;

export interface Hang {
  raw: RawStall;
  samples: CodeSample[];
}

/** The callback that lasted until `end`, and a block before it. Empty unless the record shows that one was over. */
function blocksOf(raw: RawStall, end: number, threshold: number): RawBlock[] {
  const { start, duration, callbacks, longestCallback, longestCallbackStart } = raw;
  const block = (from: number, to: number): RawBlock => callbackOf(raw, from, to - from);
  const longestEnd = longestCallbackStart + longestCallback;
  const isLongestOver = start + duration - longestEnd > SAME_INSTANT_MS;
  const since = isLongestOver ? longestEnd : longestCallbackStart;
  if (Math.min(longestCallback, since - start, end - since) < threshold) return [];
  const before = isLongestOver
    ? [block(longestCallbackStart, since)]
    : callbacks === 2
      ? [block(start, since)]
      : [];
  return [block(since, end), ...before];
}

/** Its last callback is taken to have gone on as it was last seen. */
export function prolonged({ raw, samples }: Hang, start: number, duration: number, threshold: number): Hang {
  const end = start + duration;
  const blocks = blocksOf(raw, end, threshold);
  const [seenFrom, from] = [blocks[0]?.start ?? raw.start, blocks[0]?.start ?? start];
  const stretch = (end - from) / (raw.start + raw.duration - seenFrom);
  const longest = blocks.toSorted((a, b) => b.duration - a.duration)[0] ?? { start, duration };
  return {
    raw: {
      ...raw,
      times: timesFor(raw, duration),
      callbacks: blocks.length > 0 ? Math.max(2, raw.callbacks) : 1,
      longestCallback: longest.duration,
      longestCallbackStart: longest.start,
      blocks: blocks.length > 0 ? blocks : undefined,
    },
    samples: samples.map((sample) =>
      sample.time < seenFrom ? sample : { ...sample, time: from + (sample.time - seenFrom) * stretch },
    ),
  };
}
