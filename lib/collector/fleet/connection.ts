import type { Socket } from 'node:net';
import { performance } from 'node:perf_hooks';
import { seconds } from '../../exporters/metrics/catalogue.js';
import type { ThreadMetrics } from '../../exporters/metrics/reader.js';
import { ASK, type Hello } from './protocol.js';

/** How long a scrape waits for a thread before it uses that thread's previous answer. */
const PATIENCE = 100;
const LONGEST_LINE = 64 * 1024;

/** The hub's end of one thread's socket. */
export class Connection {
  readonly #socket: Socket;
  /** With the latest reading. */
  #hello: Hello | undefined;
  #question: { askedAt: number; settled: Promise<void>; settle: () => void } | undefined;

  /** `admit` is called once the thread has shown the secret. */
  constructor(socket: Socket, secret: string, admit: (hello: Hello) => void) {
    this.#socket = socket;
    let partial = '';
    const onLine = (line: string): void => {
      const message = JSON.parse(line);
      if (this.#hello) {
        this.#hello.reading = message;
        this.#settle();
        return;
      }
      if (message.secret !== secret) throw new Error('not one of the fleet');
      this.#hello = message;
      admit(message);
    };
    socket
      .setEncoding('utf8')
      .on('data', (text: string) => {
        const lines = (partial + text).split('\n');
        partial = lines.pop() as string;
        try {
          lines.forEach(onLine);
          if (partial.length > LONGEST_LINE) socket.destroy();
        } catch {
          socket.destroy();
        }
      })
      .on('error', () => {})
      .on('close', () => this.#settle());
  }

  /** Resolves on an answer or when patience runs out. A thread that owes one is not asked again. */
  refresh(): Promise<void> {
    if (!this.#question) {
      let settle!: () => void;
      const settled = new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, PATIENCE);
        settle = () => resolve(clearTimeout(timer));
      });
      this.#question = { askedAt: performance.now(), settled, settle };
      this.#socket.write(ASK);
    }
    return this.#question.settled;
  }

  read(): ThreadMetrics {
    const { pid, threadId, reading } = this.#hello as Hello;
    const unresponsive = this.#question ? seconds(performance.now() - this.#question.askedAt) : 0;
    return { totals: reading.totals, gauges: { ...reading.gauges, pid, threadId, unresponsive } };
  }

  #settle(): void {
    this.#question?.settle();
    this.#question = undefined;
  }
}
