import { randomUUID } from 'node:crypto';
import { accessSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { warnNotServed } from '../../agent/registration/log.js';
import { distFile } from '../../paths.js';
import { type Fleet, type HubSettings, HubState } from './protocol.js';

const LONGEST_START = 5000;

function newFleet(): Fleet {
  const name = `loopscope-${randomUUID().slice(-12)}`;
  // An abstract name needs no writable folder and leaves nothing behind.
  const socket =
    process.platform === 'linux' ? name : join(process.platform === 'win32' ? '\\\\.\\pipe' : tmpdir(), name);
  return { socket, secret: randomUUID() };
}

/**
 * Waits until the hub listens, so that the first workers find it and nobody has to retry. If it
 * cannot, there is one warning and the result is null.
 */
export function startHub(host: string, port: number): Fleet | null {
  try {
    const script = distFile('collector/fleet/hub.js');
    // A bundler leaves it behind, and the thread could not say so while this one waits.
    accessSync(script);
    const fleet = newFleet();
    const state = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
    const hub = new Worker(script, {
      name: 'loopscope',
      workerData: { fleet, host, port, state } satisfies HubSettings,
      // None of the application's preloads, and no hold on its streams.
      execArgv: [],
      env: {},
      stdout: true,
      stderr: true,
      resourceLimits: { maxYoungGenerationSizeMb: 4 },
    });
    hub.unref();
    if (Atomics.wait(state, 0, HubState.starting, LONGEST_START) === 'timed-out') {
      hub.on('error', () => {}).terminate();
      throw new Error(`its thread did not start within ${LONGEST_START} ms`);
    }
    hub.on('error', warnNotServed);
    return Atomics.load(state, 0) === HubState.serving ? fleet : null;
  } catch (error) {
    warnNotServed(error);
    return null;
  }
}
