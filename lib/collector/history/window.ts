// Makes a run of the part of a history, or of a recording, that lies in a period.
import { basename } from 'node:path';
import { weightOf } from '../../analysis/culprit-totals.js';
import { verdictOn } from '../../analysis/verdict.js';
import { byName, subtractCounters } from '../../model/counters.js';
import type { HistoryFacts, Period, ProcessEvent } from '../../model/history.js';
import { POOL_WORK } from '../../model/record.js';
import type {
  CountersEntry,
  Entry,
  GoneEntry,
  Header,
  RequestsRecord,
  StartEntry,
  ThreadEntry,
} from '../../model/recording.js';
import type { Run } from '../../model/run.js';
import { RunBuilder } from '../run/run-builder.js';
import { ThreadTrack, Tracks, timeOf } from './thread-track.js';

export function countersSince(later: CountersEntry, earlier: CountersEntry): CountersEntry {
  const less = (value: (entry: CountersEntry) => number | undefined): number =>
    Math.max(0, (value(later) ?? 0) - (value(earlier) ?? 0));
  return {
    ...later,
    counters: subtractCounters(later.counters, earlier.counters),
    poolWork: byName(POOL_WORK, (kind) => less(({ poolWork }) => poolWork[kind])),
    runQueueTime: less(({ runQueueTime }) => runQueueTime),
    lost: byName(['records', 'stalls'], (name) => less(({ lost }) => lost?.[name])),
    stallCount: less(({ stallCount }) => stallCount),
    requests: later.requests?.map((each, row) => requestsSince(each, earlier.requests?.[row])),
  };
}

function requestsSince<Totals extends Omit<RequestsRecord, 'type'>>(later: Totals, earlier?: Totals): Totals {
  const { times } = later;
  const names = ['timed', 'latency', 'queued', 'stalled'] as const;
  return {
    ...later,
    count: Math.max(0, later.count - (earlier?.count ?? 0)),
    times: times && byName(names, (name) => times[name] - (earlier?.times?.[name] ?? 0)),
  };
}

/**
 * A thread's figures are the difference of two of its counters, so it is taken from the last before the
 * period to the first after it. Neither lies in a stall, if that can be helped.
 */
export class WindowThread extends ThreadTrack {
  /** What was taken, in milliseconds since 1970. Undefined while nothing is. */
  taken: Period | undefined;
  isLive = false;
  /** Its thread went on in another file. */
  isContinued = false;
  readonly #wanted: Period;
  readonly #emit: (entry: ThreadEntry) => void;
  #baseline: CountersEntry | undefined;
  /** Since the baseline, until it is known to be the last before the period. */
  #held: ThreadEntry[] = [];
  readonly #earlierRequests = new Map<string, RequestsRecord>();
  #latest: CountersEntry | undefined;
  #stalls = 0;
  #script = '';
  #hasExited = false;
  #gone: GoneEntry | undefined;
  #isDone = false;

  constructor(start: StartEntry, header: Header, wanted: Period, emit: (entry: ThreadEntry) => void) {
    super(start, header);
    this.#wanted = wanted;
    this.#emit = emit;
  }

  /** The time of its latest counters, in milliseconds since 1970. */
  get seenAt(): number {
    return this.origin + this.seenUntil;
  }

  get isPastPeriod(): boolean {
    return this.#isDone || this.seenAt >= this.#wanted.to;
  }

