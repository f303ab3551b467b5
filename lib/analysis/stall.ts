// The one way from a raw stall to an analysed one, in the application and in the collector alike.
import { inspect } from 'node:util';
import { formatCount, formatDuration, formatFrame, printable } from '../model/format.js';
import { isApplicationFrame } from '../model/frame.js';
import { routeOf, viaOf } from '../model/names.js';
import { largest } from '../model/numbers.js';
import { byPhase } from '../model/phases.js';
import type { RawStall } from '../model/record.js';
import type { Cause, Stall, StallFacts, StallKind } from '../model/stall.js';
import { divideByCause, unwatchedTime } from './causes.js';
import { findSuspect, framesToPlace, heaviest, placeSuspect, type Suspect } from './culprit.js';
import { isLoadingAtStartUp } from './loading.js';
import { type CodeFrame, type CodeSample, stackInSource, weighSamples, weightOf } from './samples.js';

// A program whose loop has been idle for this long has started.
const START_UP_WAIT_MS = 5000;

export interface StallSource {
  threadId: number;
  threshold: number;
  hasContexts: boolean;
  /** Called at most once, and only if something needs the stacks. */
  samples(): CodeSample[];
}

interface Judgement {
  kind: StallKind;
  suspect: Suspect | null;
}

type Blame = Pick<StallFacts, 'culprit' | 'caller'> & { samples: CodeSample[] };

const weigh = ({ weight }: CodeSample): number => weight;

const runsApplication = ({ stack }: CodeSample): boolean => stack.some(isApplicationFrame);

function once<Value>(make: () => Value): () => Value {
  let made: { value: Value } | undefined;
  return () => {
    made ??= { value: make() };
    return made.value;
  };
}

/** The code that happened to run is not to blame for time taken from the process, or not watched. */
function isBlameless(raw: RawStall, causes: Record<Cause, number>, threshold: number): boolean {
  const own = raw.duration - unwatchedTime(raw) - causes.descheduled - causes.suspended;
  return own < threshold / 2 || (causes.cpu + causes.gc < threshold && own < causes.suspended);
}

function judge(
  raw: RawStall,
  causes: Record<Cause, number>,
  all: CodeSample[],
  threshold: number,
): Judgement {
  const suspectIn = (samples: CodeSample[]): Suspect | null =>
    isBlameless(raw, causes, threshold) ? null : findSuspect(samples);
  const ownShare = 1 - (causes.descheduled + causes.suspended) / raw.duration;
  if (raw.expected > 0 && (raw.duration - raw.expected) * ownShare < threshold) {
    return { kind: 'expected', suspect: suspectIn(all.filter(({ expected }) => expected)) };
  }

  const isLoading = ({ stack, context }: CodeSample): boolean =>
    raw.earlierWait < START_UP_WAIT_MS && context?.store === undefined && isLoadingAtStartUp(stack);
  const loading = new Set(all.filter(isLoading));
  const isExcused = (sample: CodeSample): boolean => sample.expected || loading.has(sample);
  const rest = all.filter((sample) => !isExcused(sample));
  const otherCode = weightOf(rest.filter(runsApplication));
  if (weightOf([...loading]) > otherCode && otherCode * ownShare < threshold) {
    return { kind: 'loading', suspect: suspectIn(all) };
  }

  const { callbacks, longestCallback, longestCallbackStart: from } = raw;
  if (callbacks > 1 && longestCallback < threshold) return { kind: 'overload', suspect: null };
  const inLongest = ({ time, serial }: CodeSample): boolean =>
    serial === 0 || (time >= from && time <= from + longestCallback);
  // Much of a chain's time falls between its callbacks, and that says nothing of who keeps it going.
  const telling = raw.starvation ? rest.filter(runsApplication) : rest;
  const ofLongest = telling.filter(inLongest);
  // Where loading or an expected block made that callback the longest, the culprit may be in another.
  const excused = weightOf(all.filter((sample) => isExcused(sample) && inLongest(sample)));
  const isMostlyExcused = excused > weightOf(ofLongest.filter(runsApplication));
  return { kind: 'block', suspect: suspectIn(isMostlyExcused ? telling : ofLongest) };
}

function blame(suspect: Suspect | null): Blame {
  return suspect ? placeSuspect(suspect) : { culprit: null, caller: null, samples: [] };
}

