// Every measured thread has a local socket to the hub, which serves /metrics. The thread sends a
// line of JSON with its Hello, then one with a ThreadMetrics on each ASK, after stalls and at exit.
import type { ThreadMetrics } from '../../exporters/metrics/reader.js';

export const ASK = '?';

export interface Fleet {
  /** The socket's path, or on Linux its abstract name. */
  socket: string;
  /** Other users of the machine can see the socket, but not this. */
  secret: string;
}

export interface ProcessIdentity {
  role: 'main' | 'worker' | 'child';
  /** A cluster worker's id, and otherwise 1. */
  id: number;
}

export interface Hello extends ProcessIdentity {
  secret: string;
  pid: number;
  threadId: number;
  reading: ThreadMetrics;
}

export interface HubSettings {
  fleet: Fleet;
  host: string;
  port: number;
  /** Holds a HubState. */
  state: Int32Array;
}

export const HubState = { starting: 0, serving: 1, failed: 2 } as const;

// Some versions of Node pad an abstract name with zeros and some do not. A full one is the same in all.
const LONGEST_ABSTRACT_NAME = 107;

export function addressOf({ socket }: Fleet): string {
  return process.platform === 'linux' ? `\0${socket.padEnd(LONGEST_ABSTRACT_NAME, '-')}` : socket;
}
