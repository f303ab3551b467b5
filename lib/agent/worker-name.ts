import workerThreads from 'node:worker_threads';

const NODES_DEFAULT_NAME = 'WorkerThread';

/** This thread's Worker `name`. Empty if it has none, or this Node has no `threadName`. */
export function workerName(): string {
  const name = String(Reflect.get(workerThreads, 'threadName') ?? '');
  return workerThreads.isMainThread || name === NODES_DEFAULT_NAME ? '' : name;
}
