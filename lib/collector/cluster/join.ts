// Finds this process's place in its cluster: it takes the port, or else reports to whoever has it.
import { connect, type Socket } from 'node:net';
import { type Log, logLine, warningLine } from '../../exporters/log-line.js';
import type { ThreadMetrics } from '../../exporters/metrics/reader.js';
import { reasonOf } from '../../model/errors.js';
import type { Settings } from '../register/protocol.js';
import { type Endpoint, type Question, type Report, receive, send, type ThreadReport } from './protocol.js';
import { RecentProfile } from './recent-profile.js';
import { ClusterServer } from './server.js';
import { socketPath } from './socket-path.js';

// The process that has just taken the port opens its socket a moment later.
const ATTEMPTS = 20;
const ATTEMPT_EVERY_MS = 50;
/** A server that has been stopped reads nothing. */
const MOST_UNSENT_BYTES = 1024 * 1024;

export interface LocalThread {
  threadId: number;
  read(): ThreadMetrics;
}

const reportOf = (thread: LocalThread): ThreadReport => ({
  threadId: thread.threadId,
  metrics: thread.read(),
});

export class Cluster {
  readonly profile = new RecentProfile(() => performance.now());
  readonly #endpoint: Endpoint;
  readonly #log: Log;
  readonly #server: ClusterServer;
  /** With the function that takes each out of this process's registry, which is served if it gets the port. */
  readonly #threads = new Map<LocalThread, () => void>();
  #toServer: Socket | undefined;

  constructor(endpoint: Endpoint, { profile }: Settings, log: Log) {
    this.#endpoint = endpoint;
    this.#log = log;
    this.#server = new ClusterServer(endpoint, profile, this.profile);
    this.#join().catch((error) => {
      if (endpoint.warns) log(warningLine(`/metrics is not served on LOOPSCOPE_PORT: ${reasonOf(error)}`));
    });
  }

  addThread(thread: LocalThread): void {
    const remove = this.#server.registry.add(this.#endpoint.identity, thread.threadId, () => thread.read());
    this.#threads.set(thread, remove);
    if (this.#toServer) this.#send({ type: 'thread', threads: [reportOf(thread)] });
  }

  removeThread(thread: LocalThread): void {
    if (this.#toServer) this.#send({ type: 'thread', threads: [{ ...reportOf(thread), ended: true }] });
    this.#threads.get(thread)?.();
    this.#threads.delete(thread);
  }

  /** Gives the server the latest figures, if it is another process. */
  report(): void {
    if (this.#toServer) this.#send({ type: 'metrics', threads: Array.from(this.#threads.keys(), reportOf) });
  }

  async #join(): Promise<void> {
    let wasMember = false;
    for (let attempt = 1; ; attempt++) {
      const obstacle = this.#endpoint.mayServe
        ? await this.#serve()
        : 'the parent process that had it cannot be reached';
      if (obstacle === undefined) return;
      if (await this.#reportUntilClosed()) {
        wasMember = true;
        attempt = 0;
      } else if (attempt < ATTEMPTS) {
        await new Promise((resolve) => setTimeout(resolve, ATTEMPT_EVERY_MS));
      } else {
        // A process may outlive its parent, but one that never had an endpoint should say so.
        if (wasMember && !this.#endpoint.mayServe) return;
        throw new Error(obstacle);
      }
    }
  }

  /** Resolves to the obstacle if the port is taken. */
  async #serve(): Promise<string | undefined> {
    const { host, port: wanted, cluster } = this.#endpoint;
    let port: number;
    try {
      port = await this.#server.takePort();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return reasonOf(error);
      throw error;
    }
    try {
      const path = socketPath(cluster);
      if (!path) throw new Error('there is no private temporary folder');
      await this.#server.admitMembers(path);
    } catch (error) {
      this.#log(warningLine(`/metrics covers only this process: ${reasonOf(error)}`));
    }
    if (wanted === 0)
      this.#log(logLine('info', 'listening', `serving /metrics on port ${port}`, { host, port }));
    return undefined;
  }

  /** Resolves to whether the server let this process in. */
  async #reportUntilClosed(): Promise<boolean> {
    const path = socketPath(this.#endpoint.cluster);
    if (!path) return false;
    let admitted = false;
    const socket = connect(path);
    this.#toServer = socket;
    send(socket, { type: 'identity', identity: this.#endpoint.identity });
    receive<Question>(socket, (question) => {
      admitted = true;
      if (question === 'metrics') this.report();
      else send(socket, { type: 'profile', profiles: this.profile.read() });
    });
    await new Promise((resolve) => socket.on('close', resolve));
    this.#toServer = undefined;
    return admitted;
  }

  #send(report: Report): void {
    const socket = this.#toServer as Socket;
    if (report.type === 'thread' && socket.writableLength > MOST_UNSENT_BYTES) socket.destroy();
    else send(socket, report);
  }
}
