// What is followed across `await` even where the budget is short. After a block without a name,
// everything is, until that code blocks again. From then on only the work that it belonged to is.
import { isApplicationFrame, isOwnFrame } from '../../model/frame.js';
import type { RawBlock, RawSamples } from '../../model/record.js';
import { isWordLike, segmentsOf } from '../../model/routes.js';

/** Fewer are no block: the thread was collecting garbage, or had no CPU. */
export const SAMPLES_IN_BLOCK = 3;
/** By this time, work that began before it could be followed is taken to be over. */
export const LONGEST_WORK_MS = 10_000;
const REMEMBERED_FOR_MS = 3_600_000;
const MOST_REMEMBERED = 32;
const MOST_SEGMENTS_COMPARED = 6;
const LABELS = 'labels';

/** Keys that are forgotten an hour after they were last added. */
class Recent {
  /** Oldest first. */
  readonly addedAt = new Map<string, number>();

  add(key: string, now: number): void {
    this.addedAt.delete(key);
    this.addedAt.set(key, now);
  }

  /** Returns whether there was one to forget. */
  forgetOldest(now: number): boolean {
    for (const [key, time] of this.addedAt)
      return (
        (now - time > REMEMBERED_FOR_MS || this.addedAt.size > MOST_REMEMBERED) && this.addedAt.delete(key)
      );
    return false;
  }
}

/** A regular expression: the segments that the route's pattern has too, or else the first, and anything between. */
function urlsLike(path: string, pattern: string | undefined): string {
  const segments = segmentsOf(path).slice(0, MOST_SEGMENTS_COMPARED);
  const isFixed = (segment: string): boolean =>
    isWordLike(segment) && `/${pattern ?? segments[0]}/`.includes(`/${segment}/`);
  const compared = segments.slice(0, segments.findLastIndex(isFixed) + 1);
  return compared.map((segment) => `/${isFixed(segment) ? segment : '[^/]*'}`).join('');
}

/** The function that a block's callback began in, and the serial numbers of its samples. */
export function codeOf({ start, duration }: RawBlock, { samples, stacks, frames, scripts }: RawSamples) {
  const serials = new Map<string, number[]>();
  for (const { time, stack, serial } of samples) {
    if (time < start || time > start + duration) continue;
    const places = stacks[stack].map((frame) => ({
      file: scripts[frames[frame][1]].url,
      frame: frames[frame],
    }));
    const outermost = places.findLast(isOwnFrame) ?? places.findLast(isApplicationFrame);
    const code = outermost && `${outermost.file}:${outermost.frame[4]}:${outermost.frame[5]}`;
    if (code) serials.set(code, [...(serials.get(code) ?? []), serial]);
  }
  const [most] = [...serials].sort(([, one], [, other]) => other.length - one.length);
  return most?.[1].length >= SAMPLES_IN_BLOCK ? { code: most[0], serials: most[1] } : undefined;
}

export class Suspects {
  /** Undefined while no request is suspected. */
  urls: RegExp | undefined;
  /** Code that has blocked once, without a name. */
  readonly #wanted = new Recent();
  /** Code that had none even when everything was followed, such as a timer's. */
  readonly #nobodys = new Recent();
  /** Sources of `urls`, and LABELS. */
  readonly #work = new Recent();

  get wantsEverything(): boolean {
    return this.#wanted.addedAt.size > 0;
  }

  get wantsLabels(): boolean {
    return this.#work.addedAt.has(LABELS);
  }

  addRequest(path: string, pattern: string | undefined, now: number): void {
    this.#work.add(urlsLike(path, pattern), now);
    this.#compile();
  }

  addLabels(now: number): void {
    this.#work.add(LABELS, now);
  }

  noteBlock(code: string, hadName: boolean, now: number): void {
    const wantedAt = this.#wanted.addedAt.get(code);
    if (hadName) {
      this.#wanted.addedAt.delete(code);
      this.#nobodys.addedAt.delete(code);
    } else if (this.#nobodys.addedAt.has(code) || now - (wantedAt ?? now) > LONGEST_WORK_MS) {
      this.#wanted.addedAt.delete(code);
      this.#nobodys.add(code, now);
    } else if (wantedAt === undefined) {
      this.#wanted.add(code, now);
    }
  }

  forgetOld(now: number): void {
    this.#wanted.forgetOldest(now);
    this.#nobodys.forgetOldest(now);
    if (this.#work.forgetOldest(now)) this.#compile();
  }

  #compile(): void {
    const sources = [...this.#work.addedAt.keys()].filter((source) => source !== LABELS);
    this.urls = sources.length > 0 ? new RegExp(`^(?:${sources.join('|')})`, 'i') : undefined;
  }
}
