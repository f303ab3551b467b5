// Makes an hour's file of its parts. The counters are totals, so leaving some out loses only when things
// happened. The longest stall of each culprit stands for the others, and a few samples for the profile.
import { weightOf } from '../../analysis/culprit-totals.js';
import { groupBehind, HeldUpMatcher, heldUpByPart, type StallPart } from '../../analysis/held-up.js';
import { analyseStall, factsOf } from '../../analysis/stall.js';
import { chargesOf, stallRecordOf } from '../../analysis/stall-record.js';
import type { ResourcesRecord } from '../../model/census.js';
import { MINUTE_MS } from '../../model/history.js';
import { routeOf } from '../../model/names.js';
import { sum } from '../../model/numbers.js';
import type { EndedStallRecord } from '../../model/record.js';
import type {
  CountersEntry,
  Entry,
  Header,
  HeldUpRecord,
  Originals,
  StartEntry,
  ThreadEntry,
} from '../../model/recording.js';
import type { RequestContext } from '../../model/stall.js';
import type { Alike } from '../../model/summary.js';
import { addHeldUp, type HeldUp } from '../../model/wait.js';
import { samplesOf } from '../run/originals.js';
import type { SavedHeader, Thinning } from '../run/saved/format.js';
import { type LooseSample, loosen, Picker, pack } from './few-samples.js';
import { ThreadTrack, Tracks, timeOf } from './thread-track.js';

/** Each divides the next, so a file can be thinned again. */
const SLOTS_MS = [1, 5, 15, 30, 60].map((minutes) => minutes * MINUTE_MS);
/** These bound the time that it takes to open a day. An item is a stall or a thread's counters. */
const MOST = { items: 120, stalls: 150, samples: 1000, samplesOfStall: 100, shortLives: 10, gaps: 50 };
/** Reading a stall takes twice as long with this many samples. */
const SAMPLES_OF_AN_ITEM = 25;
const SHORT_LIFE_MS = 15 * MINUTE_MS;

type StallEntry = EndedStallRecord & Originals & { alike?: Alike };

/** Its name is equal for the parts that a report charges to the same culprit and route. */
type NamedPart = StallPart & { name: string };

interface StallGroup {
  longest: StallEntry;
  /** Those of the longest. The other stalls have parts of the same names. */
  parts: NamedPart[];
  count: number;
  time: number;
  /** By the name of the part that the requests waited behind. */
  heldUp: Map<string, HeldUp>;
}

function addBehind({ heldUp }: StallGroup, part: string, more: HeldUp): void {
  heldUp.set(part, addHeldUp(heldUp.get(part), more));
}

/** As if all the requests had waited behind the parts of the longest stall. */
function heldUpRecordsOf({ longest, parts, heldUp }: StallGroup): HeldUpRecord[] {
  const groups = Array.from(heldUp, ([name, share]) =>
    groupBehind(parts.find((part) => part.name === name) as NamedPart, longest, share),
  );
  const total = groups.reduce(addHeldUp, { requests: 0, longest: 0, routes: [] });
  return groups.length > 0
    ? [{ type: 'heldUp', during: longest.start + longest.duration / 2, ...total, groups }]
    : [];
}

function withFewerSamples(stall: StallEntry): StallEntry {
  const { samples } = stall;
  if (samples.length <= MOST.samplesOfStall) return stall;
  const step = sum(samples, ({ weight }) => weight) / MOST.samplesOfStall;
  return { ...stall, samples: new Picker().pick(samples, step) };
}

/** What happened in a thread up to `counters`, since the span before. The last span has none. */
class Span {
  counters: CountersEntry | undefined;
  resources: ResourcesRecord | undefined;
  readonly stalls = new Map<string, StallGroup>();
  samples: LooseSample[] = [];

  addStalls(key: string, more: StallGroup): void {
    const group = this.stalls.get(key) ?? more;
    this.stalls.set(key, group);
    if (group === more) return;
    if (more.longest.duration > group.longest.duration)
      [group.longest, group.parts] = [more.longest, more.parts];
    for (const [part, share] of more.heldUp) addBehind(group, part, share);
    group.count += more.count;
    group.time += more.time;
  }

