// All processes of a user that ask for one port form a cluster. The collector that gets the port
// serves it, and the others are members, each with a local socket to it. They send lines of JSON.
import type { Socket } from 'node:net';
import type { ThreadMetrics } from '../../exporters/metrics/reader.js';
import type { BusyProfile } from './recent-profile.js';

const MOST_LINE_CHARACTERS = 16 * 1024 * 1024;

export interface ProcessIdentity {
  role: 'main' | 'worker' | 'child';
  /** A cluster worker's number, and otherwise 1. */
  id: number;
  pid: number;
}

export interface Endpoint {
  host: string;
  port: number;
  /** The same in all processes that are to share the port. */
  cluster: string;
  identity: ProcessIdentity;
  /** False where an ancestor has picked a free port, which no other process knows. */
  mayServe: boolean;
  /** False where an ancestor has met the same obstacle, and said so. */
  warns: boolean;
}

export interface ThreadReport {
  threadId: number;
  metrics: ThreadMetrics;
  ended?: true;
}

export type Question = 'metrics' | 'profile';

/** From a member. The first is its identity; `metrics` may also come unasked. */
export type Report =
  | { type: 'identity'; identity: ProcessIdentity }
  | { type: 'metrics' | 'thread'; threads: ThreadReport[] }
  | { type: 'profile'; profiles: BusyProfile[] };

export function send(socket: Socket, message: Question | Report): void {
  socket.write(`${JSON.stringify(message)}\n`);
}

/** Drops the connection at a line that is too long or is not JSON, or if `onMessage` throws. */
export function receive<Message>(socket: Socket, onMessage: (message: Message) => void): void {
  let partial = '';
  socket
    .setEncoding('utf8')
    .on('error', () => {})
    .on('data', (text: string) => {
      const lines = text.split('\n');
      lines[0] = partial + lines[0];
      partial = lines.pop() as string;
      try {
        for (const line of lines) onMessage(JSON.parse(line));
        if (partial.length > MOST_LINE_CHARACTERS) socket.destroy();
      } catch {
        socket.destroy();
      }
    });
}
