// The part of a recording that runs inside the program, once in each thread.
import fs from 'node:fs';
import { join } from 'node:path';
import { threadId } from 'node:worker_threads';
import { HANG_LOGGED_AFTER, LOG_SUFFIX, type Log, type RunSettings } from '../../collector/run/protocol.js';
import { monitor } from '../../monitor/monitor.js';
import { readOptions } from '../../monitor/options.js';
import { Probe } from '../../monitor/probe.js';
import { OwnTime } from './own-time.js';
import { packStall } from './stall-log.js';
import { mapStorage, storageFolder } from './storage.js';
import { logSurroundings } from './surroundings.js';

// Taken now, before the program's tests can replace them.
const { openSync, writeSync } = fs;

function logTo(fd: number): Log {
  return (line) => {
    try {
      writeSync(fd, `${JSON.stringify(line)}\n`);
    } catch {
      // A full disk must not become the program's exception.
    }
  };
}

export function record(settings: RunSettings): void {
  const { directory, threshold, profile } = settings;
  const { pid } = process;
  // A long run can use a process id twice.
  const name = `${pid}-${threadId}-${Math.round(Math.random() * 2 ** 40)}`;
  const memoryFile = join(storageFolder(settings), `${name}.memory`);
  const storage = mapStorage(memoryFile, settings.events);
  const fd = openSync(join(directory, name + LOG_SUFFIX), 'ax');
  const log = logTo(fd);
  const ownTime = new OwnTime();
  if (profile) {
    const { saveProfiles } = require('./profiles.js') as typeof import('./profiles.js');
    saveProfiles(join(directory, name), log, ownTime);
  }

  ownTime.spend(() => {
    const probe = Probe.acquire(storage);
    const { origin, memory } = probe;
    log({ type: 'start', pid, threadId, node: process.version, origin, memoryFile });
    for (const after of HANG_LOGGED_AFTER) monitor({ stallThreshold: threshold, hang: { after, fd } });
    probe.subscribe({
      settings: readOptions({ stallThreshold: threshold, timers: false, profile }),
      listensTo: (name) => name === 'stall',
      onEvent() {},
      onOverflow() {},
      onStretch(stretch, describe) {
        const { start, duration } = stretch;
        if (duration - ownTime.within(start, start + duration) < threshold) return;
        log({ type: 'stall', ...packStall(describe(), stretch, profile) });
        if (storage.ring) logSurroundings(start, memory, storage.ring, log);
      },
    });
  });

  // A worker learns the name of its script only after the preload.
  const logScript = (): void => log({ type: 'script', script: process.argv[1] ?? '' });
  if (threadId === 0) logScript();
  else process.nextTick(logScript);
}
