// Cuts a stall into its long callbacks. Each is then analysed like a stall of its own.
import { largest, sum } from '../model/numbers.js';
import { byPhase, PHASES } from '../model/phases.js';
import type { CauseTimes, RawBlock, RawStall } from '../model/record.js';
import { holds, type Span } from '../model/span.js';
import { type CodeSample, weightOf } from './samples.js';

const SHORTEST_SHARE_OF_THRESHOLD = 1 / 5;
/** Node's functions that hand on what was read from a socket or a pipe. */
const READER = /^(onStreamRead|parserOnBody|channel\.onread)$/;

export interface Part {
  raw: RawStall;
  samples: CodeSample[];
}

const covers = (outer: Span, { start, duration }: Span): boolean => holds(outer, start + duration / 2);

/** Other callbacks in a row from one handle, such as a port's messages, are each a task of their own. */
function isRead(samples: readonly CodeSample[]): boolean {
  const reads = ({ stack }: CodeSample): boolean =>
    stack.some(({ file, function: name }) => file.startsWith('node:') && READER.test(name));
  const withStacks = samples.filter(({ stack }) => stack.length > 0);
  return weightOf(withStacks.filter(reads)) > weightOf(withStacks) / 2;
}

/** What the causes would be if the stall had gone on alike for `duration`. */
export function timesFor({ times, duration: whole }: RawStall, duration: number): CauseTimes | null {
  const scaled = Object.entries(times ?? {}).map(([name, time]) => [name, time && time * (duration / whole)]);
  return times && (Object.fromEntries(scaled) as CauseTimes);
}

/** For a record without blocks: a hang's, or an earlier version's. It gets its share of each cause. */
export function callbackOf(raw: RawStall, start: number, duration: number): RawBlock {
  return {
    start,
    duration,
    phase: PHASES.indexOf(largest(byPhase((_, index) => raw.phases[index]))),
    callbacks: 1,
    starvation: raw.starvation,
    times: timesFor(raw, duration),
  };
}

function expectedIn(samples: CodeSample[], all: CodeSample[], raw: RawStall): number {
  const weight = (some: CodeSample[]): number => sum(some, ({ expected, weight }) => (expected ? weight : 0));
  return weight(samples) && (raw.expected * weight(samples)) / weight(all);
}

/** Longest first. The callbacks of one large read are one block. */
export function blocksOf(raw: RawStall, all: CodeSample[], threshold: number): Part[] {
  const samplesIn = (span: Span): CodeSample[] => all.filter(({ time }) => holds(span, time));
  const measured = raw.blocks ?? [callbackOf(raw, raw.longestCallbackStart, raw.longestCallback)];
  const reads = measured.filter((run) => run.callbacks > 1 && isRead(samplesIn(run)));
  const single = measured.filter((each) => each.callbacks === 1 && !reads.some((read) => covers(read, each)));
  return [...reads, ...single]
    .filter(({ duration }) => duration >= threshold * SHORTEST_SHARE_OF_THRESHOLD)
    .sort((a, b) => b.duration - a.duration)
    .map(({ phase, ...block }) => {
      const samples = samplesIn(block);
      return {
        samples,
        raw: {
          ...raw,
          ...block,
          phases: PHASES.map((_, index) => (index === phase ? block.duration : 0)),
          expected: expectedIn(samples, all, raw),
          unfinished: raw.unfinished && block.start + block.duration > raw.start + raw.duration - 1e-3,
        },
      };
    });
}
