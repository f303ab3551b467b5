import type { Socket } from 'node:net';
import { seconds } from '../../exporters/metrics/catalogue.js';
import type { ThreadMetrics } from '../../exporters/metrics/reader.js';
import {
  type ProcessIdentity,
  type Question,
  type Report,
  receive,
  send,
  type ThreadReport,
} from './protocol.js';
import type { BusyProfile } from './recent-profile.js';
import type { Registry } from './registry.js';

/** How long a request waits for a member. A profile may need source maps to be read. */
const TIMEOUT_MS: Record<Question, number> = { metrics: 100, profile: 5000 };

/** The server's end of another process's socket. */
export class Member {
  identity: ProcessIdentity | undefined;
  readonly #socket: Socket;
  readonly #registry: Registry;
  readonly #threads = new Map<number, { metrics: ThreadMetrics; remove: () => void }>();
  readonly #open = new Map<Question, { askedAt: number; settled: Promise<void>; settle: () => void }>();
  #profiles: BusyProfile[] = [];

  constructor(socket: Socket, registry: Registry, onGreeting: () => void) {
    this.#socket = socket;
    this.#registry = registry;
    receive<Report>(socket, (report) => {
      if (this.identity) {
        this.#take(report);
        return;
      }
      if (report.type !== 'identity') throw new Error('not a member');
      this.identity = report.identity;
      onGreeting();
      // The first question also tells the member that it has been let in.
      this.ask('metrics');
    });
    socket.on('close', () => {
      for (const { settle } of this.#open.values()) settle();
      for (const { remove } of this.#threads.values()) remove();
    });
  }

  /** Resolves on the answer, or when the time is up. A member that owes one is not asked again. */
  ask(question: Question): Promise<void> {
    const open = this.#open.get(question);
    if (open) return open.settled;
    let settle!: () => void;
    const settled = new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, TIMEOUT_MS[question]);
      settle = () => resolve(clearTimeout(timer));
    });
    this.#open.set(question, { askedAt: performance.now(), settled, settle });
    send(this.#socket, question);
    return settled;
  }

  async profiles(): Promise<BusyProfile[]> {
    await this.ask('profile');
    // Requests that shared the question take the answer in this same turn.
    setImmediate(() => {
      this.#profiles = [];
    });
    return this.#profiles;
  }

  #take(report: Report): void {
    if (report.type === 'profile') this.#profiles = report.profiles;
    else if (report.type !== 'identity') for (const thread of report.threads) this.#update(thread);
    this.#open.get(report.type as Question)?.settle();
    this.#open.delete(report.type as Question);
  }

  #update({ threadId, metrics, ended }: ThreadReport): void {
    const thread = this.#threads.get(threadId) ?? { metrics, remove: () => {} };
    thread.metrics = metrics;
    if (!this.#threads.has(threadId)) {
      const read = (): ThreadMetrics => this.#withSilence(thread.metrics);
      thread.remove = this.#registry.add(this.identity as ProcessIdentity, threadId, read);
      this.#threads.set(threadId, thread);
    }
    if (!ended) return;
    thread.remove();
    this.#threads.delete(threadId);
  }

  /** A process that has been stopped cannot say so itself. */
  #withSilence(metrics: ThreadMetrics): ThreadMetrics {
    const open = this.#open.get('metrics');
    if (!open) return metrics;
    return {
      ...metrics,
      gauges: { ...metrics.gauges, unresponsive: seconds(performance.now() - open.askedAt) },
    };
  }
}
