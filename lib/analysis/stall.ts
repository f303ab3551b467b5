// The one way from a raw stall to an analysed one, in the application and in the collector alike.
import { largest } from '../model/numbers.js';
import { byPhase } from '../model/phases.js';
import type { RawStall } from '../model/record.js';
import type { Block, Charge, Stall, StallFacts } from '../model/stall.js';
import { activityOf, mainActivity } from './activity.js';
import { blocksOf, type Part } from './blocks.js';
import { divideByCause, unwatchedTime } from './causes.js';
import { framesToPlace, placeSuspect } from './culprit.js';
import { type Judgement, judge } from './judge.js';
import { type CodeFrame, type CodeSample, heaviest, stackInSource, weighSamples } from './samples.js';
import { printsAsData, STALL_PRINTING } from './stall-text.js';

export interface StallSource {
  threadId: number;
  threshold: number;
  hasContexts: boolean;
  /** Called at most once, and only if something needs the stacks. */
  samples(): CodeSample[];
}

/** What a stall and a block have in common. */
interface Analysis extends ReturnType<typeof divideByCause> {
  raw: RawStall;
  samples(): CodeSample[];
  judgement(): Judgement;
}

const weigh = ({ weight }: CodeSample): number => weight;

function once<Value>(make: () => Value): () => Value {
  let made: { value: Value } | undefined;
  return () => {
    made ??= { value: make() };
    return made.value;
  };
}

function analyse(raw: RawStall, unweighed: () => CodeSample[], threshold: number): Analysis {
  const { causes, throttled } = divideByCause(raw);
  const samples = once(() => weighSamples(unweighed(), raw, causes));
  return { raw, causes, throttled, samples, judgement: once(() => judge(raw, causes, samples(), threshold)) };
}

/** A block under the threshold is judged by most of its own time. */
function analyseBlock({ raw, samples }: Part, threshold: number): Analysis {
  return analyse(raw, () => samples, raw.duration < threshold ? raw.duration / 2 : threshold);
}

/** A large read goes on over several stalls, each of which it fills but for a callback or two. */
const makesStall = (
  { duration, callbacks }: Pick<Charge, 'duration' | 'callbacks'>,
  whole: number,
  threshold: number,
): boolean => duration >= threshold || (callbacks > 1 && duration > whole / 2);

/** A stall that is not excused as a whole goes by its longest block that is not, if it has one. */
function judgeStall(whole: Analysis, blocks: Analysis[], threshold: number): Judgement {
  const judgement = whole.judgement();
  if (judgement.kind !== 'block') return judgement;
  const long = blocks.filter(({ raw }) => makesStall(raw, whole.raw.duration, threshold));
  if (long.length === 0 && whole.raw.callbacks > 1) return { ...judgement, kind: 'overload', suspect: null };
  // Nothing can be said of the time before the monitor had started, however long that took.
  const watched = ({ raw }: Analysis): number => raw.duration - unwatchedTime(raw);
  const unexcused = long
    .sort((a, b) => watched(b) - watched(a))
    .map((block) => block.judgement())
    .filter(({ kind }) => kind === 'block');
  // A short callback that waited for a CPU can outlast the one that blocked, and tells nothing.
  return unexcused.find(({ telling }) => telling.length > 0) ?? unexcused[0] ?? judgement;
}

/** Ignores samples without a context. */
function contextOf({ kind, suspect, telling }: Judgement): unknown {
  const samples = suspect?.sightings.map(({ sample }) => sample) ?? (kind === 'overload' ? [] : telling);
  const known = samples.filter(({ context }) => context);
  return heaviest(known, ({ context }) => context?.store, weigh)[0]?.context?.store;
}

function defineLazily(target: object, getters: Record<string, () => unknown>): void {
  for (const [name, make] of Object.entries(getters))
    Object.defineProperty(target, name, { enumerable: true, get: once(make) });
}

const phasesOf = (raw: RawStall): StallFacts['phases'] => byPhase((_, index) => raw.phases[index]);

