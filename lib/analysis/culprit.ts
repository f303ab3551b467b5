import { type Frame, isApplicationFrame, isOwnFrame } from '../model/frame.js';
import { highest } from '../model/numbers.js';
import { type CodeFrame, type CodeSample, weightOf } from './samples.js';

export interface Suspect {
  /** One for each sample that has the function. */
  sightings: Sighting[];
  /** Whether it was on the stack for most of the time, and not just for longer than any other. */
  hasMajority: boolean;
}

interface Sighting {
  sample: CodeSample;
  /** The function's innermost place in the stack. */
  index: number;
}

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

const weightOfSighting = ({ sample }: { sample: CodeSample }): number => sample.weight;

/** An interrupt does not say where a function starts, so a nameless one goes by where it was called. */
function identify({ file, function: name, functionStart }: CodeFrame, caller: Frame | undefined): string {
  if (functionStart) return `${file}\0${functionStart.line}:${functionStart.column}`;
  return `${file}\0${name || `\0${caller?.file}:${caller?.line}:${caller?.column}`}`;
}

/** The innermost application function that has most of the time. */
export function findSuspect(samples: readonly CodeSample[]): Suspect | null {
  const functions = new Map<string, { sightings: Sighting[]; time: number; depth: number }>();
  let unaccounted = 0;
  for (const sample of samples) {
    const seen = new Set<string>();
    sample.stack.forEach((frame, index) => {
      const identity = isApplicationFrame(frame) && identify(frame, sample.stack[index + 1]);
      if (!identity || seen.has(identity)) return;
      const tally = functions.get(identity) ?? { sightings: [], time: 0, depth: 0 };
      tally.sightings.push({ sample, index });
      tally.time += sample.weight;
      tally.depth += sample.weight * seen.size;
      functions.set(identity, tally);
      seen.add(identity);
    });
    if (seen.size === 0) unaccounted += sample.weight;
  }
  const tallies = [...functions.values()];
  const longest = highest(tallies, ({ time }) => time);
  if (longest === 0 || unaccounted > longest) return null;

  const half = weightOf(samples) / 2;
  const hasMajority = longest > half;
  const [{ sightings }] = tallies
    .filter(({ time }) => time > (hasMajority ? half : longest / 2))
    .sort((a, b) => a.depth / a.time - b.depth / b.time || b.time - a.time);
  return { sightings, hasMajority };
}

/** Those at the line with the most time, and there at the column with the most. */
function atHottestPlace<Item extends { sample: CodeSample }>(
  items: Item[],
  frameOf: (item: Item) => CodeFrame | undefined,
): Item[] {
  const placed = items.filter((item) => frameOf(item)?.placed !== false);
  const lineOf = (item: Item): string => `${frameOf(item)?.file}\0${frameOf(item)?.line}`;
  const atLine = heaviest(placed.length > 0 ? placed : items, lineOf, weightOfSighting);
  return heaviest(atLine, (item) => frameOf(item)?.column, weightOfSighting);
}

/** Only its source says whether a bundle's frame is the user's. */
const isOwnInSource = (frame: CodeFrame): boolean => isOwnFrame(frame) && isOwnFrame(frame.original);

export interface Blamed {
  culprit: Frame;
  caller: Frame | null;
  /** The samples that have both at those very places. */
  samples: CodeSample[];
}

/** All whose originals `placeSuspect` may ask for. */
export function framesToPlace({ sightings }: Suspect): CodeFrame[] {
  return sightings.flatMap(({ sample: { stack }, index }) => [
    stack[index],
    ...stack.slice(index).filter(isOwnFrame),
  ]);
}

export function placeSuspect({ sightings }: Suspect): Blamed {
  const withCallers = sightings.map((sighting) => ({
    ...sighting,
    caller: sighting.sample.stack.slice(sighting.index).find(isOwnInSource),
  }));
  const fromCaller = atHottestPlace(withCallers, ({ caller }) => caller);
  const found = atHottestPlace(fromCaller, ({ sample, index }) => sample.stack[index]);
  const [{ sample, index, caller }] = found;
  return {
    culprit: sample.stack[index].original,
    caller: caller?.original ?? null,
    samples: found.map((each) => each.sample),
  };
}