  /** Says which stalls the counters have counted, but no entry has told of. */
  finish(): void {
    if (!this.#latest) return;
    const { stallCount = 0, lost = { records: 0, stalls: 0 } } = this.#latest;
    const unsaved = Math.max(0, stallCount - this.#stalls);
    this.#emit({ ...this.#latest, lost: { records: lost.records + unsaved, stalls: lost.stalls + unsaved } });
    // The stall that it was last seen in is in that file.
    if (this.isContinued && !this.#isDone)
      this.#emit({ type: 'end', time: this.seenUntil, hasPoolWork: false });
  }

  /** Of its process, if it is a main thread. Those from before the period tell a restart from a start. */
  events(): ProcessEvent[] {
    const { pid, threadId, start, continues } = this.start;
    if (threadId !== 0) return [];
    const about = { pid, script: this.#script };
    const events: ProcessEvent[] = [];
    if (continues === undefined) events.push({ ...about, type: 'start', at: this.origin + start });
    if (this.isContinued) return events;
    const at = this.origin + Math.max(start, this.seenUntil);
    const { exitCode, signal } = this.#gone ?? {};
    const containerMemory = this.#hasExited || signal ? undefined : this.#latest?.containerMemory;
    const last = { ...about, at, ...(containerMemory && { containerMemory }) };
    if (this.#gone)
      events.push({
        ...last,
        type: this.#hasExited ? 'exit' : 'killed',
        exitCode,
        ...(signal && { signal }),
      });
    else if (!this.isLive && !this.isPastPeriod) events.push({ ...last, type: 'lost' });
    return events;
  }

  protected addCounters(entry: CountersEntry, isBaseline: boolean): void {
    if (this.#isDone) return;
    const time = this.origin + timeOf(entry);
    const isInStall = timeOf(entry) - (entry.stretchStart ?? Infinity) >= this.start.threshold;
    if (!this.taken && (isBaseline || (time <= this.#wanted.from && !isInStall))) {
      this.#moveBaseline(entry);
      return;
    }
    if (!this.taken && time > this.#wanted.from) this.#begin();
    if (!this.taken) return;
    this.#latest = this.#baseline ? countersSince(entry, this.#baseline) : entry;
    this.#emit(this.#latest);
    this.taken.to = time;
    this.#isDone = time >= this.#wanted.to && !isInStall;
  }

  protected addOther(entry: Exclude<ThreadEntry, CountersEntry>): void {
    if (entry.type === 'name') this.#script = entry.script;
    if (this.#isDone) return;
    if (entry.type === 'end') this.#hasExited = true;
    if (entry.type === 'gone') this.#gone = entry;
    if (this.taken) this.#take(entry);
    else this.#held.push(entry);
  }

  #moveBaseline(entry: CountersEntry): void {
    this.#baseline = entry;
    for (const each of this.#held) if (each.type === 'requests') this.#earlierRequests.set(each.route, each);
    // These hold until the next of their type.
    this.#held = ['name', 'resources'].flatMap(
      (kept) => this.#held.findLast(({ type }) => type === kept) ?? [],
    );
  }

  #begin(): void {
    const start = this.#baseline ? timeOf(this.#baseline) : this.start.start;
    const from = this.origin + start;
    const held = this.#held.splice(0);
    this.#isDone = from >= this.#wanted.to;
    if (this.#isDone) return;
    this.taken = { from, to: from };
    this.#emit({ ...this.start, origin: this.origin, start });
    for (const entry of held) this.#take(entry);
  }

  #take(entry: ThreadEntry): void {
    if (entry.type === 'stall') this.#stalls += weightOf(entry).count;
    // Its peaks are those of the whole run.
    if (entry.type === 'acceptQueue' && this.#baseline) return;
    this.#emit(
      entry.type === 'requests' ? requestsSince(entry, this.#earlierRequests.get(entry.route)) : entry,
    );
  }
}

function withRestarts(events: readonly ProcessEvent[]): ProcessEvent[] {
  const ended = new Map<string, number>();
  return events
    .toSorted((a, b) => a.at - b.at)
    .map((event) => {
      // A deployment can move the script to another folder.
      const name = basename(event.script);
      const count = ended.get(name) ?? 0;
      ended.set(name, event.type === 'start' ? Math.max(0, count - 1) : count + 1);
      return event.type === 'start' && count > 0 ? { ...event, type: 'restart' } : event;
    });
}

const keyOf = ({ pid, threadId }: StartEntry, start?: number): string => `${pid} ${threadId} ${start}`;

export class Window {
  readonly tracks: Tracks<WindowThread>;
  readonly #wanted: Period;
  readonly #builder: RunBuilder;
  #threads = 0;
  #ending: (Run['ending'] & { at: number }) | undefined;

  constructor(about: Header, wanted: Period) {
    this.#wanted = wanted;
    // The builder counts from 1970 until it is known where the run begins.
    this.#builder = new RunBuilder({ ...about, origin: 0 });
    this.tracks = new Tracks((start, header) => {
      const thread = this.#threads++;
      return new WindowThread(start, header, wanted, (entry) => this.#builder.add({ ...entry, thread }));
    });
  }

  /** What takes the entries of the next file. */
  open(header: Header): (entry: Entry) => void {
    const { from, to } = this.#wanted;
    return this.tracks.open(header, (entry) => {
      if (entry.type === 'exit') this.#ending = { ...entry.ending, at: header.startedAt + entry.duration };
      else if (entry.type !== 'gap' || (entry.from < to && entry.to > from)) this.#builder.add(entry);
    });
  }

  /** Undefined if nothing lies in the period. */
  finish(thinned: HistoryFacts['thinned']): Run | undefined {
    const threads = this.tracks.all;
    const periods = threads.flatMap(({ taken }) => taken ?? []);
    if (periods.length === 0) return undefined;
    const from = periods.reduce((earliest, each) => Math.min(earliest, each.from), Infinity);
    const to = periods.reduce((latest, each) => Math.max(latest, each.to), from);
    const continued = new Set(threads.map(({ start }) => keyOf(start, start.continues)));
    for (const thread of threads) {
      thread.isContinued = continued.has(keyOf(thread.start, thread.start.start));
      thread.finish();
    }
    const ending =
      this.#ending && this.#ending.at <= this.#wanted.to ? this.#ending : { code: null, signal: null };
    this.#builder.add({ type: 'exit', duration: to - from, ending });
    const run = this.#builder.finish();
    for (const thread of run.threads) thread.origin -= from;
    const events = withRestarts(threads.flatMap((thread) => thread.events())).filter(
      ({ at }) => at >= from && at <= to,
    );
    const utcOffset = 0 - new Date(to).getTimezoneOffset();
    const dated = {
      ...run,
      startedAt: from,
      history: { utcOffset, events, thinned: thinned && { ...thinned, until: Math.min(thinned.until, to) } },
    };
    return { ...dated, verdict: verdictOn(dated) };
  }
}
