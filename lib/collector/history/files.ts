// The files of a history, which docs/formats.md describes. A name says all that is needed to choose among them.
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { HOUR_MS, MINUTE_MS, type Period } from '../../model/history.js';

/** A writer adds to a part for at most this long. */
export const PART_MS = 5 * MINUTE_MS;
export const DRAFT_SUFFIX = '.draft';
const PART = /^(\d{4}-\d\d-\d\dT\d\d)(\d\d)(\d\d\.\d{3})Z-(\w+)-(\d+)\.part\.jsonl\.gz$/;
const HOUR = /^(\d{4}-\d\d-\d\dT\d\d)Z\.hour\.jsonl\.gz(\.\w+\.draft)?$/;

/** Its period is what it has figures for, which can begin long before it was opened. */
export interface Part extends Period {
  name: string;
  openedAt: number;
  writer: string;
  hour: number;
}

export interface Stored {
  name: string;
  path: string;
  bytes: number;
}

export interface Listing {
  /** Oldest first. A writer has gone on to a later part if one `isClosed`. */
  parts: (Part & Stored & { isClosed: boolean })[];
  hours: (Stored & { hour: number })[];
  drafts: (Stored & { changedAt: number })[];
}

const stampOf = (instant: number): string => new Date(instant).toISOString().replaceAll(':', '');

export const partName = (openedAt: number, writer: string, from: number): string =>
  `${stampOf(openedAt)}-${writer}-${Math.max(0, Math.ceil((openedAt - from) / 1000))}.part.jsonl.gz`;

export const hourName = (hour: number): string => `${stampOf(hour).slice(0, 13)}Z.hour.jsonl.gz`;

/** Undefined for any other name. */
export function partNamed(name: string): Part | undefined {
  const [, hour, minute, second, writer, secondsBack] = PART.exec(name) ?? [];
  const openedAt = Date.parse(`${hour}:${minute}:${second}Z`);
  if (Number.isNaN(openedAt)) return undefined;
  const period = { from: openedAt - Number(secondsBack) * 1000, to: openedAt + PART_MS };
  return { name, openedAt, writer, hour: openedAt - (openedAt % HOUR_MS), ...period };
}

/** Sorts them, and ends each where its writer opened the next. */
export function inSequence<Each extends Part>(parts: readonly Each[]): (Each & { isClosed: boolean })[] {
  const next = new Map<string, number>();
  const newestFirst = parts.toSorted((a, b) => b.openedAt - a.openedAt);
  return newestFirst
    .map((part) => {
      const closedAt = next.get(part.writer);
      next.set(part.writer, part.openedAt);
      return { ...part, to: Math.min(part.to, closedAt ?? Infinity), isClosed: closedAt !== undefined };
    })
    .reverse();
}

/** Files of other names are someone else's. */
export async function listHistory(folder: string): Promise<Listing> {
  const parts: (Part & Stored)[] = [];
  const [hours, drafts]: [Listing['hours'], Listing['drafts']] = [[], []];
  const names = (await readdir(folder)).filter((name) => PART.test(name) || HOUR.test(name)).sort();
  // Another writer may remove one meanwhile.
  const found = await Promise.all(names.map((name) => stat(join(folder, name)).catch(() => undefined)));
  for (const [index, name] of names.entries()) {
    const stats = found[index];
    if (!stats?.isFile()) continue;
    const stored = { name, path: join(folder, name), bytes: stats.size };
    const [part, hour] = [partNamed(name), Date.parse(`${HOUR.exec(name)?.[1]}:00Z`)];
    if (part) parts.push({ ...part, ...stored });
    else if (name.endsWith(DRAFT_SUFFIX)) drafts.push({ ...stored, changedAt: stats.mtimeMs });
    else if (hour >= 0) hours.push({ ...stored, hour });
  }
  return { parts: inSequence(parts), hours, drafts };
}
