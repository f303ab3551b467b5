import workerThreads from 'node:worker_threads';

const NAME_KEY = 'loopscope.workerName';
const NODES_DEFAULT_NAME = 'WorkerThread';
const { getEnvironmentData, setEnvironmentData } = workerThreads;

let name: string | undefined;

/** Before `threadName`, Node tells a Worker's name to nobody, so it is taken from the constructor's options. */
function tellWorkersTheirNames(): void {
  const Worker = new Proxy(workerThreads.Worker, {
    construct(target, args, newTarget) {
      const given = args[1]?.name;
      setEnvironmentData(NAME_KEY, typeof given === 'string' ? given.trim() : '');
      return Reflect.construct(target, args, newTarget);
    },
  });
  Reflect.set(workerThreads, 'Worker', Worker);
  (require('node:module') as typeof import('node:module')).syncBuiltinESMExports();
}

/** This thread's Worker `name`, or else empty. A worker has one only if its parent has called this too. */
export function workerName(): string {
  if (name !== undefined) return name;
  const known = 'threadName' in workerThreads;
  name = String((known ? Reflect.get(workerThreads, 'threadName') : getEnvironmentData(NAME_KEY)) ?? '');
  if (workerThreads.isMainThread || name === NODES_DEFAULT_NAME) name = '';
  if (!known) tellWorkersTheirNames();
  return name;
}
