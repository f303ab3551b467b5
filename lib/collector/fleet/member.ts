import { writeSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { performance } from 'node:perf_hooks';
import { isMainThread, threadId } from 'node:worker_threads';
import { warnNotServed } from '../../agent/registration/log.js';
import type { MonitorReader as Reader } from '../../exporters/metrics/monitor-reader.js';
import { addressOf, type Fleet, type Hello, type ProcessIdentity } from './protocol.js';

const UNASKED_EVERY = 1000;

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

/**
 * Answers the hub for as long as both live. Returns a function to call after each stall: a thread
 * that stalls often is likely to miss a scrape, which should then find a recent reading.
 */
export function joinFleet(fleet: Fleet, identity: ProcessIdentity, reader: Reader): () => void {
  const socket = connect(addressOf(fleet)).unref();
  const send = (message: object): void => {
    const line = `${JSON.stringify(message)}\n`;
    if (!(socket.connecting && writeEarly(socket, line))) socket.write(line);
  };
  let reportedAt = performance.now();
  const report = (): void => {
    reportedAt = performance.now();
    send(reader.read());
  };

  process.on('exit', report);
  socket
    .on('data', report)
    // A process may outlive the one with the hub, but one that never had an endpoint should say so.
    .on('error', ({ syscall, code }: NodeJS.ErrnoException) => {
      if (syscall === 'connect' && isMainThread) {
        warnNotServed(`the parent process that had it cannot be reached (${code})`);
      }
    })
    .on('close', () => process.off('exit', report));
  send({
    ...identity,
    secret: fleet.secret,
    pid: process.pid,
    threadId,
    reading: reader.read(),
  } satisfies Hello);
  return () => {
    const hubKeepsUp = socket.writable && socket.writableLength === 0;
    if (hubKeepsUp && performance.now() - reportedAt >= UNASKED_EVERY) report();
  };
}
