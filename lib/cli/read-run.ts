// Makes a run of a recording or a history that the user has named, or of a period of it.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { defaultHistories, isPrivate } from '../agent/register/folders.js';
import { History, type ReadPeriod } from '../collector/history/history.js';
import { registeredThreads } from '../collector/history/tails.js';
import { Window } from '../collector/history/window.js';
import { readRecording } from '../collector/run/replay.js';
import { RECORDING_FILE, RECORDING_FORMAT } from '../collector/run/saved/format.js';
import { readEntries, readHeader } from '../collector/run/saved/reader.js';
import { formatDuration, printable } from '../model/format.js';
import { formatDate, formatZone, type Period } from '../model/history.js';
import type { Run } from '../model/run.js';
import { UsageError } from './usage.js';

/** Is given the time at which the history ends. */
export type ChoosePeriod = (end: number) => Period;

export interface ReadRun {
  run: Run;
  /** Undefined for a history. */
  recording: string | undefined;
  warnings: string[];
}

const ALL: Period = { from: -Infinity, to: Infinity };

function describeEmpty({ from, to }: Period): string {
  const utcOffset = -new Date(Number.isFinite(to) ? to : Date.now()).getTimezoneOffset();
  const ends = Object.entries({ from, 'up to': to }).filter(([, instant]) => Number.isFinite(instant));
  const when = ends.map(([word, instant]) => `${word} ${formatDate(instant, utcOffset)} `).join('');
  return when ? `it has nothing ${when}${formatZone(utcOffset)}` : 'it has no figures';
}

async function readFile(file: string, choose: ChoosePeriod | undefined): Promise<ReadRun> {
  const header = await readHeader(file);
  const recording = header.format === RECORDING_FORMAT ? file : undefined;
  if (recording && !choose) {
    const { run, flaw } = await readRecording(file);
    const warnings = flaw ? [`"${file}" gives only the first ${formatDuration(run.duration)}: ${flaw}`] : [];
    return { run, recording, warnings };
  }
  const period = choose?.(Math.max(header.startedAt, statSync(file).mtimeMs)) ?? ALL;
  const window = new Window(header, period);
  const flaw = await readEntries(file, () => window.open(header));
  const run = window.finish(header.thinning ? { ...header.thinning, until: Infinity } : null);
  return {
    ...checked({ run, flaws: flaw ? [`"${file}" could not be read whole: ${flaw}`] : [] }, period),
    recording,
  };
}

function checked({ run, flaws }: ReadPeriod, period: Period): Omit<ReadRun, 'recording'> {
  if (!run) throw new Error(flaws[0] ?? describeEmpty(period));
  return { run, warnings: flaws };
}

export async function readRun(path: string, choose: ChoosePeriod | undefined): Promise<ReadRun> {
  let file = path;
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    const isFolder = stats?.isDirectory();
    const history =
      isFolder === false || existsSync(join(path, RECORDING_FILE)) ? undefined : await History.open(path);
    if (history) {
      // From Node 24 on, the young generation would grow by 100 MB for what is read and dropped.
      setFlagsFromString('--semi-space-growth-factor=1');
      const period = choose?.(history.end) ?? ALL;
      return { ...checked(await history.read(period), period), recording: undefined };
    }
    if (isFolder) file = join(path, RECORDING_FILE);
    return await readFile(file, choose);
  } catch (error) {
    if (error instanceof UsageError) throw error;
    const { code, message } = error as NodeJS.ErrnoException;
    const reason = code === 'ENOENT' ? 'there is no such file; "loopscope run --out" saves one' : message;
    throw new UsageError(`cannot read "${file}": ${reason}`);
  }
}

export function printWarnings({ warnings }: ReadRun): void {
  for (const warning of warnings) process.stderr.write(`loopscope: ${printable(warning)}\n`);
}

/** This user's histories that can be found: the default ones, and those in use. */
export function knownHistories(): string[] {
  const parent = defaultHistories();
  const left = isPrivate(join(parent, 'any')) ? readdirSync(parent).map((name) => join(parent, name)) : [];
  const inUse = registeredThreads().flatMap((reader) => {
    reader.release();
    return reader.start.history ?? [];
  });
  return [...new Set([...left, ...inUse])].sort();
}
