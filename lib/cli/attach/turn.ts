// A process has one inspector, which each command closes after itself. So they take turns.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Target } from './target.js';

const TRY_EVERY_MS = 20;

/** Returns what ends the turn. The lock is a socket without a file, which the kernel frees if the command is killed. */
export async function takeTurn(target: Target, giveUp: AbortSignal): Promise<() => void> {
  for (; !giveUp.aborted; await sleep(TRY_EVERY_MS)) {
    const lock = createServer((socket) => socket.destroy());
    try {
      await once(lock.listen(`\0loopscope-attach-${target.pid}`), 'listening');
      lock.unref();
      return () => void lock.close();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
  throw target.refusal('another "loopscope attach" is still waiting for its inspector');
}