  /** Takes in the span after it. */
  absorb({ counters, resources, stalls, samples }: Span): void {
    this.resources = resources ?? this.resources;
    this.counters = counters;
    for (const [key, group] of stalls) this.addStalls(key, group);
    for (const sample of samples) this.samples.push(sample);
  }

  /** Stalls come before the profile, so that their blocks count by the clock. */
  entries(): ThreadEntry[] {
    const groups = [...this.stalls.values()].sort((a, b) => a.longest.start - b.longest.start);
    return [
      ...groups.flatMap((group): ThreadEntry[] => {
        const { longest, count, time } = group;
        const alike =
          count > 1 ? { count: count - 1, time: Math.max(0, time - longest.duration) } : undefined;
        return [{ ...longest, alike }, ...heldUpRecordsOf(group)];
      }),
      ...(this.samples.length > 0 ? [{ type: 'profile' as const, ...pack(this.samples) }] : []),
      ...(this.resources ? [this.resources] : []),
      ...(this.counters ? [this.counters] : []),
    ];
  }
}

class ThinnedThread extends ThreadTrack {
  spans: Span[] = [];
  /** After its latest counters. */
  #open = new Span();
  #baseline: CountersEntry | undefined;
  /** The latest entry of each type that is not added up. */
  readonly #latest = new Map<string, ThreadEntry>();
  readonly #heldUp = new HeldUpMatcher();
  readonly #picker = new Picker();
  readonly #directory: string;
  readonly #sampleMs: () => number;

  constructor(start: StartEntry, header: Header, sampleMs: () => number) {
    super(start, header);
    this.#directory = header.directory;
    this.#sampleMs = sampleMs;
  }

  get allSpans(): Span[] {
    return [...this.spans, this.#open];
  }

  /** How much its loss would matter: a long life, or time in stalls. */
  get worth(): number {
    const stalled = sum(this.allSpans, ({ stalls }) => sum([...stalls.values()], ({ time }) => time));
    return this.seenUntil - this.start.start + stalled;
  }

  coarsen(slotMs: number): void {
    for (const span of this.spans.splice(0)) this.#append(span, slotMs);
  }

  thinSamples(): void {
    for (const span of this.allSpans) span.samples = this.#picker.pick(span.samples, this.#sampleMs());
  }

  entries(): ThreadEntry[] {
    const { name, hang, end, gone, ...others } = Object.fromEntries(this.#latest);
    const start = { ...this.start, wallOrigin: this.origin };
    const spans = this.allSpans.flatMap((span) => span.entries());
    return [start, name, this.#baseline, ...spans, ...Object.values(others), hang, end, gone].filter(
      (entry) => entry !== undefined,
    );
  }

  protected addCounters(entry: CountersEntry, isBaseline: boolean): void {
    if (isBaseline) {
      this.#baseline = entry;
      return;
    }
    this.#open.counters = { ...entry, isBaseline: undefined };
    this.#append(this.#open, SLOTS_MS[0]);
    this.#open = new Span();
  }

  protected addOther(entry: Exclude<ThreadEntry, CountersEntry>): void {
    if (entry.type === 'stall') this.#addStall(entry);
    else if (entry.type === 'heldUp') this.#heldUp.addRecord(entry);
    else if (entry.type === 'resources') this.#open.resources = entry;
    else if (entry.type !== 'profile') this.#latest.set(entry.type, entry);
    else
      for (const sample of this.#picker.pick(entry.samples, this.#sampleMs()))
        this.#open.samples.push(loosen(entry, sample));
  }

  #append(span: Span, slotMs: number): void {
    const slotOf = ({ counters }: Span): number =>
      Math.floor((this.origin + timeOf(counters as CountersEntry)) / slotMs);
    const last = this.spans.at(-1);
    if (last && slotOf(last) === slotOf(span)) last.absorb(span);
    else this.spans.push(span);
  }

  #addStall(entry: StallEntry): void {
    const parts = this.#partsOf(entry);
    const key = [entry.unfinished, parts.length > 1, ...new Set(parts.map(({ name }) => name).sort())].join(
      '\n',
    );
    this.#open.addStalls(key, {
      longest: withFewerSamples(entry),
      parts,
      count: weightOf(entry).count,
      time: entry.duration + (entry.alike?.time ?? 0),
      heldUp: new Map(),
    });
    this.#latest.delete('hang');
    this.#heldUp.addStall(entry, (record) => {
      const group = this.allSpans.findLast(({ stalls }) => stalls.has(key))?.stalls.get(key);
      for (const [index, share] of heldUpByPart([record], parts).entries())
        if (group && share) addBehind(group, parts[index].name, share);
    });
  }

  #partsOf(entry: StallEntry): NamedPart[] {
    const { threadId, threshold } = this.start;
    const setting = { threshold, directory: this.#directory };
    const stall = analyseStall<RequestContext>(entry, {
      threadId,
      threshold,
      hasContexts: true,
      samples: () => samplesOf(entry),
    });
    return chargesOf(stallRecordOf(factsOf(stall), setting), setting).map(
      ({ name, diagnosis, context, start, duration, isBetween }) => ({
        name: `${name} ${diagnosis} ${routeOf(context)}`,
        start,
        duration,
        isBetween,
      }),
    );
  }
}

