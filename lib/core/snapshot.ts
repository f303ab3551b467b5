import { inspect } from 'node:util';
import { type Accounts, addAccounts, subtractAccounts } from './accounts.js';
import { cutBins, endedBins, signedBins } from './bins.js';
import { DelayDistribution } from './delay.js';
import { CountedDistribution, type Distribution } from './distribution.js';
import { invalidArgument, withCode } from './errors.js';
import { byPhase, type Phase } from './phases.js';
import type { SnapshotJSON } from './snapshot-json.js';

// Loaded when first needed, to keep them out of every program's start-up.
const json = (): typeof import('./snapshot-json.js') => require('./snapshot-json.js');
const text = (): typeof import('./snapshot-text.js') => require('./snapshot-text.js');

/** What a loop did in a span of time. It never changes. Durations are in milliseconds. */
export class Snapshot {
  /** When the span began, on the `performance.now()` timeline of its thread. */
  readonly start: number;
  readonly elapsed: number;
  readonly busyTime: number;
  /** Time asleep in the kernel. It belongs to no phase. */
  readonly waitTime: number;
  /** `busyTime / elapsed`, from 0 to 1. */
  readonly utilization: number;
  readonly iterations: number;
  /** I/O events that the loop handled. */
  readonly events: number;
  /** Those of them that were already waiting when the loop polled. */
  readonly eventsWaiting: number;
  readonly stalls: number;
  /** `phase` and `timer` events that overflowed their buffer. The figures here still include them. */
  readonly dropped: number;

  readonly #accounts: Accounts;
  #delay?: Distribution;
  #busy?: Distribution;
  #timerLateness?: Distribution;
  #phases?: Record<Phase, Distribution>;

  /** @internal */
  constructor(accounts: Accounts) {
    this.#accounts = accounts;
    this.start = accounts.start;
    this.elapsed = accounts.elapsed;
    this.busyTime = Math.max(0, accounts.elapsed - accounts.waitTime);
    this.waitTime = accounts.waitTime;
    this.utilization = accounts.elapsed && this.busyTime / accounts.elapsed;
    this.iterations = accounts.iterations;
    this.events = accounts.events;
    this.eventsWaiting = accounts.eventsWaiting;
    this.stalls = accounts.stalls;
    this.dropped = accounts.dropped;
  }

  /** How long an event arriving at a random instant waits until the loop next polls. */
  get delay(): Distribution {
    this.#delay ??= new DelayDistribution(cutBins(this.#accounts.busy), this.elapsed);
    return this.#delay;
  }

  /** The busy stretches that ended in the span. */
  get busy(): Distribution {
    this.#busy ??= new CountedDistribution(endedBins(this.#accounts.busy));
    return this.#busy;
  }

  /** When each timer's callback began, minus when it was due. Null if timers were not measured. */
  get timerLateness(): Distribution | null {
    const { timers } = this.#accounts;
    if (timers === null) return null;
    this.#timerLateness ??= new CountedDistribution(signedBins(timers.late, timers.early));
    return this.#timerLateness;
  }

  /** The runs of each phase, cut to the span. Their sums add up to `busyTime`. */
  get phases(): Readonly<Record<Phase, Distribution>> {
    this.#phases ??= byPhase((_, index) => new CountedDistribution(cutBins(this.#accounts.phases[index])));
    return this.#phases;
  }

  /** The window between an earlier snapshot of the same monitor and this one. */
  since(earlier: Snapshot): Snapshot {
    const before = Snapshot.#accountsOf('earlier', earlier);
    if (before.start !== this.start || before.elapsed > this.elapsed) {
      const problem = before.start === this.start ? 'a later one' : 'one that began at another time';
      throw withCode(
        'ERR_LOOPSCOPE_INVALID_ARGUMENT',
        new RangeError(
          `The argument "earlier" must be an earlier snapshot of the same monitor; received ${problem}`,
        ),
      );
    }
    return new Snapshot(subtractAccounts(this.#accounts, before));
  }

  /** Adds up windows, threads or processes, bucket by bucket. */
  static merge(snapshots: Iterable<Snapshot>): Snapshot {
    if (typeof snapshots?.[Symbol.iterator] !== 'function')
      throw invalidArgument('snapshots', 'a list of snapshots', snapshots);
    return new Snapshot(
      addAccounts(Array.from(snapshots, (each, index) => Snapshot.#accountsOf(`snapshots[${index}]`, each))),
    );
  }

  toJSON(): SnapshotJSON {
    return json().writeAccounts(this.#accounts, this);
  }

  /** Reads what `toJSON()` returned, or that as text or a Buffer. */
  static fromJSON(value: unknown): Snapshot {
    return new Snapshot(json().readAccounts(value));
  }

  toString(): string {
    return text().describeSnapshot(this);
  }

  [inspect.custom](): string {
    return this.toString();
  }

  static #accountsOf(name: string, value: unknown): Accounts {
    if (typeof value === 'object' && value !== null && #accounts in value) return value.#accounts;
    throw invalidArgument(name, 'a Snapshot (Snapshot.fromJSON reads one from JSON)', value);
  }
}
