// Decides which requests and labels are followed across `await`.
import type { RawSamples, RawStall } from '../../model/record.js';
import type { ContextNote } from '../contexts.js';
import { runningProbe } from '../probe.js';
import { Budget, type LoopClock } from './budget.js';
import { codeOf, LONGEST_WORK_MS, SAMPLES_IN_BLOCK, Suspects } from './suspects.js';

/** On a fast CPU, a server at full load makes 2,000, and a loop of bare awaits 20,000. The second lies between. */
const HOOK_CALLS_PER_MS = { usual: 100, withSuspect: 5000 };

class Policy {
  readonly suspects = new Suspects();
  /** That of the monitor whose samples are named. Without one, nothing is followed. */
  clock: LoopClock | undefined;
  /** Whatever it costs. */
  followsAll = false;
  /** Called at each review that finds nothing to follow. */
  onNothingToFollow = (): void => {};
  #budget: Budget | undefined;
  #openSuspects = 0;
  #suspectOpenUntil = 0;
  #labelOpenUntil = 0;
  /** When work last went unfollowed. */
  #shortAt = -Infinity;

  /** Undefined while no monitor runs. */
  get budget(): Budget | undefined {
    const probe = runningProbe();
    const memory = (this.clock ?? probe)?.memory;
    if (memory !== this.#budget?.clock.memory)
      this.#budget = probe && new Budget(this.clock ?? { memory: probe.memory, now: probe.native.now });
    return this.#budget;
  }

  /** Whether the work that starts now gets all that there is, as opposed to a sample of it. */
  get coversAll(): boolean {
    return this.followsAll || this.#budget?.coversAll !== false || this.suspects.wantsEverything;
  }

  get #recently(): number {
    return this.#budget?.reviewedAt ?? 0;
  }

  noteStarts(count: number): void {
    if (!this.budget?.noteStarts(count)) return;
    this.suspects.forgetOld(this.#recently);
    if (this.coversAll) return;
    this.noteShortfall();
    if (!this.hasOpenSuspect()) this.onNothingToFollow();
  }

  noteShortfall(): void {
    this.#shortAt = this.clock?.now() ?? -Infinity;
  }

  /** If it returns true, `closeSuspect` must follow. */
  opensSuspect(url: string): boolean {
    if (!this.clock || !this.suspects.urls?.test(url)) return false;
    this.#openSuspects++;
    this.#suspectOpenUntil = this.#recently + LONGEST_WORK_MS;
    return true;
  }

  closeSuspect(): void {
    this.#openSuspects--;
  }

  /** Nobody hears when labelled work ends. */
  followsLabel(): boolean {
    this.noteStarts(1);
    if (this.suspects.wantsLabels) this.#labelOpenUntil = this.#recently + LONGEST_WORK_MS;
    return this.suspects.wantsLabels || this.coversAll;
  }

  hasOpenSuspect(now = this.#recently): boolean {
    const hasRequest = this.#openSuspects > 0 && now < this.#suspectOpenUntil;
    return hasRequest || now < this.#labelOpenUntil || this.suspects.wantsEverything;
  }

  hookCallsPerMs(now: number): number {
    if (this.followsAll) return Number.MAX_VALUE;
    return HOOK_CALLS_PER_MS[this.hasOpenSuspect(now) ? 'withSuspect' : 'usual'];
  }

  /** `suspect` is given each context that had a block. The samples are fetched only if a name may have been missed. */
  noteStall(
    { blocks = [], start }: RawStall,
    threshold: number,
    notes: readonly ContextNote[],
    fetchSamples: () => RawSamples,
    suspect: (context: unknown, now: number) => void,
  ): void {
    const long = blocks.filter(({ callbacks, duration }) => callbacks === 1 && duration >= threshold);
    if (long.length === 0 || this.followsAll) return;
    const counts = new Map<unknown, number>();
    for (const { first, last, store } of notes)
      counts.set(store, (counts.get(store) ?? 0) + last - first + 1);
    for (const [context, count] of counts) if (context && count >= SAMPLES_IN_BLOCK) suspect(context, start);

    if (start - this.#shortAt > LONGEST_WORK_MS && !this.suspects.wantsEverything) return;
    const isNamed = (serial: number): boolean =>
      notes.some(({ first, last, store }) => store && serial >= first && serial <= last);
    const samples = fetchSamples();
    for (const found of long.map((block) => codeOf(block, samples)))
      if (found) this.suspects.noteBlock(found.code, found.serials.some(isNamed), start);
  }
}

export const policy = new Policy();
