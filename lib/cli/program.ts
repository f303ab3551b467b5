// Starts the user's program so that it cannot tell the difference: stdio, signals and exit status.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { UsageError } from './usage.js';

export interface Ending {
  code: number | null;
  signal: NodeJS.Signals | null;
}

const POSIX = process.platform !== 'win32';
const PASSED_ON: NodeJS.Signals[] = POSIX
  ? ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2']
  : ['SIGINT', 'SIGBREAK'];
const WITNESS_DIES_WITHIN = 50;

/** Refuses a script that Node would not find. Like Node, it takes `app` for `app.js`. */
export function checkScript(script: string): void {
  try {
    require.resolve(resolve(script));
  } catch {
    throw new UsageError(`cannot find the script "${script}"`);
  }
}

/** NODE_OPTIONS with `file` loaded before anything else, in every Node process and worker. */
export function preloading(file: string): string {
  return `--require "${file.replace(/["\\]/g, '\\$&')}" ${process.env.NODE_OPTIONS ?? ''}`.trim();
}

/**
 * Ctrl-C reaches the whole process group, program included; `kill` reaches us alone. A second
 * SIGINT often means "quit now", so only the latter may be passed on. An idle `cat` in the same
 * group tells them apart, by dying or not.
 */
function passSignalsTo(child: ChildProcess): () => void {
  const newWitness = (): ChildProcess =>
    spawn('cat', { stdio: ['pipe', 'ignore', 'ignore'] }).on('error', () => {});
  let witness = POSIX ? newWitness() : undefined;
  let active = true;

  async function passOn(signal: NodeJS.Signals): Promise<void> {
    const current = witness;
    if (!current) return;
    await sleep(WITNESS_DIES_WITHIN);
    if (current.signalCode !== signal) child.kill(signal);
    if (active && current.signalCode && current === witness) witness = newWitness();
  }

  for (const signal of PASSED_ON) process.on(signal, passOn);
  return () => {
    active = false;
    witness?.stdin?.destroy();
  };
}

/** Signals stay caught after the program ends, so that one more Ctrl-C cannot cost the report. */
export async function runProgram(
  [file, ...args]: readonly string[],
  env: NodeJS.ProcessEnv,
): Promise<Ending> {
  // On Windows, commands such as npm are batch files, which only a shell can start.
  const shell = !POSIX && file !== process.execPath;
  const words = shell ? args.map((word) => `"${word.replaceAll('"', '""')}"`) : args;
  const child = spawn(file, words, { stdio: 'inherit', env: { ...process.env, ...env }, shell });
  const stopPassing = passSignalsTo(child);
  try {
    const [code, signal] = await once(child, 'exit');
    return { code, signal };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new UsageError(`cannot run "${file}": ${code === 'ENOENT' ? 'no such command' : message}`);
  } finally {
    stopPassing();
  }
}

/** The exit code that says how the program ended. If by a signal, we die of it too, on exit. */
export function endLike({ code, signal }: Ending): number {
  if (signal === null) return code ?? 0;
  // A crash signal would leave a core dump of us, and SIGUSR1 would open the inspector.
  if (['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGKILL', 'SIGUSR2'].includes(signal)) {
    process.once('exit', () => {
      process.removeAllListeners(signal);
      process.kill(process.pid, signal);
    });
  }
  return 128 + constants.signals[signal];
}
