// Starts the user's program so that it cannot tell the difference: stdio, signals and exit status.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, statSync } from 'node:fs';
import { constants } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import spawnCommand from 'cross-spawn';
import type { Stop } from '../model/census.js';
import { LONGEST_DELAY } from '../monitor/timers.js';
import { UsageError } from './usage.js';

export interface Ending {
  code: number | null;
  signal: NodeJS.Signals | null;
}

const POSIX = process.platform !== 'win32';
const PASSED_ON: NodeJS.Signals[] = POSIX
  ? ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2']
  : ['SIGINT', 'SIGBREAK'];
/** The exit code that Windows gives a process which Ctrl-C has ended. */
const CONTROL_C_EXIT = 0xc000_013a;
const WITNESS_DIES_WITHIN_MS = 50;
const KILLED_AFTER_MS = 2000;
const SCRIPT_NAME = /\.[cm]?[jt]sx?$/;
const ANY_EXECUTE_BIT = 0o111;

/** Like Node, it takes `app` for `app.js`. */
function findScript(script: string): string | undefined {
  try {
    return require.resolve(resolve(script));
  } catch {
    return undefined;
  }
}

export function checkScript(script: string): void {
  if (!findScript(script)) throw new UsageError(`cannot find the script "${script}"`);
}

/** Whether the first word after `run` is for Node to run, and not a command such as npm or ./start.sh. */
export function isScript(word: string): boolean {
  const file = findScript(word);
  if (SCRIPT_NAME.test(file ?? word)) return true;
  // `nodemon` is the command, even beside a nodemon.json.
  if (!file || file.endsWith('.json')) return false;
  return POSIX ? (statSync(file).mode & ANY_EXECUTE_BIT) === 0 : !/\.(exe|cmd|bat)$/i.test(file);
}

/** A project's own tsx or vitest comes before one on the PATH, as in an npm script. */
function findCommand(name: string, folder = process.cwd()): string {
  if (name === '' || name !== basename(name)) return name;
  const local = join(folder, 'node_modules/.bin', name);
  if (existsSync(local)) return local;
  return dirname(folder) === folder ? name : findCommand(name, dirname(folder));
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
function passSignalsTo(child: () => ChildProcess): () => void {
  const newWitness = (): ChildProcess =>
    spawn('cat', { stdio: ['pipe', 'ignore', 'ignore'] }).on('error', () => {});
  let witness = POSIX ? newWitness() : undefined;
  let active = true;

  async function passOn(signal: NodeJS.Signals): Promise<void> {
    const current = witness;
    if (!current) return;
    await sleep(WITNESS_DIES_WITHIN_MS);
    if (current.signalCode !== signal) child().kill(signal);
    if (active && current.signalCode && current === witness) witness = newWitness();
  }

  for (const signal of PASSED_ON) process.on(signal, passOn);
  return () => {
    active = false;
    witness?.stdin?.destroy();
  };
}

export interface Stopping {
  /** After this many milliseconds the program gets SIGTERM, and SIGKILL if that does not end it. */
  timeout: number | undefined;
  onStop(reason: Stop['reason']): void;
}

function stopInTime(child: () => ChildProcess, { timeout, onStop }: Stopping): () => void {
  let timer: NodeJS.Timeout | undefined;
  function stop(): void {
    onStop('timeout');
    // Windows has no signal that npm or a batch file could pass on.
    if (POSIX) child().kill('SIGTERM');
    else spawn('taskkill', ['/pid', `${child().pid}`, '/t', '/f'], { stdio: 'ignore' }).on('error', () => {});
    timer = setTimeout(() => child().kill('SIGKILL'), KILLED_AFTER_MS);
  }
  if (timeout !== undefined) timer = setTimeout(stop, Math.min(timeout, LONGEST_DELAY));
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => onStop('interrupt'));
  return () => clearTimeout(timer);
}

/** Signals stay caught after the program ends, so that one more Ctrl-C cannot cost the report. */
export async function runProgram(
  [file, ...args]: readonly string[],
  env: NodeJS.ProcessEnv,
  stopping: Stopping,
): Promise<Ending> {
  // First, because the program can be signalled as soon as it runs.
  const stopPassing = passSignalsTo(() => child);
  const cancelStop = stopInTime(() => child, stopping);
  let child: ChildProcess;
  try {
    // On Windows, commands such as npm are batch files, which only a shell can start.
    child = spawnCommand(findCommand(file), args, { stdio: 'inherit', env: { ...process.env, ...env } });
    const [code, signal] = await once(child, 'exit');
    return !POSIX && code === CONTROL_C_EXIT ? { code: null, signal: 'SIGINT' } : { code, signal };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new UsageError(
      `cannot run "${file}": ${code === 'ENOENT' ? 'no such command or script' : message}`,
    );
  } finally {
    stopPassing();
    cancelStop();
  }
}

/** The exit code that says how the program ended. If by a signal, we die of it too, on exit. */
export function endLike({ code, signal }: Ending): number {
  if (signal === null) return code ?? 0;
  if (!POSIX && signal === 'SIGINT') return CONTROL_C_EXIT;
  // A crash signal would leave a core dump of us, and SIGUSR1 would open the inspector.
  if (['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGKILL', 'SIGUSR2'].includes(signal)) {
    process.once('exit', () => {
      process.removeAllListeners(signal);
      process.kill(process.pid, signal);
    });
  }
  return 128 + constants.signals[signal];
}
