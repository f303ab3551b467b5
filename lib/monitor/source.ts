import { threadId } from 'node:worker_threads';
import { divideByCause } from '../analysis/causes.js';
import { findCulprit } from '../analysis/culprit.js';
import { weighSamples } from '../analysis/samples.js';
import { Stall } from '../model/stall.js';
import type { NativeProbe, NativeSettings, RawStretch } from './binding.js';
import type { Settings } from './options.js';
import type { Profiler } from './profiler.js';

// Telling starvation from one long callback takes several samples before the notice is due.
const HANG_SAMPLING_SHARE = 1 / 4;
// How old the profiler's samples get on a loop with no stall.
const PROFILE_KEPT_FOR = 2000;

/** Runs the watchdog and the profiler while they are wanted, and turns stretches into stalls. */
export class StallSource {
  readonly #native: NativeProbe;
  readonly #origin: number;
  #profiler: Profiler | undefined;
  #watchedSince = Infinity;
  #threshold = Infinity;

  constructor(native: NativeProbe, origin: number) {
    this.#native = native;
    this.#origin = origin;
  }

  configure(
    all: readonly Settings[],
    listening: readonly Settings[],
  ): Pick<NativeSettings, 'watchdog' | 'profiling' | 'deliverEvery'> {
    if (listening.some((each) => each.profile)) {
      this.#profiler ??= new (require('./profiler.js') as typeof import('./profiler.js')).Profiler(
        this.#origin,
      );
    } else {
      this.#profiler?.stop();
      this.#profiler = undefined;
    }

    const hangs = all.flatMap((each) => each.hang ?? []);
    this.#threshold = Math.min(...listening.map((each) => each.stallThreshold));
    const threshold = Math.min(this.#threshold, ...hangs.map(({ after }) => after * HANG_SAMPLING_SHARE));
    const watching = threshold < Infinity;
    this.#watchedSince = watching ? Math.min(this.#watchedSince, this.#native.now()) : Infinity;
    return {
      watchdog: watching ? { threshold, threadId, hangs } : null,
      profiling: this.#profiler !== undefined,
      deliverEvery: this.#profiler ? PROFILE_KEPT_FOR : Infinity,
    };
  }

  describe(stretch: RawStretch): Stall {
    const end = stretch.start + stretch.duration;
    const start = Math.min(Math.max(stretch.start, this.#watchedSince), end);
    const sampled = weighSamples(stretch.samples, start, end);
    const causes = divideByCause(stretch, start - stretch.start);
    const profiled = this.#profiler?.samplesBetween(start, end, causes.gc, sampled);
    const samples = profiled ?? sampled;
    // The code that happened to be running is not to blame for time taken from the process, nor
    // for time before anyone was watching.
    const ownTime = end - start - causes.descheduled - causes.suspended;
    const blameless = ownTime < Math.max(this.#threshold / 2, causes.suspended);
    const suspect = blameless ? null : findCulprit(samples);
    const reliable = profiled !== undefined || (sampled.length > 1 && !sampled.some(({ late }) => late));
    const verdict = suspect && { frame: suspect.frame, exact: suspect.hasMajority && reliable };
    return new Stall(stretch, threadId, causes, samples, verdict);
  }

  /** Lets go of the profiler's samples from before the stretch in progress. */
  tidy(stretchStart: number | undefined): void {
    const now = this.#native.now();
    this.#profiler?.forget(stretchStart ?? now, now - PROFILE_KEPT_FOR / 2);
  }
}
