import { HOOKS_THREAD } from '../model/names.js';
import { currentThreadId, workerThreads } from '../monitor/thread-id.js';

const NODES_DEFAULT_NAME = 'WorkerThread';

/** This thread's Worker `name`. Empty if it has none, or this Node has no `threadName`. */
export function workerName(): string {
  if (currentThreadId() === 0) return '';
  const threads = workerThreads();
  // Node's thread for module hooks has no parent port.
  if (Reflect.get(threads, 'isInternalThread') ?? !threads.parentPort) return HOOKS_THREAD;
  const name = String(Reflect.get(threads, 'threadName') ?? '');
  return name === NODES_DEFAULT_NAME ? '' : name;
}