export class Thinner {
  readonly #thinning = { slotMs: SLOTS_MS[0], sampleMs: 0, droppedThreads: 0 };
  readonly #tracks = new Tracks(
    (start, header) => new ThinnedThread(start, header, () => this.#thinning.sampleMs),
  );
  readonly #others: Entry[] = [];

  /** What takes the entries of the next file. The hour's earlier file, if it has one, comes first. */
  open(header: SavedHeader): (entry: Entry) => void {
    const { slotMs, sampleMs, droppedThreads } = header.thinning ?? this.#thinning;
    Object.assign(this.#thinning, { slotMs, sampleMs, droppedThreads });
    return this.#tracks.open(header, (entry) => this.#others.push(entry));
  }

  finish(): Omit<Thinning, 'parts'> & { entries: Entry[] } {
    const threads = this.#keptThreads();
    const spans = (): Span[] => threads.flatMap(({ allSpans }) => allSpans);
    const itemsIn = ({ counters, stalls }: Span): number =>
      Number(counters !== undefined) +
      sum([...stalls.values()], ({ longest }) => 1 + longest.samples.length / SAMPLES_OF_AN_ITEM);
    for (const slotMs of SLOTS_MS.filter((each) => each >= this.#thinning.slotMs)) {
      this.#thinning.slotMs = slotMs;
      for (const thread of threads) thread.coarsen(slotMs);
      if (sum(spans(), itemsIn) <= MOST.items) break;
    }
    dropLesserStalls(spans());

    const samples = spans().flatMap((span) => span.samples);
    if (samples.length > MOST.samples) {
      // With room for more, so that it is seldom done again: each time adds to the error.
      this.#thinning.sampleMs = Math.ceil((1.5 * sum(samples, ({ weight }) => weight)) / MOST.samples);
      for (const thread of threads) thread.thinSamples();
    }
    const entries = threads.flatMap((each, thread) => each.entries().map((entry) => ({ ...entry, thread })));
    return { ...this.#thinning, entries: [...this.#others.slice(-MOST.gaps), ...entries] };
  }

  /** The last to end always stays. */
  #keptThreads(): ThinnedThread[] {
    const { all } = this.#tracks;
    const ended = all.filter(({ isGone, worth }) => isGone && worth < SHORT_LIFE_MS).slice(0, -1);
    const dropped = new Set(ended.sort((a, b) => b.worth - a.worth).slice(MOST.shortLives - 1));
    this.#thinning.droppedThreads += dropped.size;
    return all.filter((thread) => !dropped.has(thread));
  }
}

/** A report counts them as lost, since the counters say how many there were. */
function dropLesserStalls(spans: readonly Span[]): void {
  const all = spans.flatMap(({ stalls }) => Array.from(stalls, ([key, { time }]) => ({ stalls, key, time })));
  for (const { stalls, key } of all.sort((a, b) => b.time - a.time).slice(MOST.stalls)) stalls.delete(key);
}
