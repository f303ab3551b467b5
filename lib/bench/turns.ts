// One process for each case, of which one runs at a time. What a wake-up or a cache miss costs changes by
// half within a second on a shared machine, so only cases that take short turns can be compared.
import { execFile } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { SLICES, WAITING } from '../model/bench.js';
import { distFile } from '../paths.js';
import type { Job, Sample } from './child.js';

const startScript = (script: string, args: string[]) =>
  promisify(execFile)(process.execPath, [distFile(script), ...args]);

/** A preload in NODE_OPTIONS may print too, so only the last line counts. */
const lastLineIn = ({ stdout }: { stdout: string }): string => stdout.trimEnd().split('\n').at(-1) as string;

export const lastLineOf = (script: string, ...args: string[]): Promise<string> =>
  startScript(script, args).then(lastLineIn);

class Case {
  readonly #ended: ReturnType<typeof startScript>;
  #onWaiting = (): void => {};
  /** It rejects if the process fails. */
  readonly waiting: Promise<unknown>;

  constructor(job: Job) {
    this.#ended = startScript('bench/child.js', [JSON.stringify(job)]);
    const { stdin, stdout } = this.#ended.child;
    stdin?.on('error', () => {});
    createInterface(stdout as Readable).on('line', (line) => line === WAITING && this.#onWaiting());
    this.waiting = this.#nextWait();
  }

  get sample(): Promise<Sample> {
    return this.#ended.then((output) => JSON.parse(lastLineIn(output)));
  }

  takeTurn(): Promise<unknown> {
    this.#ended.child.stdin?.write('.');
    return this.#nextWait();
  }

  stop(): void {
    this.#ended.child.kill();
  }

  /** Or the end of the process. */
  #nextWait(): Promise<unknown> {
    const waits = new Promise<void>((resolve) => {
      this.#onWaiting = resolve;
    });
    return Promise.race([waits, this.#ended]);
  }
}

function shuffled<Item>(items: readonly Item[]): Item[] {
  return items
    .map((item) => ({ item, key: Math.random() }))
    .sort((a, b) => a.key - b.key)
    .map(({ item }) => item);
}

/** `progress` gets the share that is done. */
export async function measureInTurns(
  jobs: readonly Job[],
  progress: (done: number) => void,
): Promise<Sample[]> {
  const cases = jobs.map((job) => new Case(job));
  try {
    await Promise.all(cases.map(({ waiting }) => waiting));
    // The last turn is for the latencies.
    for (let round = 0; round <= SLICES; round++) {
      progress(round / (SLICES + 1));
      for (const each of shuffled(cases)) await each.takeTurn();
    }
    return await Promise.all(cases.map(({ sample }) => sample));
  } finally {
    for (const each of cases) each.stop();
  }
}
