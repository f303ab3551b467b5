import { basename } from 'node:path';
import workerThreads from 'node:worker_threads';

const LAUNCHERS = ['npm', 'npx', 'pnpm', 'pnpx', 'yarn', 'corepack', 'tsx', 'cross-env', 'nodemon'];

/** These only start the application, which should have the port and the label "main". */
function isLauncher(script: string): boolean {
  const command = basename(script).replace(/(-cli|-[\d.]+)?(\.[cm]?js)?$/, '');
  return LAUNCHERS.includes(command) || /[\\/]tsx[\\/]dist[\\/]cli\.mjs$/.test(script);
}

/** Whether this thread runs no application. Node's thread for module hooks waits all its life. */
export function isBystander(): boolean {
  if (workerThreads.isMainThread) return isLauncher(process.argv[1] ?? '');
  return Reflect.get(workerThreads, 'isInternalThread') ?? !workerThreads.parentPort;
}
