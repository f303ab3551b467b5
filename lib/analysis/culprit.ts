import { type Frame, isApplicationFrame } from '../model/frame.js';
import type { Sample } from './samples.js';

export interface Suspect {
  frame: Frame;
  /** Whether it was on the stack for most of the time, and not just for longer than any other. */
  hasMajority: boolean;
}

interface Tally {
  time: number;
  /** Time multiplied by the number of application frames above it. */
  depth: number;
  places: Map<string, { frame: Frame; time: number }>;
}

/** V8 gives no identity for a function. One with no name is told apart by where it was called. */
function identify(frame: Frame, caller: Frame | undefined): string {
  return `${frame.file}\0${frame.function || `\0${caller?.file}:${caller?.line}:${caller?.column}`}`;
}

function tallyFunctions(samples: readonly Sample[]): Tally[] {
  const tallies = new Map<string, Tally>();
  for (const { stack, duration } of samples) {
    const seen = new Set<string>();
    stack.forEach((frame, index) => {
      const identity = identify(frame, stack[index + 1]);
      if (!isApplicationFrame(frame) || seen.has(identity)) return;
      const tally = tallies.get(identity) ?? { time: 0, depth: 0, places: new Map() };
      const spot = `${frame.line}:${frame.column}`;
      tally.time += duration;
      tally.depth += duration * seen.size;
      tally.places.set(spot, { frame, time: (tally.places.get(spot)?.time ?? 0) + duration });
      tallies.set(identity, tally);
      seen.add(identity);
    });
  }
  return [...tallies.values()];
}

export function totalTime(samples: readonly Sample[]): number {
  return samples.reduce((sum, { duration }) => sum + duration, 0);
}

/** The innermost application function that has most of the time, at the line that has most of its. */
export function findCulprit(samples: readonly Sample[]): Suspect | null {
  const tallies = tallyFunctions(samples);
  const longest = tallies.reduce((most, { time }) => Math.max(most, time), 0);
  const half = totalTime(samples) / 2;
  const unaccounted = totalTime(samples.filter(({ stack }) => !stack.some(isApplicationFrame)));
  if (longest === 0 || unaccounted > longest) return null;

  const hasMajority = longest > half;
  const [innermost] = tallies
    .filter(({ time }) => time > (hasMajority ? half : longest / 2))
    .sort((a, b) => a.depth / a.time - b.depth / b.time || b.time - a.time);
  const [place] = [...innermost.places.values()].sort((a, b) => b.time - a.time);
  return { frame: place.frame, hasMajority };
}
