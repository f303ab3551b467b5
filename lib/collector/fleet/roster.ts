// Gives each thread its labels. A newcomer takes over the labels and the totals of one that has
// left, so there are never more series than there were threads at one time.
import type { Values } from '../../exporters/metrics/catalogue.js';
import { addValues } from '../../exporters/metrics/cumulative.js';
import type { Source } from '../../exporters/metrics/exposition.js';
import type { Labels } from '../../exporters/metrics/families.js';
import type { ThreadMetrics } from '../../exporters/metrics/reader.js';
import type { Hello } from './protocol.js';

/** Long enough for every scraper to get a thread's last figures. */
const KEPT_AFTER_LEAVING = 60_000;

/** Hands out numbered names, and reuses those given back. */
class Names {
  readonly #prefix: string;
  readonly #issued = new Set<string>();
  readonly #free: string[] = [];

  constructor(prefix: string) {
    this.#prefix = prefix;
  }

  take(preferred: number): string {
    let name = this.#free.pop();
    for (let number = preferred; name === undefined; number++) {
      if (!this.#issued.has(this.#prefix + number)) name = this.#prefix + number;
    }
    this.#issued.add(name);
    return name;
  }

  giveBack(name: string): void {
    this.#free.push(name);
  }
}

interface Row {
  labels: Labels;
  /** The totals of the threads that had these labels before. */
  inherited: Values;
  read: (() => ThreadMetrics) | undefined;
  leftAt: number;
}

export class Roster {
  readonly #now: () => number;
  readonly #processNames = { worker: new Names('worker-'), child: new Names('child-') };
  readonly #threadNames = new Map<string, Names>();
  readonly #processes = new Map<number, { name: string; threads: number }>();
  readonly #rows = new Map<string, Row>();

  constructor(now: () => number) {
    this.#now = now;
  }

  /** Returns the function to call when the thread has gone. */
  add({ role, id, pid, threadId }: Hello, read: () => ThreadMetrics): () => void {
    const processNames = role === 'main' ? undefined : this.#processNames[role];
    const owner = this.#processes.get(pid) ?? { name: processNames?.take(id) ?? 'main', threads: 0 };
    this.#processes.set(pid, owner);
    owner.threads++;

    const threadNames = this.#threadNames.get(owner.name) ?? new Names('worker-');
    this.#threadNames.set(owner.name, threadNames);
    const labels = { process: owner.name, thread: threadId === 0 ? 'main' : threadNames.take(threadId) };
    const key = `${labels.process} ${labels.thread}`;
    const row: Row = { labels, inherited: this.#rows.get(key)?.inherited ?? {}, read, leftAt: Infinity };
    this.#rows.set(key, row);

    return () => {
      row.inherited = addValues(row.inherited, read().totals);
      row.read = undefined;
      row.leftAt = this.#now();
      if (threadId !== 0) threadNames.giveBack(labels.thread);
      if (--owner.threads > 0) return;
      this.#processes.delete(pid);
      processNames?.giveBack(owner.name);
    };
  }

  sources(): Source[] {
    for (const [key, { leftAt }] of this.#rows) {
      if (this.#now() - leftAt > KEPT_AFTER_LEAVING) this.#rows.delete(key);
    }
    return Array.from(this.#rows.values(), ({ labels, inherited, read }) => {
      const { totals = {}, gauges = {} } = read?.() ?? {};
      return { labels, reading: { totals: addValues(inherited, totals), gauges } };
    });
  }
}
