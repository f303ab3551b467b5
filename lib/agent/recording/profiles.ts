import fs from 'node:fs';
import type { Log } from '../../collector/run/protocol.js';
import { Sampler } from '../../monitor/sampler.js';
import type { OwnTime } from './own-time.js';

// Under a second: the most that a killed program loses. A monitor then never has to rotate either.
const SAVE_EVERY = 800;
// Taken now, before the program's tests can replace it.
const { writeFileSync } = fs;

/**
 * Saves V8's profile piece by piece, each in a file that the command deletes once read. Call it
 * before measuring starts: the profiler is slow to start, and an earlier timer goes unobserved.
 */
export function saveProfiles(base: string, log: Log, ownTime: OwnTime): void {
  let pieces = 0;
  const sampler = Sampler.join((profile) => {
    const file = `${base}-${++pieces}.profile`;
    try {
      writeFileSync(file, JSON.stringify(profile));
      log({ type: 'profile', file });
    } catch {
      // A full disk must not become the program's exception.
    }
  });
  const save = (): void => ownTime.spend(() => sampler.rotate());
  setInterval(save, SAVE_EVERY).unref();
  process.on('exit', save);
}
