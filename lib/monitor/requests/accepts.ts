// Measures how long each new connection lay in the accept queue. libuv takes one in each iteration,
// so that can be far longer than any stretch.
import type { Socket } from 'node:net';
import { currentPolls, descriptorOf, LONG_GAP_MS } from './polls.js';

export interface Accepted {
  at: number;
  wait: number;
  /** The kernel did not tell. */
  estimated: boolean;
  /** How many were queued with it, and how many the kernel would queue. Both 0 unless it waited or is the first. */
  queueLength: number;
  queueLimit: number;
}

export class Accepts {
  #iteration = Number.NaN;
  /** The latest instant at which the queue is known to have been empty. */
  #emptyAt = 0;
  /** Where the connections that are queued now most likely came. */
  #likely = { start: 0, end: 0 };
  /** Nothing is known of the queue before the first. */
  #lastWait = Infinity;

  /** For a socket that has just been accepted. Undefined while no monitor runs. */
  measure(socket: Socket): Accepted | undefined {
    const polls = currentPolls();
    if (!polls) return undefined;
    polls.noteServer();
    const { earliest, latest, native, probe } = polls;
    const { iteration } = probe.memory;
    const at = polls.now();
    const followsOn = iteration <= this.#iteration + 1 && earliest < latest;
    this.#iteration = iteration;
    if (!followsOn) this.#emptyAt = earliest;
    // The connections that came in a long stretch are taken to be through after as long again.
    const { start, end } = this.#likely;
    if (!followsOn || at - end > end - start || latest - earliest > end - start)
      this.#likely = { start: earliest, end: latest };

    // A cluster's primary hands its queue over one by one, and the worker sleeps in between.
    const mayHaveWaited = at - this.#emptyAt >= LONG_GAP_MS / 2 || this.#lastWait >= LONG_GAP_MS;
    const told = mayHaveWaited ? native.timeSinceData(descriptorOf(socket)) : Number.NaN;
    const isTold = told >= 0;
    const wait = isTold ? told : at - (this.#likely.start + this.#likely.end) / 2;
    const hasWaited = wait >= LONG_GAP_MS;
    const isFirst = this.#lastWait === Infinity;
    this.#lastWait = wait;
    const listener = isTold && (hasWaited || isFirst) ? descriptorOf(Reflect.get(socket, 'server')) : -1;
    const queueLimit = listener < 0 ? 0 : native.acceptQueueLimit(listener);
    return {
      at,
      wait,
      estimated: !isTold && latest - this.#emptyAt >= LONG_GAP_MS,
      queueLength: queueLimit && native.queuedConnections(listener) + Number(hasWaited),
      queueLimit,
    };
  }
}
