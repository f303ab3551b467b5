// Reads a history, while it is being written or afterwards.
import { DAY_MS, type HistoryFacts, HOUR_MS, type Period } from '../../model/history.js';
import { highest, sum } from '../../model/numbers.js';
import type { Header } from '../../model/recording.js';
import type { RegisteredStart } from '../../model/register.js';
import type { Run } from '../../model/run.js';
import type { SavedHeader } from '../run/saved/format.js';
import { NewerVersionError, readEntries, readHeader } from '../run/saved/reader.js';
import type { ThreadReader } from '../thread-reader.js';
import { inSequence, type Listing, listHistory, PART_MS, partNamed, type Stored } from './files.js';
import { headerOf, IDLE_EVERY_MS } from './saved-thread.js';
import { hasCollector, realPathOf, registeredThreads, tailOf, untilCollected } from './tails.js';
import { Window } from './window.js';

/** Of parts that an hour's file could stand for. Opening them takes about a second. */
const DETAIL = { bytes: 2e6, parts: 100 };
const SAVED_WITHIN_MS = 3000;

export interface ReadPeriod {
  /** Undefined if nothing lies in the period. */
  run: Run | undefined;
  /** A sentence for each file that could not be read whole. */
  flaws: string[];
}

type Chosen = Stored & { thinned?: NonNullable<HistoryFacts['thinned']> };

const overlaps = (a: Period, b: Period): boolean => a.from < b.to && a.to > b.from;

/** Null if it has been removed meanwhile, or its start is damaged. */
function headerIn(path: string): Promise<SavedHeader | null> {
  return readHeader(path).catch((error) => {
    if (error instanceof NewerVersionError || error.code === 'EACCES') throw error;
    return null;
  });
}

export class History {
  readonly #openedAt = Date.now();
  readonly listing: Listing;
  readonly #threads: ThreadReader<RegisteredStart>[];

  /** Undefined if the folder has no history, and no thread has it for its own. */
  static async open(folder: string): Promise<History | undefined> {
    const path = realPathOf(folder);
    const readers = registeredThreads().filter((reader) => {
      const isOurs = reader.start.history !== undefined && realPathOf(reader.start.history) === path;
      if (!isOurs) reader.release();
      return isOurs;
    });
    await untilCollected(readers);
    const threads = readers.filter((reader) => !reader.cell('isCollected'));
    const listing = await listHistory(folder).catch((error): Listing => {
      if (error.code !== 'ENOENT') throw error;
      return { parts: [], hours: [], drafts: [] };
    });
    return listing.parts.length + listing.hours.length + threads.length > 0
      ? new History(listing, threads)
      : undefined;
  }

  private constructor(listing: Listing, threads: ThreadReader<RegisteredStart>[]) {
    this.listing = listing;
    this.#threads = threads;
  }

  /** At most five minutes later than the last that it has. */
  get end(): number {
    const { parts, hours } = this.listing;
    const lastOfFiles =
      parts.length > 0 ? highest(parts, ({ to }) => to) : highest(hours, ({ hour }) => hour + HOUR_MS);
    return this.#threads.length > 0 ? Date.now() : Math.min(Date.now(), lastOfFiles);
  }

  /** A period with no start is one day long. */
  async read({ from, to }: Period): Promise<ReadPeriod> {
    const period = { from: from === -Infinity ? Math.min(to, this.end) - DAY_MS : from, to };
    const files = await this.#choose(period);
    const about = await this.#latestHeader(files);
    const flaws: string[] = [];
    if (!about) return { run: undefined, flaws };
    const window = new Window(about, period);
    for (const { name, path, bytes } of files) {
      const flaw = await readEntries(path, (header) => window.open(header)).catch((error) => {
        if (error instanceof NewerVersionError || error.code === 'EACCES') throw error;
        // A writer creates a part before it fills it, and removes old ones at any time.
        return bytes === 0 || error.code === 'ENOENT' ? null : (error as Error).message;
      });
      if (flaw) flaws.push(`"${name}" could not be read whole: ${flaw}`);
    }
    // Last, so that a collector cannot have moved anything from here to a file that is then read too.
    for (const reader of this.#threads) this.#addTail(reader, window);
    const hours = files.flatMap(({ thinned }) => thinned ?? []);
    const thinned = {
      until: highest(hours, ({ until }) => until),
      slotMs: highest(hours, ({ slotMs }) => slotMs),
      sampleMs: highest(hours, ({ sampleMs }) => sampleMs),
      droppedThreads: sum(hours, ({ droppedThreads }) => droppedThreads),
    };
    return { run: window.finish(hours.length > 0 ? thinned : null), flaws };
  }

  async #latestHeader(files: readonly Stored[]): Promise<Header | undefined> {
    for (const { path } of files.toReversed()) {
      const header = await headerIn(path);
      if (header?.command.length) return header;
    }
    return this.#threads.length > 0 ? headerOf(this.#threads[0].start) : undefined;
  }

  #addTail(reader: ThreadReader<RegisteredStart>, window: Window): void {
    const tail = tailOf(reader);
    const [start, ...introduction] = tail.introduction();
    const track = window.tracks.of(start, headerOf(reader.start));
    track.isLive = reader.isAlive;
    // A collector holds up to a second of records, which would count as lost.
    const isBeingSaved =
      hasCollector(reader) && this.#openedAt - track.seenAt < IDLE_EVERY_MS + SAVED_WITHIN_MS;
    if (!track.isPastPeriod && !isBeingSaved)
      for (const entry of [...introduction, ...tail.take(true)]) track.add(entry);
  }

  /** In order. An hour is read from its parts if they are all there and few enough, the newest hours first. */
  async #choose(period: Period): Promise<Chosen[]> {
    const { parts, hours } = this.listing;
    const wanted = parts.filter((part) => overlaps(part, period));
    const left = { ...DETAIL };
    const chosen: Chosen[] = [];
    const all = new Set([...hours, ...wanted].map(({ hour }) => hour));
    for (const hour of [...all].sort((a, b) => b - a)) {
      if (hour + HOUR_MS + PART_MS <= period.from) break;
      const ofHour = wanted.filter((part) => part.hour === hour);
      const file = hours.find((each) => each.hour === hour);
      const thinning = file && (await headerIn(file.path))?.thinning;
      const sources = inSequence(thinning?.parts.flatMap((name) => partNamed(name) ?? []) ?? []);
      const stored = new Map(parts.map((part) => [part.name, part]));
      const needed = sources.filter((part) => overlaps(stored.get(part.name) ?? part, period));
      const bytes = sum(needed, ({ name }) => stored.get(name)?.bytes ?? Infinity);
      if (!file || !thinning || (bytes <= left.bytes && needed.length <= left.parts)) {
        left.bytes -= bytes;
        left.parts -= needed.length;
        chosen.unshift(...ofHour);
        continue;
      }
      // So that the report can say up to when it lacks detail.
      left.bytes = 0;
      const until = highest(needed, ({ name, to }) => stored.get(name)?.to ?? to);
      const thinnedParts = new Set(thinning.parts);
      chosen.unshift(
        { ...file, thinned: { ...thinning, until } },
        ...ofHour.filter(({ name }) => !thinnedParts.has(name)),
      );
    }
    return chosen;
  }
}