const judgements = new WeakMap<Charge, () => Judgement>();

/**
 * Gives `target` the fields of a Charge. Its times are worked out at once. The rest are getters, so
 * that a listener that only counts pays for no stacks, and one that logs the culprit for no other
 * file's source map.
 */
function charge(target: object, analysis: Analysis, hasContexts: boolean): Charge {
  const { raw, causes, throttled, samples, judgement } = analysis;
  const { start, duration, callbacks, starvation, unfinished } = raw;
  const [phase, cause] = [largest(phasesOf(raw)), largest(causes)];
  const blamed = once(() => {
    const { suspect } = judgement();
    return suspect && placeSuspect(suspect);
  });
  Object.assign(target, {
    start,
    duration,
    phase,
    cause,
    causes,
    throttled,
    callbacks,
    starvation,
    unfinished,
  });
  defineLazily(target, {
    kind: () => judgement().kind,
    culprit: () => blamed()?.culprit ?? null,
    caller: () => blamed()?.caller ?? null,
    exact: () => Boolean(judgement().suspect?.isExact),
    stack: () =>
      stackInSource(heaviest(blamed()?.samples ?? [], ({ stack }) => stack, weigh)[0]?.stack ?? []),
    activity: () => mainActivity(judgement().telling),
    waitsIn: () => {
      const asleep = cause === 'sync-wait' ? samples().filter(({ systemCall }) => systemCall) : [];
      return heaviest(asleep, ({ systemCall }) => systemCall, weigh)[0]?.systemCall ?? null;
    },
    ...(hasContexts && { context: () => contextOf(judgement()) }),
  });
  judgements.set(target as Charge, judgement);
  return target as Charge;
}

export function analyseStall<Context>(raw: RawStall, source: StallSource): Stall<Context> {
  const { threadId, threshold, hasContexts } = source;
  const unweighed = once(() => source.samples());
  const whole = analyse(raw, unweighed, threshold);
  const blocks = once(() =>
    blocksOf(raw, unweighed(), threshold).map((part) => analyseBlock(part, threshold)),
  );
  const judgement = once(() => judgeStall(whole, blocks(), threshold));

  const stall = charge(Object.create(STALL_PRINTING), { ...whole, judgement }, hasContexts);
  const { iteration, longestCallback } = raw;
  Object.assign(stall, { iteration, threadId, phases: phasesOf(raw), longestCallback });
  defineLazily(stall, {
    blocks: () => blocks().map((block) => charge(printsAsData({}), block, hasContexts)),
    samples: () =>
      whole.samples().map((sample) => ({
        time: sample.time,
        duration: sample.weight,
        late: sample.late ?? false,
        stack: stackInSource(sample.stack),
        activity: activityOf(sample),
      })),
  });
  return stall as Stall<Context>;
}

/**
 * What deserves a line or a span of its own: each block that would have been a stall by itself, or
 * the whole stall if it has none.
 */
export function incidentsOf<Context>(stall: StallFacts<Context>, threshold: number): Charge<Context>[] {
  const long = stall.blocks.filter((block) => makesStall(block, stall.duration, threshold));
  return stall.kind === 'block' && long.some(({ kind }) => kind === 'block') ? long : [stall];
}

/** Once these frames have their originals, reading the culprit and the caller needs no source map. */
export function framesToBlame(stallOrBlock: Charge): Set<CodeFrame> {
  const suspect = judgements.get(stallOrBlock)?.().suspect;
  return new Set(suspect ? framesToPlace(suspect) : []);
}

/** As plain data, without its samples. */
export function factsOf<Context>(stall: Stall<Context>): StallFacts<Context> {
  const names = Object.keys(stall).filter((name) => name !== 'samples') as (keyof StallFacts)[];
  const facts = Object.fromEntries(
    names.map((name) => [name, stall[name]]),
  ) as unknown as StallFacts<Context>;
  return { ...facts, blocks: stall.blocks.map((block): Block<Context> => ({ ...block })) };
}
