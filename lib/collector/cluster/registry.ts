// Gives each thread its labels. A newcomer takes over the labels and the totals of one that has
// left, so there are never more series than there were threads at one time.
import type { Values } from '../../exporters/metrics/catalogue.js';
import { addValues } from '../../exporters/metrics/cumulative.js';
import type { Source } from '../../exporters/metrics/exposition.js';
import type { Labels } from '../../exporters/metrics/families.js';
import type { ThreadMetrics } from '../../exporters/metrics/reader.js';
import type { ProcessIdentity } from './protocol.js';

/** Long enough for every scraper to get a thread's last figures. */
const KEPT_AFTER_LEAVING_MS = 60_000;

/** Hands out numbered names, and reuses those given back. */
class Names {
  readonly #prefix: string;
  readonly #issued = new Set<string>();
  readonly #free = new Set<string>();

  constructor(prefix: string) {
    this.#prefix = prefix;
  }

  take(preferred: number): string {
    const wanted = this.#prefix + preferred;
    let name = this.#free.has(wanted) ? wanted : [...this.#free].at(-1);
    for (let number = preferred; name === undefined; number++) {
      if (!this.#issued.has(this.#prefix + number)) name = this.#prefix + number;
    }
    this.#issued.add(name);
    this.#free.delete(name);
    return name;
  }

  giveBack(name: string): void {
    this.#free.add(name);
  }
}

interface NamedProcess {
  name: string;
  /** Where the name came from. */
  names?: Names;
  threads: number;
}

interface Row {
  labels: Labels;
  /** The totals of the threads that had these labels before. */
  inherited: Values;
  read: (() => ThreadMetrics) | undefined;
  leftAt: number;
}

export class Registry {
  readonly #now: () => number;
  readonly #processNames = { worker: new Names('worker-'), child: new Names('child-') };
  readonly #threadNames = new Map<string, Names>();
  readonly #processes = new Map<ProcessIdentity, NamedProcess>();
  readonly #rows = new Map<string, Row>();

  constructor(now: () => number) {
    this.#now = now;
  }

  /** Returns the function to call when the thread has gone. */
  add(identity: ProcessIdentity, threadId: number, read: () => ThreadMetrics): () => void {
    const owner = this.#processes.get(identity) ?? this.#nameProcess(identity);
    this.#processes.set(identity, owner);
    owner.threads++;

    const threadNames = this.#threadNames.get(owner.name) ?? new Names('worker-');
    this.#threadNames.set(owner.name, threadNames);
    const labels = { process: owner.name, thread: threadId === 0 ? 'main' : threadNames.take(1) };
    const key = `${labels.process} ${labels.thread}`;
    const row: Row = { labels, inherited: this.#rows.get(key)?.inherited ?? {}, read, leftAt: Infinity };
    this.#rows.set(key, row);

    return () => {
      row.inherited = addValues(row.inherited, read().totals);
      row.read = undefined;
      row.leftAt = this.#now();
      if (threadId !== 0) threadNames.giveBack(labels.thread);
      if (--owner.threads > 0) return;
      this.#processes.delete(identity);
      owner.names?.giveBack(owner.name);
    };
  }

  nameOf(identity: ProcessIdentity): string | undefined {
    return this.#processes.get(identity)?.name;
  }

  /** Processes that were started apart, but share a port, each think that they are the main one. */
  #nameProcess({ role, id }: ProcessIdentity): NamedProcess {
    const hasMain = [...this.#processes.values()].some(({ name }) => name === 'main');
    if (role === 'main' && !hasMain) return { name: 'main', threads: 0 };
    const names = this.#processNames[role === 'worker' ? role : 'child'];
    return { name: names.take(id), names, threads: 0 };
  }

  sources(): Source[] {
    for (const [key, { leftAt }] of this.#rows) {
      if (this.#now() - leftAt > KEPT_AFTER_LEAVING_MS) this.#rows.delete(key);
    }
    return Array.from(this.#rows.values(), ({ labels, inherited, read }) => {
      const { totals = {}, gauges = {} } = read?.() ?? {};
      return { labels, reading: { totals: addValues(inherited, totals), gauges } };
    });
  }
}
