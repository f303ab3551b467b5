// Carries work across `await` and into callbacks where V8 does not, as before Node 24. An async hook
// makes `await` several times slower, so it is on only while its calls fit a budget.
import { createHook, executionAsyncResource } from 'node:async_hooks';
import { queueMicrotask } from '../../built-ins.js';

/** A call of the hook takes 0.1 to 0.3 µs, so this allows a millisecond or two at once. */
const MOST_CALLS = 10_000;
const FEWEST_CALLS = 100;

const kWork = Symbol('loopscope.work');
const { min } = Math;

interface Resource<Work> {
  [kWork]?: Work;
}

export interface HookOwner<Work> {
  now(): number;
  callsPerMs(now: number): number;
  onSpent(): void;
  /** What a promise or a callback that is made now belongs to. */
  toCarry(): Work | undefined;
  resume(work: Work | undefined): void;
}

export class BudgetedHook<Work> {
  readonly #owner: HookOwner<Work>;
  readonly #hook = createHook({
    init: (_id, _type, _trigger, resource: Resource<Work>) => {
      const work = this.#spend() ? this.#owner.toCarry() : undefined;
      if (work !== undefined) resource[kWork] = work;
    },
    before: () => {
      if (!this.#spend()) return;
      this.#outer.push(this.#resumed);
      this.#resume((executionAsyncResource() as Resource<Work>)[kWork]);
    },
    after: () => {
      if (this.#spend()) this.#resume(this.#outer.pop());
    },
  });
  #resumed: Work | undefined;
  #outer: (Work | undefined)[] = [];
  #isOn = false;
  #callsLeft = MOST_CALLS;
  #refilledAt = 0;

  constructor(owner: HookOwner<Work>) {
    this.#owner = owner;
  }

  /** Unless it `isUrgent`, it waits for the whole budget, so that the hook does not go on and off for each request. */
  enable(isUrgent: boolean): void {
    if (this.#isOn || this.#refill() < (isUrgent ? FEWEST_CALLS : MOST_CALLS)) return;
    this.#isOn = true;
    this.#hook.enable();
  }

  disable(): void {
    if (!this.#isOn) return;
    this.#isOn = false;
    this.#outer = [];
    this.#resume(undefined);
    // A hook that is disabled from inside a hook leaves Node's promise hooks on.
    queueMicrotask(() => this.#isOn || this.#hook.disable());
  }

  #resume(work: Work | undefined): void {
    if (work === this.#resumed) return;
    this.#resumed = work;
    this.#owner.resume(work);
  }

  #refill(): number {
    const now = this.#owner.now();
    const earned = (now - this.#refilledAt) * this.#owner.callsPerMs(now);
    this.#callsLeft = min(MOST_CALLS, this.#callsLeft + earned);
    this.#refilledAt = now;
    return this.#callsLeft;
  }

  /** Returns whether the hook is still on. */
  #spend(): boolean {
    if (!this.#isOn || --this.#callsLeft > 0 || this.#refill() >= FEWEST_CALLS) return this.#isOn;
    this.disable();
    this.#owner.onSpent();
    return false;
  }
}
