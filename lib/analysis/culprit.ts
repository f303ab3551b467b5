import { type Frame, isApplicationFrame, isOwnFrame } from '../model/frame.js';
import { packageOf } from '../model/names.js';
import { highest, sum } from '../model/numbers.js';
import { purposeOf } from './activity.js';
import { type CodeFrame, type CodeSample, heaviest, weightOf } from './samples.js';

/** Code with less of the time than this only happened to run. */
const LEAST_SHARE = 1 / 5;

export interface Suspect {
  /** One for each sample that has the function. */
  sightings: Sighting[];
  /** Whether it was seen to run for most of the time, and not just for longer than any other. */
  isExact: boolean;
}

interface Sighting {
  sample: CodeSample;
  /** The function's innermost place in the stack. */
  index: number;
}

const weightOfSighting = ({ sample }: { sample: CodeSample }): number => sample.weight;

/** An interrupt does not say where a function starts, so a nameless one goes by where it was called. */
function identify({ file, function: name, functionStart }: CodeFrame, caller?: Frame): string {
  if (functionStart) return `${file}\0${functionStart.line}:${functionStart.column}`;
  return `${file}\0${name || `\0${caller?.file}:${caller?.line}:${caller?.column}`}`;
}

interface Tally {
  sightings: Sighting[];
  time: number;
  /** How many others were seen above it, weighed by time. */
  depth: number;
}

/** The time of each group of application frames. A sample counts once for each group that it has. */
function tally(
  samples: readonly CodeSample[],
  groupOf: (frame: CodeFrame, caller?: Frame) => unknown,
): Tally[] {
  const groups = new Map<unknown, Tally>();
  for (const sample of samples) {
    const seen = new Set<unknown>();
    sample.stack.forEach((frame, index) => {
      if (!isApplicationFrame(frame)) return;
      const group = groupOf(frame, sample.stack[index + 1]);
      if (seen.has(group)) return;
      const known = groups.get(group) ?? { sightings: [], time: 0, depth: 0 };
      known.sightings.push({ sample, index });
      known.time += sample.weight;
      known.depth += sample.weight * seen.size;
      groups.set(group, known);
      seen.add(group);
    });
  }
  return [...groups.values()];
}

const innermostAbove = (tallies: Tally[], least: number): Tally | undefined =>
  tallies
    .filter(({ time }) => time > least)
    .sort((a, b) => a.depth / a.time - b.depth / b.time || b.time - a.time)[0];

/**
 * Under a late interrupt, a function that has returned may have used the time. And the nameless functions that are
 * called from one place are sure to be the same function only where they are at the same position.
 */
function sureTime({ sightings }: Tally): number {
  const timely = sightings.filter(({ sample }) => !sample.late);
  const unsurePosition = ({ sample, index }: Sighting): string | null => {
    const frame = sample.stack[index];
    return frame.functionStart || frame.function ? null : `${frame.line}:${frame.column}`;
  };
  return sum(heaviest(timely, unsurePosition, weightOfSighting), weightOfSighting);
}

const packageIn = ({ sightings: [{ sample, index }] }: Tally): string | null =>
  packageOf(sample.stack[index].file);

/** The most that went to one thing which no application code called: an activity, or what is unknown. */
function timeOfRival(samples: readonly CodeSample[]): number {
  const rivals = samples.filter(
    (sample) => !sample.stack.some(isApplicationFrame) && (sample.stack.length === 0 || purposeOf(sample)),
  );
  return weightOf(heaviest(rivals, purposeOf, ({ weight }) => weight));
}

/**
 * The innermost application function that has most of the time. Where the time is spread too thinly
 * for that, it is the busiest of the package, or of the user's own code, that the samples share.
 */
export function findSuspect(samples: readonly CodeSample[]): Suspect | null {
  const functions = tally(samples, identify);
  const total = weightOf(samples);
  const major = innermostAbove(functions, total / 2);
  if (major) return { sightings: major.sightings, isExact: sureTime(major) > total / 2 };

  const [shared] = tally(samples, ({ file }) => packageOf(file)).sort((a, b) => b.time - a.time);
  if (!shared || shared.time < Math.max(total * LEAST_SHARE, timeOfRival(samples))) return null;
  const members = functions.filter((each) => packageIn(each) === packageIn(shared));
  const busiest = innermostAbove(members, highest(members, ({ time }) => time) / 2);
  return busiest ? { sightings: busiest.sightings, isExact: false } : null;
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
