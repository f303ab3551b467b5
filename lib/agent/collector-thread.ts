// The application's side of the collector's thread: starting it unseen, and waiting for it at exit.
import { readFileSync } from 'node:fs';
import process from 'node:process';
import workerThreads from 'node:worker_threads';
import { type CollectorData, CollectorState, type WorkerData } from '../collector/register/protocol.js';
import { binding, findAddon } from '../monitor/addon.js';
import { codeDirectory, distFile } from '../paths.js';
import { quietly } from './start.js';

// Enough to read a large source map for a last stall.
const COLLECTOR_TIMEOUT_MS = 2000;
const LOG_TIMEOUT_MS = 200;
const VARIABLES_NEEDED = ['TMPDIR', 'TMP', 'TEMP', 'SystemRoot'];
const { load, store, compareExchange } = Atomics;

/** Node announces a new Worker with a `worker` event on `process`, which it queues with nextTick. */
function unannounced<Result>(create: () => Result): Result {
  const { nextTick } = process;
  Reflect.set(process, 'nextTick', () => {});
  try {
    return create();
  } finally {
    Reflect.set(process, 'nextTick', nextTick);
  }
}

/** It does not wait for the thread. */
export function startCollector(data: CollectorData, onFailure: (error: unknown) => void): void {
  // Read now: by the time that the thread runs, the descriptors may be used up or the package replaced.
  const script = readFileSync(distFile('collector/register/main.js'), 'utf8');
  const options = {
    eval: true,
    name: 'loopscope',
    workerData: { ...data, codeDirectory, addonFile: findAddon() } satisfies WorkerData,
    // None of the application's preloads, profilers or coverage, and no hold on its streams.
    execArgv: [],
    env: Object.fromEntries(VARIABLES_NEEDED.map((name) => [name, process.env[name] ?? ''])),
    stdout: true,
    stderr: true,
    resourceLimits: { maxYoungGenerationSizeMb: 1, maxOldGenerationSizeMb: 256 },
  };
  const worker = unannounced(() => new workerThreads.Worker(script, options));
  worker.on('error', (error) => {
    store(data.state, 0, CollectorState.failed);
    quietly(() => onFailure(error));
  });
  // Once anything arrived on these, as a warning of Node's might, they would keep the process alive.
  worker.stdout.destroy();
  worker.stderr.destroy();
  worker.unref();
}

export function hasFailed({ state }: CollectorData): boolean {
  return load(state, 0) === CollectorState.failed;
}

/** Makes the process wait at exit even for a collector that is still starting. */
export function noteWorkForCollector({ state }: CollectorData): void {
  compareExchange(state, 0, CollectorState.starting, CollectorState.awaited);
}

export function waitForCollector({ state, queue, logId }: CollectorData): void {
  if (load(state, 0) !== CollectorState.awaited) return;
  const { awaitCollector, logWithId, flushLog } = binding();
  awaitCollector(queue, COLLECTOR_TIMEOUT_MS);
  const log = logWithId(logId);
  if (log) flushLog(log, LOG_TIMEOUT_MS);
}
