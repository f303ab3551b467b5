import { currentThreadId, workerThreads } from '../monitor/thread-id.js';

const NODES_DEFAULT_NAME = 'WorkerThread';

/** This thread's Worker `name`. Empty if it has none, or this Node has no `threadName`. */
export function workerName(): string {
  if (currentThreadId() === 0) return '';
  const name = String(Reflect.get(workerThreads(), 'threadName') ?? '');
  return name === NODES_DEFAULT_NAME ? '' : name;
}
