// Where the processes of an application keep their recording.
import { existsSync, lstatSync, mkdirSync, readdirSync, readlinkSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, resolve, sep } from 'node:path';
import process from 'node:process';
import { THREAD_SUFFIX } from '../../model/recording.js';
import { type HistoryPlace, type Settings, STATE_FILE } from '../../model/register.js';
import { binding } from '../../monitor/addon.js';
import { quietly } from '../start.js';

const GROUP_AND_OTHERS = 0o077n;
/** A younger folder may belong to a process that has yet to lock its file. */
const STALE_AFTER_MS = 10_000;
const MOST_FOLDERS_SWEPT = 16;
/** The folders of applications that were killed have the last seconds of their histories. */
const DEAD_GROUPS_KEPT = 4;
export const HISTORY_STALE_AFTER_MS = 7 * 24 * 3_600_000;
/** A collector may still want to read these. */
const DEAD_THREADS_KEPT = 32;
const LONGEST_COMMAND = 1000;
// A plain stat leaves its result in an array that `realpathSync` reads later.
const BIGINT = { bigint: true } as const;

/** Unlike `join`, this is too cheap to make V8 start its optimizing compiler, which takes megabytes. */
const inFolder = (folder: string, name: string): string => folder + sep + name;

/** The collector knows a thread by its file's path, so a folder must have one spelling. */
const temporary = (): string => resolve(tmpdir());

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

const asName = (text: string): string => text.replace(/[^\w.-]/g, '_').slice(-40);

/** Empty if it has been removed. */
export function workingDirectory(): string {
  try {
    return process.cwd();
  } catch {
    return '';
  }
}

/** node:crypto takes a millisecond to load. */
function hashOf(text: string): string {
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = (Math.imul(hash, 16_777_619) + text.charCodeAt(at)) >>> 0;
  return hash.toString(36);
}

export function namesIn(folder: string): string[] {
  try {
    // Most of the folders are never made, and an exception would cost more than the rest of a collector's poll.
    return existsSync(folder) ? readdirSync(folder) : [];
  } catch {
    // The program may have emptied the temporary folder. Files that are open can still be read.
    return [];
  }
}

export const threadFilesIn = (folder: string): string[] =>
  namesIn(folder)
    .filter((name) => name.endsWith(THREAD_SUFFIX))
    .map((name) => inFolder(folder, name));

const isLocked = (file: string): boolean => binding().isLocked(file);

export const isInUse = (folder: string): boolean => threadFilesIn(folder).some(isLocked);

/** A clean exit leaves neither, unless the history is kept. */
export const hasRemains = (folder: string, history: string): boolean =>
  existsSync(history) || threadFilesIn(folder).some((file) => !isLocked(file));

/** The same for each start of one command, so that it goes on with the history of the one before. */
function groupOfCommand(script: string): string {
  const hash = hashOf([workingDirectory(), ...process.argv].join('\0').slice(0, LONGEST_COMMAND));
  for (let copy = 1; ; copy++) {
    const group = `${asName(basename(script))}-${hash}-${copy}`;
    if (!foldersOf(group).some(isInUse)) return group;
  }
}

/** All processes of a user that ask for one port are one application. Otherwise it is a process and its descendants. */
export function groupFor(host: string, port: number | null): string {
  if (port) return `${asName(host)}-${port}-${networkNamespace()}`;
  return port === null && process.argv[1] ? groupOfCommand(process.argv[1]) : uniqueKey();
}

/** Best first. Writing through a mapping can wait for a disk, and a read-only container still has /dev/shm. */
export function foldersOf(group: string): string[] {
  const parents = process.platform === 'linux' ? ['/dev/shm', temporary(), '/tmp'] : [temporary()];
  const user = `loopscope-user-${process.geteuid?.() ?? ''}`;
  return Array.from(new Set(parents), (parent) => inFolder(inFolder(parent, user), group));
}

/** It holds a folder for each application. Unlike /dev/shm, the temporary folder is mostly not in memory. */
export const defaultHistories = (): string =>
  inFolder(temporary(), `loopscope-history-${process.geteuid?.() ?? ''}`);

export function historyOf(group: string, { directory }: Settings): HistoryPlace | undefined {
  if (directory === false) return undefined;
  return { folder: directory ?? inFolder(defaultHistories(), group), isKept: directory !== null };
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
  const files = threadFilesIn(folder);
  if (files.length <= DEAD_THREADS_KEPT) return;
  const dead = files.filter((file) => !isLocked(file));
  for (const file of dead.sort().slice(0, -DEAD_THREADS_KEPT)) quietly(() => rmSync(file));
}

/** Removes what applications that were killed have left. Each start looks at a few. */
export function sweepGroups(parent: string): void {
  const names = readdirSync(parent);
  const first = process.pid % names.length;
  const dead: { folder: string; age: number }[] = [];
  for (const name of [...names.slice(first), ...names.slice(0, first)].slice(0, MOST_FOLDERS_SWEPT)) {
    const folder = inFolder(parent, name);
    quietly(() => {
      const age = Date.now() - Number(lstatSync(folder, BIGINT).mtimeMs);
      if (age < STALE_AFTER_MS) return;
      const files = threadFilesIn(folder);
      if (files.some(isLocked)) return;
      if (age < HISTORY_STALE_AFTER_MS && files.length > 0) dead.push({ folder, age });
      else binding().removeIfUnused(folder);
    });
  }
  for (const { folder } of dead.sort((a, b) => a.age - b.age).slice(DEAD_GROUPS_KEPT))
    binding().removeIfUnused(folder);
}
