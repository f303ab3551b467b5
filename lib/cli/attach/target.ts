// SIGUSR1 kills a process that does not handle it, and tells many to do something else. So it goes
// only to one that has passed every check here.
import { closeSync, openSync, readSync } from 'node:fs';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { isAlive, startTimeOf } from '../../collector/processes.js';
import { UsageError } from '../usage.js';
import { hasOwnProc, mappingsOf, procLink, statusField } from './proc.js';
import { hasSignalListener } from './signal-listeners.js';

const { SIGUSR1 } = constants.signals;
/** By then Node has its handler, and a program that wants the signal has usually said so. */
const START_UP_MS = 1000;
const NAMESPACES = { pid: 'process', net: 'network', mnt: 'mount', time: 'time' };
/** Only Node has this text, and only if it was built with an inspector. The name of its file proves nothing. */
const INSPECTOR_TEXT = 'Starting inspector on %s:%d failed';

function fileHas(path: string, text: string): boolean {
  const chunk = Buffer.allocUnsafe(4 * 1024 * 1024);
  const fd = openSync(path, 'r');
  try {
    for (let position = 0; ; position += chunk.length - text.length) {
      const length = readSync(fd, chunk, 0, chunk.length, position);
      if (chunk.subarray(0, length).includes(text)) return true;
      if (length < chunk.length) return false;
    }
  } finally {
    closeSync(fd);
  }
}

function isNode(pid: number): boolean {
  const library = mappingsOf(pid).find(({ path }) => /\/libnode\.so[.\d]*$/.test(path));
  return fileHas(library?.path ?? `/proc/${pid}/exe`, INSPECTOR_TEXT);
}

/** A Node process of this user. */
export class Target {
  readonly pid: number;
  /** With the pid, it tells this process from a later one. */
  readonly #startTime: number | undefined;

  private constructor(pid: number) {
    this.pid = pid;
    this.#startTime = startTimeOf(pid);
  }

  static async find(pid: number): Promise<Target> {
    const target = new Target(pid);
    if (process.platform !== 'linux' || !hasOwnProc())
      throw target.refusal('attach needs Linux\'s /proc to check what a process is; use "loopscope run"');
    if (!target.isRunning) throw target.refusal('there is no such process');
    const ownStart = startTimeOf(process.pid) as number;
    const age = ownStart - (target.#startTime as number) + process.uptime() * 1000;
    if (age < START_UP_MS) await sleep(START_UP_MS - age);
    target.inspect(() => target.#checkIdentity());
    return target;
  }

  get isRunning(): boolean {
    return this.#startTime !== undefined && isAlive(this.pid) && startTimeOf(this.pid) === this.#startTime;
  }

  refusal(reason: string): UsageError {
    return new UsageError(`cannot attach to process ${this.pid}: ${reason}`);
  }

  /** Runs something that reads /proc, and words its failure. */
  inspect<Result>(read: () => Result): Result {
    try {
      return read();
    } catch (error) {
      if (!this.isRunning) throw this.refusal('it has ended');
      const { syscall, message } = error as NodeJS.ErrnoException;
      throw syscall ? this.refusal(`it cannot be checked (${message})`) : error;
    }
  }

  /** With `force`, what cannot be checked is taken to be in order. */
  askForInspector(force: boolean): void {
    const { pid } = this;
    this.#checkIdentity();
    const hasListener = hasSignalListener(pid, SIGUSR1);
    if (hasListener) throw this.refusal('it has a SIGUSR1 listener of its own, which would get the signal');
    if (hasListener === undefined && !force)
      throw this.refusal(
        'its memory cannot be read to check that it has no SIGUSR1 listener of its own; if you know that, add --force',
      );
    if (((BigInt(`0x${statusField(pid, 'SigCgt')}`) >> BigInt(SIGUSR1 - 1)) & 1n) === 0n)
      throw this.refusal(
        'it does not handle SIGUSR1, as under --disable-sigusr1 or once a listener was removed',
      );
    if (!this.isRunning) throw this.refusal('it has ended');
    process.kill(pid, 'SIGUSR1');
  }

  #checkIdentity(): void {
    const { pid } = this;
    const owner = statusField(pid, 'Tgid');
    if (pid === process.pid) throw this.refusal('that is this command');
    if (owner !== String(pid)) throw this.refusal(`that is a thread of process ${owner}`);
    if (
      statusField(pid, 'Uid')
        .split(/\s+/)
        .some((uid) => Number(uid) !== process.geteuid?.())
    )
      throw this.refusal('it belongs to another user; run this command as that user');
    if (!isNode(pid)) throw this.refusal('it is not Node');
    if (/^t/i.test(statusField(pid, 'State'))) throw this.refusal('it is stopped');
    for (const [file, name] of Object.entries(NAMESPACES)) {
      if (procLink(pid, `ns/${file}`) !== procLink('self', `ns/${file}`))
        throw this.refusal(`it is in another ${name} namespace; run this command inside its container`);
    }
  }
}
