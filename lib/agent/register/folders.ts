// Where the processes of an application keep their recording.
import { existsSync, lstatSync, mkdirSync, readdirSync, readlinkSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, sep } from 'node:path';
import process from 'node:process';
import { THREAD_SUFFIX } from '../../model/recording.js';
import { STATE_FILE } from '../../model/register.js';
import { binding } from '../../monitor/addon.js';
import { quietly } from '../start.js';

const GROUP_AND_OTHERS = 0o077n;
/** A younger folder may belong to a process that has yet to lock its file. */
const STALE_AFTER_MS = 10_000;
const MOST_FOLDERS_SWEPT = 16;
/** A collector may still want to read these. */
const DEAD_THREADS_KEPT = 32;
// A plain stat leaves its result in an array that `realpathSync` reads later.
const BIGINT = { bigint: true } as const;

/** Unlike `join`, this is too cheap to make V8 start its optimizing compiler, which takes megabytes. */
const inFolder = (folder: string, name: string): string => folder + sep + name;

/** Containers can share a temporary folder and still each have the port. */
function networkNamespace(): string {
  try {
    return readlinkSync('/proc/self/ns/net').replace(/\D/g, '');
  } catch {
    return '';
  }
}

/** No other process has it, even one that gets the same id later. */
export const uniqueKey = (): string => `${process.pid}-${process.hrtime.bigint()}`;

/** All processes of a user that ask for one port are one application. Otherwise it is a process and its descendants. */
export function groupFor(host: string, port: number | null): string {
  if (!port) return uniqueKey();
  return `${host.replace(/[^\w.-]/g, '_').slice(-40)}-${port}-${networkNamespace()}`;
}

/** Best first. Writing through a mapping can wait for a disk, and a read-only container still has /dev/shm. */
export function foldersOf(group: string): string[] {
  const parents = process.platform === 'linux' ? ['/dev/shm', tmpdir(), '/tmp'] : [tmpdir()];
  const user = `loopscope-user-${process.geteuid?.() ?? ''}`;
  return Array.from(new Set(parents), (parent) => inFolder(inFolder(parent, user), group));
}

/** Whether only this user can reach it. Another may have made its parent first, to look in. */
export function isPrivate(folder: string): boolean {
  try {
    const stats = lstatSync(dirname(folder), BIGINT);
    const uid = process.geteuid?.();
    if (uid === undefined) return true;
    return stats.isDirectory() && stats.uid === BigInt(uid) && (stats.mode & GROUP_AND_OTHERS) === 0n;
  } catch {
    return false;
  }
}

export function makePrivate(folder: string): void {
  if (!existsSync(dirname(folder))) mkdirSync(dirname(folder), { mode: 0o700, recursive: true });
  if (!isPrivate(folder)) throw new Error(`${dirname(folder)} is not private`);
  mkdirSync(folder, { recursive: true });
}

/** The one that the application has already, or else one beside this thread's file. */
export function stateFileIn(folders: readonly string[], threadFile: string): string {
  const inUse = folders.find((folder) => isPrivate(folder) && existsSync(inFolder(folder, STATE_FILE)));
  return inFolder(inUse ?? dirname(threadFile), STATE_FILE);
}

/** Removes the files of killed threads, which pile up while no collector runs. */
export function sweepThreads(folder: string): void {
  const files = readdirSync(folder).filter((name) => name.endsWith(THREAD_SUFFIX));
  if (files.length <= DEAD_THREADS_KEPT) return;
  const dead = files.map((name) => inFolder(folder, name)).filter((file) => !binding().isLocked(file));
  for (const file of dead.sort().slice(0, -DEAD_THREADS_KEPT)) quietly(() => rmSync(file));
}

/** Removes what applications that were killed have left. Each start looks at a few. */
export function sweepGroups(parent: string): void {
  const names = readdirSync(parent);
  const first = process.pid % names.length;
  for (const name of [...names.slice(first), ...names.slice(0, first)].slice(0, MOST_FOLDERS_SWEPT)) {
    const folder = inFolder(parent, name);
    quietly(() => {
      const age = Date.now() - Number(lstatSync(folder, BIGINT).mtimeMs);
      if (age > STALE_AFTER_MS) binding().removeIfUnused(folder);
    });
  }
}
