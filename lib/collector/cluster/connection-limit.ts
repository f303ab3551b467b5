import type { Socket } from 'node:net';

/** Each connection takes one of the application's descriptors. */
const MOST_CONNECTIONS = 16;
const GREETING_TIMEOUT_MS = 5000;
const ANSWER_TIMEOUT_MS = 30_000;

/** Bounds a server's connections in number and time. A newcomer pushes out the oldest silent one. */
export class ConnectionLimit {
  readonly #silent = new Set<Socket>();
  readonly #deadlines = new Map<Socket, NodeJS.Timeout>();

  add(socket: Socket): void {
    if (this.#deadlines.size >= MOST_CONNECTIONS) {
      const [oldest] = this.#silent.size > 0 ? this.#silent : this.#deadlines.keys();
      this.release(oldest.destroy());
    }
    this.#silent.add(socket);
    this.#allow(socket, GREETING_TIMEOUT_MS);
    socket.on('error', () => {}).on('close', () => this.release(socket));
  }

  /** It has said what it wants. */
  greeted(socket: Socket): void {
    this.release(socket);
    this.#allow(socket, ANSWER_TIMEOUT_MS);
  }

  release(socket: Socket): void {
    clearTimeout(this.#deadlines.get(socket));
    this.#deadlines.delete(socket);
    this.#silent.delete(socket);
  }

  #allow(socket: Socket, ms: number): void {
    this.#deadlines.set(
      socket,
      setTimeout(() => socket.destroy(), ms),
    );
  }
}
