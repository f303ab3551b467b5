// Finds out which store of an AsyncLocalStorage was current at each sample.
import { type AsyncLocalStorage, createHook } from 'node:async_hooks';
import type { RawSamples, RawStall } from '../model/record.js';
import type { NativeProbe } from './binding.js';
import type { SharedMemory } from './shared-memory.js';

// A stall that outlasts these has its context from its first seconds.
const MOST_NOTES = 2048;

export interface ContextSource<Store = unknown> {
  storage: AsyncLocalStorage<Store>;
  /** Gives a stall's `context`. It is called when the stretch ends. */
  describe(store: Store): unknown;
  /** Tells `follower` of stores that `storage` does not hold, until the result is called. */
  follow?(follower: Follower): () => void;
  /** Tells the followers of a store that it has not announced yet. */
  settle?(): void;
  /** `fetchSamples` waits for the watchdog. */
  onStall?(
    raw: RawStall,
    threshold: number,
    notes: readonly ContextNote[],
    fetchSamples: () => RawSamples,
  ): void;
  /** How the watchdog finds the current store and describes it, when the thread is stuck. */
  clues?: { cell: object; paths: string };
}

export interface Follower {
  /** To be called with each store that becomes the current one. One that `isBackdated` has been so since the last. */
  onChange(store: unknown, isBackdated?: boolean): void;
  /** Whether samples find the store of `storage` by themselves. Otherwise `onChange` is all that they know. */
  readsStorage: boolean;
  memory: SharedMemory;
  now(): number;
}

/** The samples from `first` to `last`, by serial number, had this store. */
export interface ContextNote {
  first: number;
  last: number;
  store: unknown;
}

type Callback = (...args: unknown[]) => unknown;

/** For any AsyncLocalStorage. */
function followByHook(storage: AsyncLocalStorage<unknown>, onChange: (store: unknown) => void): () => void {
  const outer: unknown[] = [];
  let current: unknown;

  function changeTo(store: unknown): unknown {
    const leaving = current;
    current = store;
    onChange(store);
    return leaving;
  }
  changeTo(storage.getStore());

  const { run, exit, enterWith } = storage;
  const within = (store: unknown, method: Callback, args: unknown[]): unknown => {
    const leaving = changeTo(store);
    try {
      return method.apply(storage, args);
    } finally {
      changeTo(leaving);
    }
  };
  const standIns = {
    run: (...args: unknown[]) => within(args[0], run as Callback, args),
    exit: (...args: unknown[]) => within(undefined, exit as Callback, args),
    enterWith(store: unknown): void {
      changeTo(store);
      enterWith.call(storage, store);
    },
  };
  const earlier = Object.getOwnPropertyDescriptors(storage);
  for (const [name, value] of Object.entries(standIns))
    Reflect.defineProperty(storage, name, { value, configurable: true, writable: true });
  const hook = createHook({
    before: () => void outer.push(changeTo(storage.getStore())),
    after: () => void changeTo(outer.pop()),
  }).enable();

  return () => {
    hook.disable();
    for (const [name, standIn] of Object.entries(standIns)) {
      // Another may have stood in for ours since, and still calls it.
      if (Reflect.get(storage, name) !== standIn) continue;
      if (Object.hasOwn(earlier, name)) Reflect.defineProperty(storage, name, earlier[name]);
      else Reflect.deleteProperty(storage, name);
    }
  };
}

/**
 * Where V8 does not hold a store, a sample cannot read it. So each change of store looks
 * whether samples have been taken since the last, and gives them the store that is leaving.
 */
function followChanges(
  { storage, follow = ({ onChange }) => followByHook(storage, onChange) }: ContextSource,
  follower: Omit<Follower, 'onChange'>,
  note: (note: ContextNote) => void,
): { flush(): void; stop(): void } {
  const { memory, readsStorage } = follower;
  let current: unknown;
  let seen = memory.samplesTaken;
  let active = true;

  function changeTo(store: unknown, isBackdated = false): void {
    const taken = isBackdated ? seen : memory.samplesTaken;
    if (taken !== seen && active && (current !== undefined || !readsStorage))
      note({ first: seen + 1, last: taken, store: current });
    seen = taken;
    current = store;
  }

  const stopFollowing = follow({ ...follower, onChange: changeTo });
  return {
    flush: () => changeTo(current),
    stop() {
      active = false;
      stopFollowing();
    },
  };
}

interface Tracked {
  /** Their stores have not been described yet. */
  fresh: ContextNote[];
  described: ContextNote[];
  follower?: ReturnType<typeof followChanges>;
}

export class Contexts {
  readonly #native: NativeProbe;
  readonly #memory: SharedMemory;
  readonly #tracked = new Map<ContextSource, Tracked>();

  constructor(native: NativeProbe, memory: SharedMemory) {
    this.#native = native;
    this.#memory = memory;
  }

  /** Tracks exactly these. The watchdog must be running if there are any. */
  track(sources: readonly ContextSource[]): void {
    for (const [source, { follower }] of this.#tracked) {
      if (sources.includes(source)) continue;
      follower?.stop();
      this.#tracked.delete(source);
    }
    for (const source of sources) {
      if (this.#tracked.has(source)) continue;
      const tracked: Tracked = { fresh: [], described: [] };
      const note = (each: ContextNote): void => {
        if (tracked.fresh.length < MOST_NOTES) tracked.fresh.push(each);
        if (each.store !== undefined) this.#memory.noteSampledStore();
      };
      const readsStorage = this.#samplesRead(source.storage);
      const follower = { readsStorage, memory: this.#memory, now: this.#native.now };
      if (source.follow || !readsStorage) tracked.follower = followChanges(source, follower, note);
      if (source.clues) this.#native.setCell(source.clues.cell, source.clues.paths);
      this.#tracked.set(source, tracked);
    }
  }

  #samplesRead(storage: AsyncLocalStorage<unknown>): boolean {
    // This one keeps its stores on async resources, and trying it would turn its hooks on for good.
    if ('kResourceStore' in storage) return false;
    return storage.run({}, () => this.#native.findContextField());
  }

  /** Describes the stores of all samples so far, and passes each new note to `onNote`. */
  collect(onNote: (source: ContextSource, note: ContextNote) => void): void {
    if (this.#tracked.size === 0) return;
    const sampled = this.#native.takeContexts();
    for (const [source, { fresh, described, follower }] of this.#tracked) {
      source.settle?.();
      follower?.flush();
      const noted = [...fresh];
      for (let index = 0; index < sampled.length; index += 2) {
        const serial = sampled[index] as number;
        if (noted.some(({ first, last }) => serial >= first && serial <= last)) continue;
        const stores = sampled[index + 1] as Map<unknown, unknown> | undefined;
        fresh.push({ first: serial, last: serial, store: stores?.get(source.storage) });
      }
      const descriptions = new Map<unknown, unknown>([[undefined, undefined]]);
      for (const note of fresh.splice(0)) {
        if (!descriptions.has(note.store)) descriptions.set(note.store, source.describe(note.store));
        note.store = descriptions.get(note.store);
        described.push(note);
        onNote(source, note);
      }
    }
  }

  noteStall(raw: RawStall, threshold: number, fetchSamples: () => RawSamples): void {
    for (const [source, { described }] of this.#tracked)
      source.onStall?.(raw, threshold, described, fetchSamples);
  }

  notesOf(source: ContextSource): ContextNote[] {
    return [...(this.#tracked.get(source)?.described ?? [])];
  }

  /** Lets go of the stores, once no stall can need them. */
  forget(): void {
    for (const { described } of this.#tracked.values()) described.length = 0;
  }
}
