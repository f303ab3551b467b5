// A second command would close the first one's inspector, and the first would measure its arrival as a stall.
import { once } from 'node:events';
import { createServer } from 'node:net';
import type { Target } from './target.js';

/** Until this command ends, however it does: the lock is a socket without a file. */
export async function lockInspector(target: Target): Promise<void> {
  const lock = createServer((socket) => socket.destroy());
  try {
    await once(lock.listen(`\0loopscope-attach-${target.pid}`), 'listening');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    throw target.refusal('another "loopscope attach" is measuring it; try again when that has left');
  }
  lock.unref();
}
