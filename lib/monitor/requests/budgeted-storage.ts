// An AsyncLocalStorage for where V8 does not carry stores, and an async hook has to. A hook makes
// `await` several times slower, so it is on only while its cost fits a budget. Without it, a store
// lasts for the callback that entered it.
import { createHook, executionAsyncResource } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import process from 'node:process';

// A call of a hook takes up to 0.3 µs in a server. So these allow 1.5 ms at once, and 3% of the time.
const MOST_CALLS = 5000;
const CALLS_PER_MS = 100;

const kStore = Symbol('loopscope.store');
const { nextTick } = process;
const { queueMicrotask } = globalThis;
const { min } = Math;
const now = performance.now.bind(performance);

interface Resource<Store> {
  [kStore]?: Store;
}

export class BudgetedStorage<Store> {
  readonly #onChange: (store: Store | undefined) => void;
  readonly #hook = createHook({
    init: (_id, _type, _trigger, resource: Resource<Store>) => {
      if (this.#spend() && this.#current !== undefined) resource[kStore] = this.#current;
    },
    before: () => {
      if (!this.#spend()) return;
      this.#outer.push(this.#current);
      this.#changeTo((executionAsyncResource() as Resource<Store>)[kStore]);
    },
    after: () => {
      if (this.#spend()) this.#changeTo(this.#outer.pop());
    },
  });
  #current: Store | undefined;
  #outer: (Store | undefined)[] = [];
  #isHooked = false;
  #callsLeft = MOST_CALLS;
  #refilledAt = 0;

  constructor(onChange: (store: Store | undefined) => void) {
    this.#onChange = onChange;
  }

  /** For the start of a callback from Node. */
  enterWith(store: Store): void {
    if (!this.#isHooked) {
      // No hook saw this callback begin, so none may see it end.
      nextTick(this.#leaveAll);
      // Waiting for the whole budget keeps the hook from going on and off for each request.
      this.#isHooked = this.#refill() === MOST_CALLS;
      if (this.#isHooked) this.#hook.enable();
    }
    this.#changeTo(store);
  }

  run<Result>(store: Store, work: () => Result): Result {
    const outer = this.#current;
    this.#changeTo(store);
    try {
      return work();
    } finally {
      // If the hook went off meanwhile, nothing would ever end the outer store.
      this.#changeTo(this.#current === store ? outer : undefined);
    }
  }

  disable(): void {
    this.#isHooked = false;
    this.#leaveAll();
    // A hook that is disabled from inside a hook leaves Node's promise hooks on.
    queueMicrotask(() => this.#isHooked || this.#hook.disable());
  }

  readonly #leaveAll = (): void => {
    this.#outer = [];
    this.#changeTo(undefined);
  };

  #changeTo(store: Store | undefined): void {
    this.#current = store;
    this.#onChange(store);
  }

  #refill(): number {
    const time = now();
    this.#callsLeft = min(MOST_CALLS, this.#callsLeft + (time - this.#refilledAt) * CALLS_PER_MS);
    this.#refilledAt = time;
    return this.#callsLeft;
  }

  /** Returns whether the hook is still on. */
  #spend(): boolean {
    if (this.#isHooked && --this.#callsLeft <= 0 && this.#refill() < CALLS_PER_MS) this.disable();
    return this.#isHooked;
  }
}
