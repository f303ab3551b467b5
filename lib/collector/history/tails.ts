// The newest part of a history is still in its threads' own files, if no collector has come for it.
import { readdirSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { foldersOf, isPrivate, threadFilesIn } from '../../agent/register/folders.js';
import { COLLECTOR_LOCK, type RegisteredStart } from '../../model/register.js';
import { binding, tryBinding } from '../../monitor/addon.js';
import { readLedger } from '../ledger.js';
import { ThreadReader } from '../thread-reader.js';
import { SavedThread } from './saved-thread.js';
import { savedCounters } from './writer.js';

const COLLECTED_WITHIN_MS = 2000;
const WRITTEN_WITHIN_MS = 100;

/** Also for a folder that is yet to be made. */
export function realPathOf(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    const full = resolve(path);
    return dirname(full) === full ? full : join(realPathOf(dirname(full)), basename(full));
  }
}

/** This user's threads under `register`, alive or not, oldest first. The caller releases them. */
export function registeredThreads(): ThreadReader<RegisteredStart>[] {
  if (tryBinding() instanceof Error) return [];
  const parents = foldersOf('any').filter(isPrivate).map(dirname);
  const files = parents.flatMap((parent) =>
    readdirSync(parent).flatMap((group) => threadFilesIn(join(parent, group))),
  );
  return files
    .sort((a, b) => (basename(a) < basename(b) ? -1 : 1))
    .flatMap((file) => {
      try {
        return new ThreadReader<RegisteredStart>(file);
      } catch {
        // It has just ended, or is of another version.
        return [];
      }
    });
}

export const hasCollector = ({ path }: ThreadReader): boolean =>
  binding().isLocked(join(dirname(path), COLLECTOR_LOCK));

/** Waits, within a limit, for collectors to save the threads that have just been killed. */
export async function untilCollected(readers: readonly ThreadReader[]): Promise<void> {
  const dead = readers.filter((reader) => !binding().isLocked(reader.path) && hasCollector(reader));
  if (dead.length === 0) return;
  const isWaiting = (reader: ThreadReader): boolean => !reader.cell('isCollected') && hasCollector(reader);
  for (let waited = 0; waited < COLLECTED_WITHIN_MS && dead.some(isWaiting); waited += WRITTEN_WITHIN_MS)
    await sleep(WRITTEN_WITHIN_MS);
  await sleep(WRITTEN_WITHIN_MS);
}

/** Reads what no collector has taken of the thread, and leaves it there. */
export function tailOf(reader: ThreadReader<RegisteredStart>): SavedThread {
  const records = reader.peekRecords();
  const saved = savedCounters(readLedger(dirname(reader.path)).history, reader.path);
  const thread = new SavedThread(reader, saved, records.filter(({ type }) => type === 'stall').length);
  for (const record of records) thread.add(record);
  if (!reader.isAlive || reader.end) thread.end();
  return thread;
}
