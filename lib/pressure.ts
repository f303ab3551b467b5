import { channel } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';
import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { Backlog } from './analysis/backlog.js';
import { type Limits, Overload } from './analysis/overload.js';
import { StandingQueue } from './analysis/standing-queue.js';
import { checkMonitor } from './exporters/checks.js';
import { watchStalls } from './exporters/stall-channel.js';
import type { Monitor } from './index.js';
import { checkDuration, checkKeys, invalidOption } from './model/errors.js';
import { currentIteration } from './monitor/probe.js';
import { Accepts } from './monitor/requests/accepts.js';

export interface PressureOptions {
  /** The delay, in milliseconds, above which requests are shed. Default 100 if no limit is given. */
  maxDelay?: number;
  /** The utilization, between 0 and 1, above which requests are shed. */
  maxUtilization?: number;
  /** The milliseconds in which the delay must be too high twice, and that utilization spans. Default 1000. */
  window?: number;
  /** Milliseconds, rounded up to seconds for the `Retry-After` header. Default 1000. */
  retryAfter?: number;
}

/** The response of `node:http` and Express, or the reply of Fastify. */
export type Reply =
  | { writeHead(status: number, headers: Record<string, string>): { end(body: string): unknown } }
  | { code(status: number): { headers(headers: Record<string, string>): { send(body: string): unknown } } };

// Shedding lasts at least this long, and the loop idles for most of it.
const SAMPLE_INTERVAL = 20;
const DEFAULT_MAX_DELAY = 100;
const sockets = channel('net.server.socket');
const BODY = 'Service Unavailable\n';

class Pressure implements Disposable {
  readonly #overload: Overload;
  readonly #headers: Record<string, string>;
  readonly #timer: NodeJS.Timeout;
  readonly #stopWatching: () => void;
  readonly #accepts = new Accepts();
  readonly #connections: StandingQueue;
  /** Null once stopped. */
  #backlog: Backlog | null;
  #acceptWait = 0;
  #overloaded = false;
  #needsTimer = false;
  #rejected = 0;

  /** @internal */
  constructor(loop: Monitor, limits: Limits, retryAfter: number) {
    this.#overload = new Overload(limits, loop.snapshot());
    this.#backlog = new Backlog(limits.maxDelay, limits.window, () => performance.nodeTiming.idleTime);
    this.#connections = new StandingQueue(limits.maxDelay, limits.window);
    sockets.subscribe(this.#onSocket);
    this.#headers = {
      'Retry-After': String(Math.ceil(retryAfter / 1000)),
      'Content-Type': 'text/plain; charset=utf-8',
      'Content-Length': String(BODY.length),
    };
    this.#timer = setTimeout(() => {
      this.#overload.update(loop.snapshot());
      this.#overloaded = this.#overload.present;
      if (this.#overload.stopped) this.#stopMeasuring();
      this.#needsTimer = true;
      if (this.#overload.unsettled) this.#sampleSoon();
    }, SAMPLE_INTERVAL).unref();
    this.#stopWatching = watchStalls(loop, () => this.#sampleSoon());
  }

  /** Whether a piece of work should be refused now. Reading it keeps the samples coming. */
  get overloaded(): boolean {
    this.#sampleSoon();
    const iteration = currentIteration() ?? Number.NaN;
    const isLate =
      this.#backlog &&
      (this.#backlog.refuses(performance.now(), iteration) || this.#connections.standsIn(iteration));
    return isLate || this.#overloaded;
  }

  /** The 99th percentile of the delay in the latest sample, in milliseconds. */
  get delay(): number {
    return this.#overload.delay;
  }

  /** How long the latest new connection had waited to be accepted, in milliseconds. */
  get acceptWait(): number {
    return this.#acceptWait;
  }

  /** Over the window that ended with the latest sample. */
  get utilization(): number {
    return this.#overload.utilization;
  }

  /** How many requests `handler` has answered with 503. */
  get rejected(): number {
    return this.#rejected;
  }

  /**
   * Middleware for Express, and an `onRequest` hook for Fastify. While overloaded it answers 503
   * and returns true. Otherwise it calls `next`, if given, and returns false.
   */
  readonly handler = (_request: unknown, reply: Reply, next?: () => void): boolean => {
    if (!this.overloaded) {
      next?.();
      return false;
    }
    this.#rejected++;
    if ('writeHead' in reply) reply.writeHead(503, this.#headers).end(BODY);
    else reply.code(503).headers(this.#headers).send(BODY);
    return true;
  };

  /** Lets every request through from now on. The monitor runs on. */
  stop(): void {
    clearTimeout(this.#timer);
    this.#stopWatching();
    this.#stopMeasuring();
    this.#overloaded = false;
    this.#needsTimer = false;
  }

  [Symbol.dispose](): void {
    this.stop();
  }

  readonly #onSocket = (message: unknown): void => {
    const accepted = this.#accepts.measure((message as { socket: Socket }).socket);
    // Nobody is refused on a guess.
    if (!accepted || accepted.estimated) return;
    this.#acceptWait = accepted.wait;
    this.#connections.add(accepted.wait, accepted.at, currentIteration() ?? Number.NaN);
  };

  #stopMeasuring(): void {
    this.#backlog = null;
    sockets.unsubscribe(this.#onSocket);
  }

  /** Only requests, stalls and overload set the timer, so an idle loop sleeps. */
  #sampleSoon(): void {
    if (!this.#needsTimer) return;
    this.#needsTimer = false;
    this.#timer.refresh();
  }
}

export type { Pressure };

/** Sheds load while the event loop cannot keep up. */
export function pressure(loop: Monitor, options: PressureOptions = {}): Pressure {
  checkMonitor(loop);
  checkKeys('options', options, ['maxDelay', 'maxUtilization', 'window', 'retryAfter']);
  const { maxUtilization, window = 1000, retryAfter = 1000 } = options;
  const { maxDelay = maxUtilization === undefined ? DEFAULT_MAX_DELAY : undefined } = options;
  if (maxDelay !== undefined) checkDuration('maxDelay', maxDelay);
  if (
    maxUtilization !== undefined &&
    !(typeof maxUtilization === 'number' && maxUtilization > 0 && maxUtilization < 1)
  ) {
    throw invalidOption('maxUtilization', 'a number above 0 and below 1', maxUtilization);
  }
  checkDuration('window', window);
  checkDuration('retryAfter', retryAfter);
  const limits = { maxDelay: maxDelay ?? Infinity, maxUtilization: maxUtilization ?? Infinity, window };
  return new Pressure(loop, limits, retryAfter);
}
