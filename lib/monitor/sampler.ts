import type { Profiler as Protocol, Session } from 'node:inspector';
import { unavailable } from './addon.js';

export const SAMPLE_EVERY_MICROSECONDS = 1000;

// V8 keeps about 150 bytes of every profile until none is running.
const ROTATIONS_BETWEEN_RESTARTS = 30_000;

export type ProfileReader = (profile: Protocol.Profile) => void;

let running: Sampler | undefined;

/** V8's sampling profiler, reached without opening a port. All readers on a thread share one. */
export class Sampler {
  readonly #session: Session;
  readonly #console: { profile(title: string): void; profileEnd(title: string): void };
  readonly #readers = new Set<ProfileReader>();
  #rotations = 0;

  /** From now on, `reader` gets the profile that each `rotate` ends. */
  static join(reader: ProfileReader): Sampler {
    running ??= new Sampler();
    running.#readers.add(reader);
    return running;
  }

  private constructor() {
    try {
      const inspector = require('node:inspector');
      this.#console = inspector.console;
      this.#session = new inspector.Session();
      this.#session.connect();
    } catch (error) {
      throw unavailable(
        `"profile: true" needs node:inspector (${(error as Error).message})`,
        'Leave that option out',
      );
    }
    this.#session.post('Profiler.enable');
    this.#session.post('Profiler.setSamplingInterval', { interval: SAMPLE_EVERY_MICROSECONDS });
    this.#session.post('Profiler.start');
  }

  leave(reader: ProfileReader): void {
    this.#readers.delete(reader);
    if (this.#readers.size > 0) return;
    running = undefined;
    this.#session.disconnect();
  }

  // With no profile running V8 drops its map of the code, and making it again takes tens of
  // milliseconds. A console profile bridges the gap.
  rotate(): void {
    let ended: Protocol.Profile | undefined;
    const bridged = ++this.#rotations % ROTATIONS_BETWEEN_RESTARTS !== 0;
    if (bridged) this.#console.profile('loopscope');
    this.#session.post('Profiler.stop', (error, result) => {
      if (!error) ended = result.profile;
    });
    this.#session.post('Profiler.start');
    if (bridged) this.#console.profileEnd('loopscope');
    if (ended) for (const reader of this.#readers) reader(ended);
  }
}
