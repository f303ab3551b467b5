import type { CodeSample } from '../../analysis/samples.js';
import { CallTree, GARBAGE_COLLECTOR, placeholder } from '../../model/call-tree.js';
import type { Frame } from '../../model/frame.js';
import { routeOf } from '../../model/names.js';

const SLICE_MS = 60_000;
const PROFILE_MS = 5 * SLICE_MS;
const SLICE_BYTES = 2 * 1024 * 1024;
const NATIVE = placeholder('(native code)');

/** A sample's labels are the outermost frame of its stack, so one limit bounds both. */
type LabelledFrame = Frame & { original?: Frame; labels?: Record<string, string> };

/** Where an application's busy time went in the last five minutes, in bounded memory. */
export class RecentProfile {
  readonly #now: () => number;
  readonly #start: number;
  #slices: { start: number; tree: CallTree<LabelledFrame> }[] = [];

  constructor(now: () => number) {
    this.#now = now;
    this.#start = now();
  }

  add(thread: { process: string; thread_id: string }, samples: readonly CodeSample[]): void {
    const now = this.#now();
    let latest = this.#slices.at(-1);
    if (!latest || now - latest.start >= SLICE_MS) {
      latest = { start: now, tree: new CallTree('busy', SLICE_BYTES) };
      this.#slices = [...this.#recent(), latest];
    }
    for (const { stack, state, weight, context } of samples) {
      if (weight <= 0) continue;
      const route = routeOf(context?.store);
      const labels = { thread_id: thread.thread_id, ...(route && { route }), process: thread.process };
      const frames = state === 'gc' ? [GARBAGE_COLLECTOR, ...stack] : stack.length > 0 ? stack : [NATIVE];
      latest.tree.add([...frames, { ...placeholder(JSON.stringify(labels)), labels }], weight);
    }
  }

  /** Gzipped. Source maps are read only now. */
  toPprof(): Buffer {
    // Loaded only now, because it and node:zlib take memory.
    const { encodePprof } = require('../../exporters/pprof.js') as typeof import('../../exporters/pprof.js');
    return encodePprof<LabelledFrame>(
      this.#recent().map(({ tree }) => tree.root),
      Math.min(PROFILE_MS, this.#now() - this.#start),
      (stack) => ({
        stack: stack.filter(({ labels }) => !labels).map((frame) => frame.original ?? frame),
        labels: stack.at(-1)?.labels ?? {},
      }),
    );
  }

  #recent(): { start: number; tree: CallTree<LabelledFrame> }[] {
    return this.#slices.filter(({ start }) => this.#now() - start < PROFILE_MS);
  }
}
