// Loaded into every Node process and worker thread under `loopscope run`.
import { closeSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import workerThreads from 'node:worker_threads';
import { binding } from '../core/binding.js';
import { Probe } from '../core/probe.js';
import { monitor } from '../index.js';
import {
  HANG_LOGGED_AFTER,
  HANG_PRINTED_AFTER,
  LOG_SUFFIX,
  type LogLine,
  MEMORY_SUFFIX,
  RUN_VARIABLE,
  type RunSettings,
} from './protocol.js';

// These only start the program that the user means.
const LAUNCHER =
  /[\\/]((npm|npx|pnpm|pnpx|yarn|corepack|tsx|cross-env)(-cli|-[\d.]+)?|tsx[\\/]dist[\\/]cli)(\.[cm]?js)?$/;

function mapMemory(path: string): Float64Array {
  const bytes = binding().layout.length * Float64Array.BYTES_PER_ELEMENT;
  const fd = openSync(path, 'wx+');
  try {
    // Real zeros, not a hole: on a full disk, writing to a hole through a mapping is fatal.
    const written = writeSync(fd, new Uint8Array(bytes));
    const memory = written === bytes && binding().mapFile(fd, bytes);
    if (!memory) throw new Error(`cannot map ${path}`);
    return new Float64Array(memory);
  } finally {
    closeSync(fd);
  }
}

function record({ directory, threshold }: RunSettings): void {
  const { pid } = process;
  const { threadId } = workerThreads;
  // A long run can use a process id twice.
  const base = join(directory, `${pid}-${threadId}-${Math.round(Math.random() * 2 ** 40)}`);
  const counters = mapMemory(base + MEMORY_SUFFIX);
  const fd = openSync(base + LOG_SUFFIX, 'ax');
  const log = (line: LogLine): void => {
    try {
      writeSync(fd, `${JSON.stringify(line)}\n`);
    } catch {
      // A full disk must not become the program's exception.
    }
  };

  const { origin } = Probe.acquire({ counters, ring: null });
  monitor({ stallThreshold: threshold, hang: { after: HANG_LOGGED_AFTER, fd } }).on('stall', (stall) =>
    log({ type: 'stall', ...stall }),
  );
  monitor({ stallThreshold: threshold, hang: { after: HANG_PRINTED_AFTER, fd } });
  log({ type: 'start', pid, threadId, script: process.argv[1] ?? '', origin });
}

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
