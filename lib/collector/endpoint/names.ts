// Gives each thread its labels. A newcomer takes over the labels and the totals of one that has
// left, so there are never more series than there were threads at one time.
import type { ProcessIdentity } from '../../model/register.js';
import type { Ledger, NamedThread, Row, ThreadLabels } from '../ledger.js';

/** Long enough for every scraper to get a thread's last figures. */
const KEPT_AFTER_LEAVING_MS = 60_000;

const isSame = (one: ThreadLabels, other: ThreadLabels): boolean =>
  one.process === other.process && one.thread === other.thread;

/** One that was used before if there is one, and otherwise the lowest new one from `preferred` on. */
function freeName(prefix: string, preferred: number, known: string[], inUse: string[]): string {
  const free = known.filter((name) => name.startsWith(prefix) && !inUse.includes(name));
  if (free.length > 0) return free.includes(prefix + preferred) ? prefix + preferred : free[0];
  let number = preferred;
  while (known.includes(prefix + number)) number++;
  return prefix + number;
}

export class Names {
  readonly #ledger: Ledger;
  readonly #now: () => number;

  constructor(ledger: Ledger, now: () => number) {
    this.#ledger = ledger;
    this.#now = now;
  }

  /** A thread that an earlier collector has named keeps its labels. */
  join(file: string, identity: ProcessIdentity, threadId: number): { thread: NamedThread; row: Row } {
    const { threads, rows } = this.#ledger;
    threads[file] ??= { process: identity.key, labels: this.#labelsFor(identity, threadId) };
    const thread = threads[file];
    let row = rows.find(({ labels }) => isSame(labels, thread.labels));
    if (!row) {
      row = { labels: thread.labels, totals: {}, leftAt: 0 };
      rows.push(row);
    }
    return { thread, row };
  }

  leave(file: string): void {
    const { threads, rows } = this.#ledger;
    for (const row of rows) if (isSame(row.labels, threads[file].labels)) row.leftAt = this.#now();
    delete threads[file];
  }

  /** The rows to serve. One that nobody has taken over starts again from zero if somebody does later. */
  currentRows(): Row[] {
    const inUse = new Set(Object.values(this.#ledger.threads).map(({ labels }) => JSON.stringify(labels)));
    return this.#ledger.rows.filter((row) => {
      if (inUse.has(JSON.stringify(row.labels)) || this.#now() - row.leftAt <= KEPT_AFTER_LEAVING_MS)
        return true;
      row.totals = {};
      return false;
    });
  }

  #labelsFor(identity: ProcessIdentity, threadId: number): ThreadLabels {
    const process = this.#processName(identity);
    if (threadId === 0) return { process, thread: 'main' };
    const threadsIn = (all: { labels: ThreadLabels }[]): string[] =>
      all.flatMap(({ labels }) => (labels.process === process ? labels.thread : []));
    const { rows, threads } = this.#ledger;
    return { process, thread: freeName('worker-', 1, threadsIn(rows), threadsIn(Object.values(threads))) };
  }

  /** Processes that were started apart, but share a port, each think that they are the main one. */
  #processName({ key, role, id }: ProcessIdentity): string {
    const threads = Object.values(this.#ledger.threads);
    const sibling = threads.find(({ process }) => process === key);
    if (sibling) return sibling.labels.process;
    const [known, inUse] = [this.#ledger.rows, threads].map((all) => all.map(({ labels }) => labels.process));
    if (role === 'main' && !inUse.includes('main')) return 'main';
    return freeName(role === 'worker' ? 'worker-' : 'child-', id, known, inUse);
  }
}
