// What a mechanism does to the loop, as a monitor sees it. Nothing here is timed.
import { stat } from 'node:fs';
import { performance } from 'node:perf_hooks';
import { currentIteration, currentPhase, monitor, type Phase } from '../index.js';
import type { Behaviour } from '../model/bench.js';
import { drive } from './drive.js';
import { socketPair } from './loopback.js';
import type { Mechanism } from './mechanisms.js';

const LONGEST_CHAIN = 10_000;
const SHORTEST_CHAIN = 10;

type Caller = (callback: () => void) => void;

/** Each calls back in another phase. */
export const CALLERS = {
  timer: (callback) => setTimeout(callback, 1),
  io: (callback) => stat(__filename, callback),
  immediate: (callback) => setImmediate(callback),
} satisfies Record<string, Caller>;

async function findPhase(mechanism: Mechanism): Promise<Behaviour['phase']> {
  const phases: Phase[] = [];
  for (const call of Object.values(CALLERS)) {
    await new Promise<void>((resolve) => {
      const scheduler = mechanism.create(() => {
        phases.push(currentPhase() as Phase);
        scheduler.close?.();
        resolve();
      });
      call(() => scheduler.schedule());
    });
  }
  return phases.every((phase) => phase === phases[0]) ? phases[0] : 'current';
}

async function countIterations(mechanism: Mechanism, time: number): Promise<number> {
  const end = performance.now() + time;
  let ops = -2;
  let first = 0;
  let last = 0;
  // Counting starts in the first call, so that it leaves out the way there from the current phase.
  await drive(mechanism, 1, () => {
    last = currentIteration() as number;
    if (++ops === 0) first = last;
    return Number(ops < SHORTEST_CHAIN || (ops < LONGEST_CHAIN && performance.now() < end));
  });
  return (last - first) / ops;
}

/** Makes a socket readable from within a chain, and counts how long it is kept waiting. */
async function countOpsBeforeIo(mechanism: Mechanism): Promise<number | null> {
  const [near, far] = await socketPair();
  let ops = -2;
  let served = false;
  let result: number | null = null;
  far.once('data', () => {
    served = true;
  });
  await drive(mechanism, 1, () => {
    if (++ops === 0) near.write('x');
    if (served) result = ops - 1;
    return Number(!served && ops < LONGEST_CHAIN);
  });
  near.end();
  return result;
}

export async function observeBehaviour(mechanism: Mechanism, time: number): Promise<Behaviour> {
  const loop = monitor({ timers: false });
  const phase = await findPhase(mechanism);
  const iterationsPerOp = await countIterations(mechanism, time);
  const opsBeforeIo = await countOpsBeforeIo(mechanism);
  loop.stop();
  return { phase, iterationsPerOp, ioGetsTurn: opsBeforeIo !== null, opsBeforeIo };
}
