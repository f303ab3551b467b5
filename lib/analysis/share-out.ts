// Divides measured time among samples. The clocks say how long each cause lasted; samples only say where.

import { GARBAGE_COLLECTOR, PAUSED, UNKNOWN, WAITING_FOR_CPU } from '../model/call-tree.js';
import type { Frame } from '../model/frame.js';
import type { RawSample } from '../model/record.js';
import { holds } from '../model/span.js';
import type { Cause } from '../model/stall.js';
import type { BlockRecord, StallRecord } from '../model/summary.js';
import { activityOf } from './activity.js';
import { blamedFrame, blamesCode } from './diagnosis.js';
import { type CodeFrame, type CodeSample, weightOf } from './samples.js';
import { causesOutside } from './stall-record.js';

export interface Share {
  time: number;
  /** Undefined if none was taken that could tell. */
  sample?: CodeSample;
  /** What held up the sample's code, if it did not use the time itself, or was not seen to. */
  pause?: Frame;
}

const pauseOf = (sample: CodeSample): Frame | undefined =>
  activityOf(sample) === 'garbage collection' ? GARBAGE_COLLECTOR : undefined;

export const shareOf = (sample: CodeSample): Share => ({
  time: sample.weight,
  sample,
  pause: pauseOf(sample),
});

/** The shares add up to `causes`. A wait for a CPU lies under the code that was seen to wait, or else `isBlamed`. */
function shareOut(causes: Record<Cause, number>, samples: readonly CodeSample[], isBlamed: boolean): Share[] {
  const seen = (...states: RawSample['state'][]): CodeSample[] =>
    samples.filter(({ state, weight }) => weight > 0 && states.includes(state));
  const among = (some: CodeSample[], time: number, pause?: Frame): Share[] => {
    const scale = time / weightOf(some);
    if (some.length === 0) return [{ time, pause }];
    return some.map((sample) => ({ time: sample.weight * scale, sample, pause: pause ?? pauseOf(sample) }));
  };
  const [running, collecting] = [seen('running', 'any'), seen('gc')];
  // Each sample has the wait that followed the one before it.
  const queued = running.flatMap((sample, index) => {
    const weight = running[index + 1]?.queued;
    return weight ? { ...sample, weight } : [];
  });
  const waiting = queued.length > 0 || !isBlamed ? queued : seen('running', 'any', 'gc', 'asleep');
  return [
    ...among(running, causes.cpu),
    ...among(seen('asleep', 'any'), causes['sync-wait']),
    ...among(seen('any'), causes.unknown),
    ...among(collecting.length > 0 ? collecting : running, causes.gc, GARBAGE_COLLECTOR),
    ...among(waiting, causes.descheduled, WAITING_FOR_CPU),
    ...among([], causes.suspended, PAUSED),
  ].filter(({ time }) => time > 0);
}

/** A block is one callback, so its time without a stack was spent under the function that it is charged to. */
function underBlamed(shares: Share[], block: BlockRecord): Share[] {
  const blamed = blamedFrame(block);
  const isBlamed = ({ original }: CodeFrame): boolean =>
    original.file === blamed?.file && original.line === blamed.line && original.column === blamed.column;
  const seen = shares.find(({ sample }) => sample?.stack.some(isBlamed))?.sample;
  if (!seen) return shares;
  const stack = seen.stack.slice(seen.stack.findIndex(isBlamed));
  return shares.map((share) => {
    const { time, sample, pause } = share;
    if (sample?.stack.length || pause === PAUSED) return share;
    const isUnknown = !sample || activityOf(sample) === null;
    return {
      time,
      sample: { ...(sample ?? seen), stack, context: seen.context },
      pause: pause ?? (isUnknown ? UNKNOWN : undefined),
    };
  });
}

/** The time of each of `blocks` goes to its own samples, and the rest of the stall's to the others. */
export function sharesOfStall(
  stall: StallRecord,
  blocks: readonly BlockRecord[],
  samples: readonly CodeSample[],
): { ofBlocks: Share[]; ofRest: Share[] } {
  const left = new Set(samples);
  const ofBlocks = blocks.flatMap((block) => {
    const own = samples.filter((sample) => holds(block, sample.time) && left.delete(sample));
    return underBlamed(shareOut(block.causes, own, blamesCode(block)), block);
  });
  return { ofBlocks, ofRest: shareOut(causesOutside(stall, blocks), [...left], false) };
}
