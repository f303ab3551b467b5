// Decides which requests and labels are followed across `await`. Following one costs a few
// microseconds, so all are followed only while they are slow or few. Otherwise only suspects are:
// those like one that was open while the loop was blocked.
import { isWordLike, segmentsOf } from '../../model/routes.js';
import type { SharedMemory } from '../shared-memory.js';

/** All are followed while there is this much busy time for each. */
const BUSY_MS_FOR_EACH = 0.75;
/** Idle time counts for this much, which covers 25 a second. */
const WORTH_OF_IDLE_TIME = 0.02;
const MOST_CREDIT_MS = 150;
const MOST_DEBT_MS = 25;
const REVIEW_EVERY = { starts: 64, ms: 20 };
/** So many samples with no request starting or ending are a block, or close to one. */
const SAMPLES_IN_BLOCK = 3;
const SUSPECTED_FOR_MS = 3_600_000;
const MOST_SUSPECTS = 32;
const MOST_SEGMENTS_COMPARED = 6;
/** An open suspect keeps the async hook on for this long at most. */
const LONGEST_SUSPECT_MS = 10_000;
/** The second is more than a server's traffic needs, and less than a loop of bare awaits makes. */
const HOOK_CALLS_PER_MS = { usual: 100, withSuspect: 2000 };

export interface LoopClock {
  memory: SharedMemory;
  now(): number;
}

/** A regular expression: the segments that the route's pattern has too, or else the first, and anything between. */
function urlsLike(path: string, pattern: string | undefined): string {
  const segments = segmentsOf(path).slice(0, MOST_SEGMENTS_COMPARED);
  const isFixed = (segment: string): boolean =>
    /^[\w-]+$/.test(segment) && `/${pattern ?? segments[0]}/`.includes(`/${segment}/`) && isWordLike(segment);
  const compared = segments.slice(0, segments.findLastIndex(isFixed) + 1);
  return compared.map((segment) => `/${isFixed(segment) ? segment : '[^/]*'}`).join('');
}

export class Budget {
  /** Whether there is enough for all. */
  coversAll = true;
  readonly #clock: LoopClock;
  readonly #onShort: () => void;
  #credit = MOST_CREDIT_MS;
  #starts = 0;
  #reviewedAt: number;
  #waitAtReview: number;
  #samplesAtLastEvent: number;
  /** The serial number of a sample in the latest block, and when that block was noticed. */
  #block = { sample: -1, noticedAt: -Infinity };
  /** The source of each suspect's regular expression, oldest first, and until when it is suspected. */
  readonly #suspects = new Map<string, number>();
  #suspectUrls: RegExp | undefined;
  #openSuspects = 0;
  #suspectOpenUntil = 0;
  #labelOpenUntil = 0;

  /** `onShort` is called at each review that finds nothing to follow. */
  constructor(clock: LoopClock, onShort: () => void) {
    this.#clock = clock;
    this.#onShort = onShort;
    this.#reviewedAt = clock.now();
    this.#waitAtReview = clock.memory.waitTime;
    this.#samplesAtLastEvent = clock.memory.samplesTaken;
  }

  /** For the start of each request and label. Returns the number of samples so far. */
  noteStart(): number {
    const isDue = this.#clock.memory.phaseStart - this.#reviewedAt > REVIEW_EVERY.ms;
    if (++this.#starts >= REVIEW_EVERY.starts || isDue) this.#review();
    return this.#lookForBlock();
  }

  /** A block in the synchronous part has its name anyway. */
  noteSynchronousEnd(): void {
    this.#samplesAtLastEvent = this.#clock.memory.samplesTaken;
  }

  /** For the end of each request. Returns whether it was open during a block. */
  noteEnd(samplesAtStart: number, wasSuspect: boolean): boolean {
    if (wasSuspect) this.#openSuspects--;
    this.#lookForBlock();
    return samplesAtStart < this.#block.sample;
  }

  suspect(path: string, pattern: string | undefined): void {
    const urls = urlsLike(path, pattern);
    const isNew = !this.#suspects.delete(urls);
    this.#suspects.set(urls, this.#block.noticedAt + SUSPECTED_FOR_MS);
    if (this.#suspects.size > MOST_SUSPECTS) this.#suspects.delete([...this.#suspects.keys()][0]);
    if (isNew) this.#compileSuspects();
  }

  /** If it returns true, `noteEnd` must be told so. */
  opensSuspect(url: string): boolean {
    if (!this.#suspectUrls?.test(url)) return false;
    this.#openSuspects++;
    this.#suspectOpenUntil = this.#reviewedAt + LONGEST_SUSPECT_MS;
    return true;
  }

  /** Nobody hears when labelled work ends, so any block makes suspects of all labels. */
  suspectsLabels(): boolean {
    if (this.#reviewedAt - this.#block.noticedAt > SUSPECTED_FOR_MS) return false;
    this.#labelOpenUntil = this.#reviewedAt + LONGEST_SUSPECT_MS;
    return true;
  }

  hookCallsPerMs(now: number): number {
    return HOOK_CALLS_PER_MS[this.hasOpenSuspect(now) ? 'withSuspect' : 'usual'];
  }

  hasOpenSuspect(now = this.#reviewedAt): boolean {
    return (this.#openSuspects > 0 && now < this.#suspectOpenUntil) || now < this.#labelOpenUntil;
  }

  #lookForBlock(): number {
    const samples = this.#clock.memory.samplesTaken;
    if (samples - this.#samplesAtLastEvent >= SAMPLES_IN_BLOCK)
      this.#block = { sample: samples, noticedAt: this.#clock.now() };
    this.#samplesAtLastEvent = samples;
    return samples;
  }

  #review(): void {
    const now = this.#clock.now();
    const { waitTime } = this.#clock.memory;
    const idle = waitTime - this.#waitAtReview;
    const earned = now - this.#reviewedAt - idle * (1 - WORTH_OF_IDLE_TIME);
    const credit = this.#credit + earned - this.#starts * BUSY_MS_FOR_EACH;
    this.#credit = Math.max(-MOST_DEBT_MS, Math.min(MOST_CREDIT_MS, credit));
    this.coversAll = credit > 0;
    this.#starts = 0;
    this.#reviewedAt = now;
    this.#waitAtReview = waitTime;
    if (this.#suspectUrls) this.#dropOldSuspect(now);
    if (!this.coversAll && !this.hasOpenSuspect(now)) this.#onShort();
  }

  #dropOldSuspect(now: number): void {
    const [[urls, until]] = this.#suspects;
    if (until < now && this.#suspects.delete(urls)) this.#compileSuspects();
  }

  #compileSuspects(): void {
    const sources = [...this.#suspects.keys()];
    this.#suspectUrls = sources.length > 0 ? new RegExp(`^(?:${sources.join('|')})`, 'i') : undefined;
  }
}
