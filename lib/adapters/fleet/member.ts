import { writeSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { threadId } from 'node:worker_threads';
import type { Reader } from '../metrics/reader.js';
import { addressOf, type Fleet, type Hello, type ProcessIdentity } from './protocol.js';

/**
 * A local socket is connected at once, but Node holds writes back until the loop has turned. A
 * thread that is stuck from its first line would never be heard of.
 */
function writeEarly(socket: Socket, line: string): boolean {
  try {
    return writeSync(Reflect.get(socket, '_handle').fd, line) > 0;
  } catch {
    return false;
  }
}

/** Answers the hub for as long as both live. */
export function joinFleet(fleet: Fleet, identity: ProcessIdentity, reader: Reader): void {
  const socket = connect(addressOf(fleet)).unref();
  const send = (message: object): void => {
    const line = `${JSON.stringify(message)}\n`;
    if (!(socket.connecting && writeEarly(socket, line))) socket.write(line);
  };
  const report = (): void => send(reader.read());

  process.on('exit', report);
  socket
    .on('data', report)
    // A process may outlive the one with the hub.
    .on('error', () => {})
    .on('close', () => process.off('exit', report));
  send({
    ...identity,
    secret: fleet.secret,
    pid: process.pid,
    threadId,
    reading: reader.read(),
  } satisfies Hello);
}
