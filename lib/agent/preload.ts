// Loaded into every Node process and worker thread under `loopscope run`.
import workerThreads from 'node:worker_threads';
import { RUN_VARIABLE } from '../collector/run/protocol.js';
import { record } from './recording/record.js';

// These only start the program that the user means.
const LAUNCHER =
  /[\\/]((npm|npx|pnpm|pnpx|yarn|corepack|tsx|cross-env)(-cli|-[\d.]+)?|tsx[\\/]dist[\\/]cli)(\.[cm]?js)?$/;

const settings = process.env[RUN_VARIABLE];
// The thread that runs module hooks has no parent port, and spends its life in Atomics.wait.
const isNodesOwnThread =
  Reflect.get(workerThreads, 'isInternalThread') ??
  (!workerThreads.isMainThread && !workerThreads.parentPort);

if (settings && !isNodesOwnThread && !LAUNCHER.test(process.argv[1] ?? '')) {
  try {
    record(JSON.parse(settings));
  } catch (error) {
    // The folder is gone when a process outlives the run.
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') {
      process.stderr.write(
        `loopscope: process ${process.pid} is not measured: ${(error as Error).message}\n`,
      );
    }
  }
}