/** Samples that do not know theirs have no say. */
function contextOf(samples: CodeSample[]): unknown {
  const known = samples.filter(({ context }) => context);
  return heaviest(known, ({ context }) => context?.store, weigh)[0]?.context?.store;
}

function describe(stall: StallFacts): string {
  const { duration, phase, cause, kind, exact, callbacks, longestCallback, context } = stall;
  const what = `Stall of ${formatDuration(duration)} (${phase}, ${cause})`;
  if (kind === 'overload')
    return `${what} from ${formatCount(callbacks, 'callback')}, the longest ${formatDuration(longestCallback)}`;
  if (kind === 'loading') return `${what} loading modules`;
  const frame = stall.caller ?? stall.culprit;
  const who = frame && formatFrame(frame) + viaOf(stall);
  const route = routeOf(context);
  return [
    what,
    who ? `${exact ? 'in' : 'in or under'} ${who}` : 'with no known culprit',
    route && `for ${printable(route)}`,
    kind === 'expected' && '(expected)',
  ]
    .filter(Boolean)
    .join(' ');
}

const suspectsOf = new WeakMap<object, () => (Suspect | null)[]>();

const printing = {
  /** The user's own store may be circular, as a request is. */
  toJSON(this: StallFacts): object {
    try {
      JSON.stringify(this.context);
      return { ...this };
    } catch {
      return { ...this, context: undefined };
    }
  },
  toString(this: StallFacts): string {
    return describe(this);
  },
  [inspect.custom](this: StallFacts): string {
    return describe(this);
  },
};

/**
 * Its times are worked out at once. The rest are getters, so that a listener that only counts pays
 * for no stacks, and one that logs the culprit for no other file's source map.
 */
export function analyseStall<Context>(raw: RawStall, source: StallSource): Stall<Context> {
  const { start, duration, iteration, callbacks, longestCallback, starvation, unfinished } = raw;
  const { causes, throttled } = divideByCause(raw);
  const phases = byPhase((_, index) => raw.phases[index]);
  const cause = largest(causes);
  const samples = once(() => weighSamples(source.samples(), raw, causes));
  const judgement = once(() => judge(raw, causes, samples(), source.threshold));
  const blamed = once(() => blame(judgement().suspect));
  const guilty = once(() => judgement().suspect?.sightings.map(({ sample }) => sample));

  const lazy = {
    kind: () => judgement().kind,
    culprit: () => blamed().culprit,
    caller: () => blamed().caller,
    exact: () => Boolean(judgement().suspect?.hasMajority) && !samples().some(({ late }) => late),
    stack: () => stackInSource(heaviest(blamed().samples, ({ stack }) => stack, weigh)[0]?.stack ?? []),
    waitsIn: () => {
      const asleep = cause === 'sync-wait' ? samples().filter(({ systemCall }) => systemCall) : [];
      return heaviest(asleep, ({ systemCall }) => systemCall, weigh)[0]?.systemCall ?? null;
    },
    samples: () =>
      samples().map(({ time, weight, late = false, stack }) => ({
        time,
        duration: weight,
        late,
        stack: stackInSource(stack),
      })),
  };
  const stall = Object.assign(Object.create(printing), {
    start,
    duration,
    iteration,
    threadId: source.threadId,
    phase: largest(phases),
    phases,
    cause,
    causes,
    throttled,
    callbacks,
    longestCallback,
    starvation,
    unfinished,
  });
  for (const [name, make] of Object.entries(lazy))
    Object.defineProperty(stall, name, { enumerable: true, get: once<unknown>(make) });
  const context = once(() => contextOf(guilty() ?? []));
  if (source.hasContexts) Object.defineProperty(stall, 'context', { enumerable: true, get: context });
  suspectsOf.set(stall, () => [judgement().suspect]);
  return stall;
}

/** Once these frames have their originals, reading the stall's culprit and caller needs no source map. */
export function framesToBlame(stall: Stall): Set<CodeFrame> {
  return new Set(
    suspectsOf
      .get(stall)?.()
      .flatMap((suspect) => (suspect ? framesToPlace(suspect) : [])),
  );
}

/** As plain data, without its samples. */
export function factsOf<Context>(stall: Stall<Context>): StallFacts<Context> {
  const names = Object.keys(stall).filter((name) => name !== 'samples') as (keyof StallFacts)[];
  return Object.fromEntries(names.map((name) => [name, stall[name]])) as unknown as StallFacts<Context>;
}
