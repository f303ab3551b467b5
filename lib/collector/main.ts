// The main script of the collector's process, which native/recording/supervisor.cpp starts. Apart
// from the application, it logs and answers while that is stuck, and says the last word when it is killed.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { reasonOf } from '../model/errors.js';
import { COLLECTOR_LOCK, COLLECTOR_VARIABLE, type CollectorOptions } from '../model/register.js';
import { useAddon } from '../monitor/addon.js';
import { Service } from './service.js';

/** The supervisor calls when there is something to log, and a request polls too. */
const POLL_EVERY_MS = 1000;
/** Without a port, it ends after this long with nothing to do. */
const LINGER_MS = 10_000;
/** A history that is kept calls for a collector at little work, and starting one takes more than staying. */
const LINGER_FOR_HISTORY_MS = 60_000;
/** The supervisor waits 2 s for the collector to end. */
const HISTORY_TIMEOUT_MS = 1000;
const LOCK_EVERY_MS = 10;
const LOG_FD = 3;
const LOG_TIMEOUT_MS = 1000;
/** Tells the supervisor that the failure has been logged. */
const EXPLAINED_EXIT_CODE = 70;
/** The fields of GroupState in native/recording/supervisor.h. */
const [REQUESTS, SERVED, HOLDS_COUNTS, FIELDS] = [0, 1, 2, 3];
/** The first is the supervisor's call. A service manager sends the others to all processes at once. */
const SIGNALS = ['SIGURG', 'SIGTERM', 'SIGINT', 'SIGHUP', 'SIGUSR1', 'SIGUSR2'];

const options: CollectorOptions = JSON.parse(process.env[COLLECTOR_VARIABLE] as string);
const addon = useAddon(options.addonFile);
const log = addon.openLog(LOG_FD);
let wake = (): void => {};

/** Waits for the collector of an earlier leader to end. */
async function takeTurn(): Promise<() => void> {
  // A leader that was killed at once still has its last stall logged, if no other collector is there.
  while (addon.isLocked(options.leader) || !addon.isLocked(lockFile)) {
    const lock = addon.lockFile(lockFile);
    if (lock) return () => addon.close(lock);
    if (!existsSync(options.stateFile)) break;
    await sleep(LOCK_EVERY_MS);
  }
  process.exit();
}

function serve(endTurn: () => void): void {
  const state = new Int32Array(addon.mapFile(options.stateFile, 4 * FIELDS) as ArrayBuffer);
  const service = new Service(options, (line) => log !== undefined && addon.writeLog(log, `${line}\n`));
  const linger = options.history?.isKept ? LINGER_FOR_HISTORY_MS : LINGER_MS;
  let lastRequestAt = performance.now();
  let isEnding = false;

  async function exit(code: number): Promise<void> {
    if (isEnding) return;
    isEnding = true;
    try {
      await Promise.race([service.closeHistory(), sleep(HISTORY_TIMEOUT_MS)]).catch(() => {});
      service.stop();
      Atomics.store(state, HOLDS_COUNTS, 0);
      endTurn();
      for (const folder of options.folders) addon.removeIfUnused(folder);
      if (log) addon.flushLog(log, LOG_TIMEOUT_MS);
    } finally {
      process.exit(code);
    }
  }

  wake = () => {
    if (isEnding) return;
    const requests = Atomics.load(state, REQUESTS);
    service.poll();
    Atomics.store(state, HOLDS_COUNTS, Number(service.holdsCounts));
    if (Atomics.exchange(state, SERVED, requests) !== requests) lastRequestAt = performance.now();
    const isDone = service.isIdle && performance.now() - lastRequestAt > linger;
    if (service.cannotReadLeader) exit(EXPLAINED_EXIT_CODE);
    if (isDone || !service.hasLeader || !existsSync(options.stateFile)) exit(0);
  };
  process.on('uncaughtException', (error) => {
    service.warn('The collector failed, and is started again', reasonOf(error));
    exit(EXPLAINED_EXIT_CODE);
  });
  function tick(): void {
    wake();
    service.addToHistory();
    service.save();
  }
  setInterval(tick, POLL_EVERY_MS);
  setImmediate(tick);
}

const lockFile = join(dirname(options.stateFile), COLLECTOR_LOCK);
process.title = 'loopscope';
for (const signal of SIGNALS) process.on(signal, () => wake());
if (process.platform === 'win32') process.stdin.on('data', () => wake());
takeTurn().then(serve);
