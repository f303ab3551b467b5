// Which processes and threads run no application, and so are left alone.
import { basename } from 'node:path';
import process from 'node:process';
import workerThreads from 'node:worker_threads';

const COMMANDS = /^(npm|npx|pnpm|pnpx|yarn|corepack|tsx|cross-env|nodemon|pm2|pm2-runtime)$/;
const SCRIPTS = /[\\/](tsx[\\/]dist[\\/]cli\.mjs|pm2[\\/]lib[\\/]Daemon\.js)$/;

/** These only start the program that the user means. */
function isLauncher(script: string): boolean {
  return COMMANDS.test(basename(script).replace(/(-cli|-[\d.]+)?(\.[cm]?js)?$/, '')) || SCRIPTS.test(script);
}

export function runsApplication(): boolean {
  if (workerThreads.isMainThread) return !isLauncher(process.argv[1] ?? '');
  // Node's thread for module hooks has no parent port, and spends its life in Atomics.wait.
  return !(Reflect.get(workerThreads, 'isInternalThread') ?? !workerThreads.parentPort);
}
