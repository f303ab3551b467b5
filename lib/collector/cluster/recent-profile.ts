import type { CodeFrame, CodeSample } from '../../analysis/samples.js';
import type { Frame } from '../../model/frame.js';
import { routeOf } from '../../model/names.js';

export interface BusyProfile {
  frames: Frame[];
  /** A stack is a list of indexes into `frames`, innermost first. */
  samples: { stack: number[]; duration: number; labels: Record<string, string> }[];
}

const SLICE_MS = 60_000;
export const PROFILE_MS = 5 * SLICE_MS;
/** About what a slice may take of the heap. Past it, the time of new stacks goes to one frame. */
const SLICE_BYTES = 512 * 1024;
const ENTRY_OVERHEAD_BYTES = 100;

const placeholder = (name: string): CodeFrame => ({
  function: name,
  file: '',
  line: 0,
  column: 0,
  placed: false,
  original: { function: name, file: '', line: 0, column: 0 },
});
const GC = placeholder('(garbage collector)');
const NATIVE = placeholder('(native code)');
const OTHER = placeholder('(other stacks)');

/** The samples of a minute, added up by thread, route and stack. */
class Slice {
  readonly start: number;
  readonly #frames = new Map<string, { index: number; frame: CodeFrame }>();
  /** By the JSON of the thread id, the route and the stack. */
  readonly #durations = new Map<string, number>();
  #freeBytes = SLICE_BYTES;

  constructor(start: number) {
    this.start = start;
  }

  add(threadId: number, { stack, state, weight, context }: CodeSample): void {
    const frames = state === 'gc' ? [GC, ...stack] : stack.length > 0 ? stack : [NATIVE];
    const indexes = frames.map((frame) => this.#indexOf(frame));
    let key = JSON.stringify([threadId, routeOf(context?.store), indexes]);
    if (!this.#durations.has(key)) {
      if (this.#freeBytes > 0) this.#freeBytes -= key.length + ENTRY_OVERHEAD_BYTES;
      else key = JSON.stringify([null, null, [this.#indexOf(OTHER)]]);
    }
    this.#durations.set(key, (this.#durations.get(key) ?? 0) + weight);
  }

  toProfile(): BusyProfile {
    return {
      frames: Array.from(this.#frames.values(), ({ frame }) => frame.original),
      samples: Array.from(this.#durations, ([key, duration]) => {
        const [threadId, route, stack] = JSON.parse(key);
        const labels = { ...(threadId !== null && { thread_id: String(threadId) }), ...(route && { route }) };
        return { stack, duration, labels };
      }),
    };
  }

  #indexOf(frame: CodeFrame): number {
    const key = `${frame.function}\0${frame.file}\0${frame.line}\0${frame.column}`;
    const known = this.#frames.get(key);
    if (known) return known.index;
    if (this.#freeBytes <= 0 && frame !== OTHER) return this.#indexOf(OTHER);
    this.#freeBytes -= 2 * (key.length + ENTRY_OVERHEAD_BYTES);
    this.#frames.set(key, { index: this.#frames.size, frame });
    return this.#frames.size - 1;
  }
}

/** Where a process's busy time went in the last minutes, in bounded memory. */
export class RecentProfile {
  readonly #now: () => number;
  #slices: Slice[] = [];

  constructor(now: () => number) {
    this.#now = now;
  }

  add(threadId: number, samples: readonly CodeSample[]): void {
    const now = this.#now();
    let latest = this.#slices.at(-1);
    if (!latest || now - latest.start >= SLICE_MS) {
      latest = new Slice(now);
      this.#slices = [...this.#recent(), latest];
    }
    for (const sample of samples) if (sample.weight > 0) latest.add(threadId, sample);
  }

  /** Source maps are read only now. */
  read(): BusyProfile[] {
    return this.#recent().map((slice) => slice.toProfile());
  }

  #recent(): Slice[] {
    return this.#slices.filter(({ start }) => this.#now() - start < PROFILE_MS);
  }
}
