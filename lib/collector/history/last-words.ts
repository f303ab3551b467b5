// Finds in a history how the processes before a new one ended, where they could not say so themselves.
import { readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { LastWords } from '../../exporters/log-line-last-words.js';
import type { ProcessEvent } from '../../model/history.js';
import type { Run, ThreadResult } from '../../model/run.js';
import { History } from './history.js';

/** It has, by script, the latest start that has been told of its predecessors. */
const FILE = 'last-words.json';
const MOST_TOLD = 10;
const MOST_SCRIPTS = 50;

export interface Successor {
  script: string;
  /** In milliseconds since 1970. */
  startedAt: number;
}

async function readTold(folder: string): Promise<Map<string, number>> {
  try {
    return new Map(JSON.parse(await readFile(join(folder, FILE), 'utf8')));
  } catch {
    return new Map();
  }
}

function lastWordsOf(event: ProcessEvent, run: Run): LastWords {
  const distance = ({ origin, snapshot }: ThreadResult): number =>
    Math.abs(run.startedAt + origin + snapshot.start + snapshot.elapsed - event.at);
  // In a container, each start has the same process id.
  const [thread] = run.threads
    .filter(({ pid, threadId }) => pid === event.pid && threadId === 0)
    .sort((a, b) => distance(a) - distance(b));
  return {
    ...event,
    stall: thread?.stalls.findLast(({ unfinished }) => unfinished),
    outOfHeap: thread?.outOfHeap,
    sizes: thread?.timeline.at(-1)?.usage,
  };
}

/** Of the processes with its script that have died since the start before it. No later call gets them again. */
export async function takeLastWords(folder: string, { script, startedAt }: Successor): Promise<LastWords[]> {
  // A deployment can move the script to another folder.
  const name = basename(script);
  const told = await readTold(folder);
  const toldUntil = told.get(name) ?? 0;
  if (toldUntil >= Math.floor(startedAt) - 1) return [];
  told.delete(name);
  await writeFile(
    join(folder, FILE),
    JSON.stringify([...told, [name, Math.floor(startedAt)]].slice(-MOST_SCRIPTS)),
    { mode: 0o600 },
  );

  const history = await History.open(folder);
  const lastPart = history?.listing.parts.findLast(({ openedAt }) => openedAt < startedAt);
  const { run } = (await history?.read({ from: lastPart?.from ?? toldUntil, to: Infinity })) ?? {};
  if (!run?.history) return [];
  const isFault = ({ stall, outOfHeap }: LastWords): number => Number(Boolean(stall ?? outOfHeap));
  return run.history.events
    .filter((event) => (event.type === 'killed' || event.type === 'lost') && basename(event.script) === name)
    .filter(({ at }) => at > toldUntil && at <= startedAt)
    .map((event) => lastWordsOf(event, run))
    .sort((a, b) => isFault(b) - isFault(a) || b.at - a.at)
    .slice(0, MOST_TOLD);
}
