// A thread is in many files of a history, under another number in each.
import type { CountersEntry, Entry, Header, StartEntry, ThreadEntry } from '../../model/recording.js';

export type NumberedEntry = Extract<Entry, { thread: number }>;

export const timeOf = ({ counters }: CountersEntry): number => counters.start + counters.elapsed;

/** Follows one thread through the files, in their order. */
export abstract class ThreadTrack {
  readonly start: StartEntry;
  /** The zero of its timeline, in milliseconds since 1970. */
  readonly origin: number;
  /** The time of its latest counters. */
  protected seenUntil = -Infinity;
  #isGone = false;

  constructor(start: StartEntry, header: Header) {
    this.origin = start.wallOrigin ?? header.startedAt + start.origin - header.origin;
    this.start = start;
  }

  get isGone(): boolean {
    return this.#isGone;
  }

  /** Leaves out what an earlier file had: each begins with the counters on which the one before ended. */
  add(entry: ThreadEntry): void {
    if (this.#isGone) return;
    if (entry.type === 'counters') {
      if (timeOf(entry) <= this.seenUntil) return;
      this.addCounters(entry, entry.isBaseline === true && this.seenUntil === -Infinity);
      this.seenUntil = timeOf(entry);
    } else {
      this.#isGone = entry.type === 'gone';
      this.addOther(entry);
    }
  }

  /** With `isBaseline`, nothing is known of the time before them. */
  protected abstract addCounters(entry: CountersEntry, isBaseline: boolean): void;
  protected abstract addOther(entry: Exclude<ThreadEntry, CountersEntry>): void;
}

export class Tracks<Track extends ThreadTrack> {
  readonly #all = new Map<string, Track>();
  readonly #create: (start: StartEntry, header: Header) => Track;

  constructor(create: (start: StartEntry, header: Header) => Track) {
    this.#create = create;
  }

  get all(): Track[] {
    return [...this.#all.values()];
  }

  of(start: StartEntry, header: Header): Track {
    // Process ids come again, and in a container they are the same each time.
    const key = `${start.pid} ${start.threadId} ${start.origin} ${start.start}`;
    const track = this.#all.get(key) ?? this.#create(start, header);
    this.#all.set(key, track);
    return track;
  }

  /** What takes the entries of one more file. `addOther` gets those that are of no thread. */
  open(header: Header, addOther: (entry: Exclude<Entry, NumberedEntry>) => void): (entry: Entry) => void {
    const numbered = new Map<number, Track>();
    return (entry) => {
      if (!('thread' in entry)) addOther(entry);
      else if (entry.type === 'start') numbered.set(entry.thread, this.of(entry, header));
      else numbered.get(entry.thread)?.add(entry);
    };
  }
}
