import { inspect } from 'node:util';
import { cutBins, endedBins, signedBins } from './bins.js';
import {
  addCounters,
  byName,
  type Counters,
  GC_KINDS,
  type GcKind,
  POOL_LANES,
  subtractCounters,
} from './counters.js';
import { DelayDistribution } from './delay.js';
import { CountedDistribution, type Distribution } from './distribution.js';
import { invalidArgument, withCode } from './errors.js';
import { byPhase, type Phase } from './phases.js';
import { readCounters, type SnapshotJSON, writeCounters } from './snapshot-json.js';
import { describeSnapshot } from './snapshot-text.js';

export interface ThreadPool {
  /** The number of threads. */
  readonly size: number;
  /** How long work has been queued at the end of the span. Such a wait is in `delay` once it is over. */
  readonly waiting: number;
  /** How long work submitted at a random instant waits for a thread. It has a count for each millisecond. */
  readonly delay: Distribution;
  /** The same for `dns.lookup`, which may use only half of the threads. */
  readonly dnsDelay: Distribution;
}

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

  readonly #counters: Counters;
  #delay?: Distribution;
  #busy?: Distribution;
  #timerLateness?: Distribution;
  #phases?: Record<Phase, Distribution>;
  #gc?: Record<GcKind, Distribution>;
  #threadPool?: ThreadPool;

  /** @internal */
  constructor(counters: Counters) {
    this.#counters = counters;
    this.start = counters.start;
    this.elapsed = counters.elapsed;
    this.busyTime = Math.max(0, counters.elapsed - counters.waitTime);
    this.waitTime = counters.waitTime;
    this.utilization = counters.elapsed && this.busyTime / counters.elapsed;
    this.iterations = counters.iterations;
    this.events = counters.events;
    this.eventsWaiting = counters.eventsWaiting;
    this.stalls = counters.stalls;
    this.dropped = counters.dropped;
  }

  /** How long an event arriving at a random instant waits until the loop next polls. */
  get delay(): Distribution {
    this.#delay ??= new DelayDistribution(cutBins(this.#counters.busy), this.elapsed);
    return this.#delay;
  }

  /** The busy stretches that ended in the span. */
  get busy(): Distribution {
    this.#busy ??= new CountedDistribution(endedBins(this.#counters.busy));
    return this.#busy;
  }

  /** When each timer's callback began, minus when it was due. Null if timers were not measured. */
  get timerLateness(): Distribution | null {
    const { timers } = this.#counters;
    if (timers === null) return null;
    this.#timerLateness ??= new CountedDistribution(signedBins(timers.late, timers.early));
    return this.#timerLateness;
  }

  /** The runs of each phase, cut to the span. Their sums add up to `busyTime`. */
  get phases(): Readonly<Record<Phase, Distribution>> {
    this.#phases ??= byPhase((_, index) => new CountedDistribution(cutBins(this.#counters.phases[index])));
    return this.#phases;
  }

  /** The pauses of each kind of garbage collection. Null if they were not measured. */
  get gc(): Readonly<Record<GcKind, Distribution>> | null {
    const { gc } = this.#counters;
    if (gc === null) return null;
    this.#gc ??= byName(GC_KINDS, (kind) => new CountedDistribution(endedBins(gc[kind])));
    return this.#gc;
  }

  /** libuv's thread pool, which the whole process shares. Null if it was not measured. */
  get threadPool(): ThreadPool | null {
    const pool = this.#counters.threadPool;
    if (pool === null) return null;
    this.#threadPool ??= {
      size: pool.size,
      waiting: pool.waiting,
      ...byName(POOL_LANES, (lane) => new CountedDistribution(endedBins(pool[lane]))),
    };
    return this.#threadPool;
  }

  /** The window between an earlier snapshot of the same monitor and this one. */
  since(earlier: Snapshot): Snapshot {
    const before = Snapshot.#countersOf('earlier', earlier);
    if (before.start !== this.start || before.elapsed > this.elapsed) {
      const problem = before.start === this.start ? 'a later one' : 'one that began at another time';
      throw withCode(
        'ERR_LOOPSCOPE_INVALID_ARGUMENT',
        new RangeError(
          `The argument "earlier" must be an earlier snapshot of the same monitor; received ${problem}`,
        ),
      );
    }
    return new Snapshot(subtractCounters(this.#counters, before));
  }

  /** Adds up windows, threads or processes, bucket by bucket. */
  static merge(snapshots: Iterable<Snapshot>): Snapshot {
    if (typeof snapshots?.[Symbol.iterator] !== 'function')
      throw invalidArgument('snapshots', 'a list of snapshots', snapshots);
    return new Snapshot(
      addCounters(Array.from(snapshots, (each, index) => Snapshot.#countersOf(`snapshots[${index}]`, each))),
    );
  }

  toJSON(): SnapshotJSON {
    return writeCounters(this.#counters, this);
  }

  /** Reads what `toJSON()` returned, or that as text or a Buffer. */
  static fromJSON(value: unknown): Snapshot {
    return new Snapshot(readCounters(value));
  }

  toString(): string {
    return describeSnapshot(this);
  }

  [inspect.custom](): string {
    return this.toString();
  }

  static #countersOf(name: string, value: unknown): Counters {
    if (typeof value === 'object' && value !== null && #counters in value) return value.#counters;
    throw invalidArgument(name, 'a Snapshot (Snapshot.fromJSON reads one from JSON)', value);
  }
}
