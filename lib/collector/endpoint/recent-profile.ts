import type { CodeSample } from '../../analysis/samples.js';
import { CallTree, GARBAGE_COLLECTOR, placeholder } from '../../model/call-tree.js';
import type { Frame } from '../../model/frame.js';
import { routeOf } from '../../model/names.js';

const SLICE_MS = 60_000;
const SLICES = 5;
const SLICE_BYTES = 2 * 1024 * 1024;
const NATIVE = placeholder('(native code)');

/** A sample's labels are the outermost frame of its stack, so one limit bounds both. */
type LabelledFrame = Frame & { original?: Frame; labels?: Record<string, string> };

type Tree = CallTree<LabelledFrame>;

const newTree = (): Tree => new CallTree('busy', SLICE_BYTES);

/** Gzipped. Source maps are read only now. */
function toPprof(trees: readonly Tree[], duration: number): Buffer {
  // Loaded only now, because it and node:zlib take memory.
  const { encodePprof } = require('../../exporters/pprof.js') as typeof import('../../exporters/pprof.js');
  return encodePprof<LabelledFrame>(
    trees.map(({ root }) => root),
    duration,
    (stack) => ({
      stack: stack.filter(({ labels }) => !labels).map((frame) => frame.original ?? frame),
      labels: stack.at(-1)?.labels ?? {},
    }),
  );
}

/** Where an application's busy time went in the last five minutes, in bounded memory. */
export class RecentProfile {
  readonly #now: () => number;
  readonly #start: number;
  /** By the minute since the start. */
  readonly #slices = new Map<number, Tree>();
  readonly #windows = new Set<Tree>();

  constructor(now: () => number) {
    this.#now = now;
    this.#start = now();
  }

  add(thread: { process: string; thread_id: string }, samples: readonly CodeSample[]): void {
    const minute = this.#dropOldSlices();
    const latest = this.#slices.get(minute) ?? newTree();
    this.#slices.set(minute, latest);
    for (const { stack, state, weight, context } of samples) {
      if (weight <= 0) continue;
      const route = routeOf(context?.store);
      const labels = { thread_id: thread.thread_id, ...(route && { route }), process: thread.process };
      const frames = state === 'gc' ? [GARBAGE_COLLECTOR, ...stack] : stack.length > 0 ? stack : [NATIVE];
      const labelled = [...frames, { ...placeholder(JSON.stringify(labels)), labels }];
      for (const tree of [latest, ...this.#windows]) tree.add(labelled, weight);
    }
  }

  toPprof(): Buffer {
    const firstMinute = Math.max(0, this.#dropOldSlices() - SLICES + 1);
    return toPprof([...this.#slices.values()], this.#now() - this.#start - firstMinute * SLICE_MS);
  }

  /** Collects the samples that come from now on, so that windows in a row have each exactly once. */
  openWindow(): { toPprof(): Buffer; close(): void } {
    const [tree, start] = [newTree(), this.#now()];
    this.#windows.add(tree);
    return {
      toPprof: () => toPprof([tree], this.#now() - start),
      close: () => void this.#windows.delete(tree),
    };
  }

  /** Returns the present minute. */
  #dropOldSlices(): number {
    const present = Math.floor((this.#now() - this.#start) / SLICE_MS);
    for (const minute of this.#slices.keys()) if (minute <= present - SLICES) this.#slices.delete(minute);
    return present;
  }
}
