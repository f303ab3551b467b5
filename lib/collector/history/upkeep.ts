// Keeps a history within its size. Several collectors may do so at once: each step leaves it whole.
import { readdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { foldersOf, HISTORY_STALE_AFTER_MS, isInUse } from '../../agent/register/folders.js';
import { HOUR_MS, MINUTE_MS } from '../../model/history.js';
import { sum } from '../../model/numbers.js';
import { HISTORY_FORMAT, type SavedHeader } from '../run/saved/format.js';
import { EntryLines, headerLine } from '../run/saved/lines.js';
import { NewerVersionError, readEntries, readHeader } from '../run/saved/reader.js';
import { DRAFT_SUFFIX, hourName, type Listing, listHistory, type Stored } from './files.js';
import { Thinner } from './thinner.js';

/** The rest of 64 MB is for the parts that are being written, and for drafts. */
const KEPT_BYTES = 48e6;
const KEPT_IN_HOURS_BYTES = 24e6;
const BLOCK_BYTES = 4096;
/** A crash loop makes many small ones, and each start lists them. */
const MOST_PARTS = 2000;
/** Thinning reads the hour's file again, so it waits for this much. */
const WORTH_THINNING = { bytes: 400_000, parts: 12 };
const MOST_THINNED_AT_ONCE = { bytes: 1_000_000, parts: 300 };
/** How long after a part's time is up a slow disk may still add to it. */
const LATE_MS = MINUTE_MS;
const DEFAULT_HISTORIES_KEPT = 8;
/** Many instances may have been killed at once, and be about to go on with theirs. */
const RESTARTED_WITHIN_MS = 10 * MINUTE_MS;

const bytesOnDisk = (files: readonly Stored[]): number =>
  sum(files, ({ bytes }) => Math.ceil(bytes / BLOCK_BYTES) * BLOCK_BYTES);

/** The oldest of `files`, without which the rest fit. The newest always stays. */
function surplusOf(files: readonly Stored[], room: number, most = Infinity): Stored[] {
  let left = bytesOnDisk(files);
  return files.slice(0, -1).filter((file, index) => {
    const isSurplus = left > room || files.length - index > most;
    left -= bytesOnDisk([file]);
    return isSurplus;
  });
}

export async function trim(folder: string): Promise<void> {
  const { parts, hours, drafts } = await listHistory(folder);
  const oldHours = surplusOf(hours, KEPT_IN_HOURS_BYTES);
  const oldParts = surplusOf(parts, KEPT_BYTES - bytesOnDisk(hours.slice(oldHours.length)), MOST_PARTS);
  const abandoned = drafts.filter(({ changedAt }) => Date.now() - changedAt > LATE_MS);
  for (const { path } of [...oldHours, ...oldParts, ...abandoned]) await rm(path, { force: true });
}

/** Null for a file that is damaged, and so can be made again. */
async function partsIn(hourFile: string): Promise<string[] | null> {
  try {
    return (await readHeader(hourFile)).thinning?.parts ?? null;
  } catch (error) {
    if (error instanceof NewerVersionError) throw error;
    return null;
  }
}

async function thin(
  folder: string,
  writer: string,
  before: string[],
  added: Listing['parts'],
): Promise<void> {
  const path = join(folder, hourName(added[0].hour));
  const thinner = new Thinner();
  let latest: SavedHeader | undefined;
  for (const file of [...(before.length > 0 ? [path] : []), ...added.map((part) => part.path)]) {
    await readEntries(file, (header) => {
      latest = header;
      return thinner.open(header);
    }).catch((error) => {
      // A writer that is killed as it opens a part leaves an empty file.
      if (file === path || error instanceof NewerVersionError) throw error;
    });
  }
  const { entries, ...thinning } = thinner.finish();
  const parts = [...before, ...added.map(({ name }) => name)];
  const nothing = { command: [], directory: '', threshold: 1, profiled: false, startedAt: 0, origin: 0 };
  const lines = new EntryLines();
  const text =
    headerLine(HISTORY_FORMAT, latest ?? nothing, { ...thinning, parts }) +
    entries.map((entry) => lines.of(entry)).join('');
  const draft = `${path}.${writer}${DRAFT_SUFFIX}`;
  try {
    await writeFile(draft, gzipSync(text), { mode: 0o600 });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}

/** Adds some of the parts that nobody writes to any more to their hour's file. False if there were none. */
export async function thinOlderParts(folder: string, writer: string, now: number): Promise<boolean> {
  const { parts, hours } = await listHistory(folder);
  // A thread's entries must stay in order, and it may have gone from one writer to another.
  const firstOpen = parts.findIndex(({ isClosed, to }) => !isClosed && now < to + LATE_MS);
  const closed = firstOpen < 0 ? parts : parts.slice(0, firstOpen);
  // Hours are thinned in order, so all before the latest file are done.
  const latest = hours.findLast(({ hour }) => hour <= now)?.hour ?? 0;
  for (const hour of new Set(closed.map((part) => part.hour).filter((each) => each >= latest))) {
    const before = (await partsIn(join(folder, hourName(hour)))) ?? [];
    const done = new Set(before);
    const waiting = closed.filter((part) => part.hour === hour && !done.has(part.name));
    const isOver = (parts[closed.length]?.openedAt ?? now) >= hour + HOUR_MS;
    const isWorthIt =
      waiting.length >= WORTH_THINNING.parts || sum(waiting, ({ bytes }) => bytes) >= WORTH_THINNING.bytes;
    if (waiting.length === 0 || !(isOver || isWorthIt)) continue;
    let bytes = 0;
    const added = waiting.slice(0, MOST_THINNED_AT_ONCE.parts).filter((part, index) => {
      bytes += part.bytes;
      return index === 0 || bytes <= MOST_THINNED_AT_ONCE.bytes;
    });
    await thin(folder, writer, before, added);
    return true;
  }
  return false;
}

/** Of the default histories beside this one, those of applications that have gone. */
export async function removeStale(folder: string): Promise<void> {
  const parent = dirname(folder);
  const ended: { path: string; age: number }[] = [];
  for (const group of await readdir(parent)) {
    const path = join(parent, group);
    const stats = await stat(path).catch(() => undefined);
    if (stats && path !== folder && !foldersOf(group).some(isInUse))
      ended.push({ path, age: Date.now() - stats.mtimeMs });
  }
  for (const [rank, { path, age }] of ended.sort((a, b) => a.age - b.age).entries()) {
    const isStale =
      age > HISTORY_STALE_AFTER_MS || (rank >= DEFAULT_HISTORIES_KEPT && age > RESTARTED_WITHIN_MS);
    if (isStale) await rm(path, { recursive: true, force: true });
  }
}
