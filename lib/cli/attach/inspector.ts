// Finds or opens a process's inspector, and loads the agent through it.
import { once } from 'node:events';
import { get } from 'node:http';
import { BlockList, isIPv4, isIPv6 } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';
import { inspectorOptionsOf } from './inspector-options.js';
import { type ListeningSocket, listeningSockets } from './proc.js';
import type { Target } from './target.js';

const LOOK_EVERY_MS = 10;
/** The inspector answers from a thread of its own, however busy the program is. */
const ANSWER_TIMEOUT_MS = 5000;
const SLOW_AFTER_MS = 2000;

// Node acts on one signal twice: by an interrupt, and when its loop next polls. So a loop that was
// stuck opens the inspector again once it recovers, and a busy host can delay either a little.
const CLOSE_INSPECTOR = `
  const { close } = require('inspector');
  const { setImmediate, setTimeout } = require('timers');
  close();
  setImmediate(() => setImmediate(close));
  setTimeout(close, 250).unref()`;

export interface Approach {
  /** The port of an inspector that is open already. */
  port: number | undefined;
  force: boolean;
  /** Ends the wait for a process that runs no JavaScript. */
  giveUp: AbortSignal;
  onSlow(): void;
}

const loopback = new BlockList();
loopback.addSubnet('127.0.0.0', 8);
loopback.addAddress('::1', 'ipv6');

function isLoopback(name: string): boolean {
  const host = name.replace(/^\[(.*)\]$/, '$1');
  return (
    host === 'localhost' ||
    (isIPv4(host) ? loopback.check(host) : isIPv6(host) && loopback.check(host, 'ipv6'))
  );
}

const addressOf = ({ host, port }: ListeningSocket): string => `${isIPv6(host) ? `[${host}]` : host}:${port}`;

/** Refuses unless the inspector would open where it is safe, and can be reached to be closed again. */
function signal(target: Target, sockets: ListeningSocket[], force: boolean): void {
  const { port, hosts, opensAtStart, hindrance, doubt } = inspectorOptionsOf(target.pid);
  const exposed = hosts.find((host) => !isLoopback(host));
  if (exposed) throw target.refusal(`its inspector would open on ${exposed}, and not on loopback alone`);
  if (hindrance) throw target.refusal(`it runs with ${hindrance}`);
  if (opensAtStart && port === 0)
    throw target.refusal('its inspector has a port of its own choice; name it with --port');
  if (sockets.some((socket) => socket.port === port))
    throw target.refusal(`its inspector's port, ${port}, is taken by another process`);
  if (doubt && !force)
    throw target.refusal(
      `${doubt}, so it cannot be checked that its inspector would open on loopback alone; if you know that, add --force`,
    );
  target.askForInspector(force);
}

/** The process may open other sockets meanwhile, and may have set `process.debugPort`. */
async function newSockets(
  target: Target,
  known: ListeningSocket[],
  giveUp: AbortSignal,
): Promise<ListeningSocket[]> {
  for (;;) {
    await sleep(LOOK_EVERY_MS);
    const fresh = target
      .inspect(() => listeningSockets(target.pid))
      .filter(({ isOwn, inode }) => isOwn && !known.some((socket) => socket.inode === inode));
    if (!target.isRunning) throw target.refusal('it has ended');
    if (fresh.length > 0 || giveUp.aborted) return fresh;
  }
}

/** Undefined if that is no inspector. The answer gives the path alone: the address stays the one that was checked. */
async function urlAt(socket: ListeningSocket): Promise<string | undefined> {
  try {
    const options = { agent: false, signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) };
    const [response] = await once(get(`http://${addressOf(socket)}/json/list`, options), 'response');
    const [{ id, type }] = (await json(response)) as { id: string; type: string }[];
    return type === 'node' && /^[\da-f-]+$/.test(id) ? `ws://${addressOf(socket)}/${id}` : undefined;
  } catch {
    return undefined;
  }
}

async function openInspector(target: Target, approach: Approach): Promise<{ url: string; wasOpen: boolean }> {
  const known = target.inspect(() => listeningSockets(target.pid));
  const port = approach.port ?? target.inspect(() => inspectorOptionsOf(target.pid).port);
  const open = known.find((socket) => socket.isOwn && socket.port === port);
  if (open) {
    if (!isLoopback(open.host))
      throw target.refusal(`it listens on ${addressOf(open)}, and not on loopback alone`);
    const url = await urlAt(open);
    if (!url) throw target.refusal(`what it has on port ${port} does not answer as an inspector`);
    return { url, wasOpen: true };
  }
  if (approach.port !== undefined) throw target.refusal(`it does not listen on port ${port}`);

  target.inspect(() => signal(target, known, approach.force));
  const others: ListeningSocket[] = [];
  do {
    const fresh = await newSockets(target, [...known, ...others], approach.giveUp);
    for (const socket of fresh.sort((a, b) => Number(b.port === port) - Number(a.port === port))) {
      const url = isLoopback(socket.host) && (await urlAt(socket));
      if (url) return { url, wasOpen: false };
      others.push(socket);
    }
  } while (!approach.giveUp.aborted && !others.some((socket) => socket.port === port));

  const exposed = others.filter(({ host }) => !isLoopback(host)).map(addressOf);
  throw target.refusal(
    exposed.length > 0
      ? `after the signal it began to listen on ${exposed.join(' and ')}, which is not loopback. If that is its inspector, it is OPEN TO THE NETWORK: restart the process`
      : 'its inspector has not opened. If the process is in a native call, it will open afterwards and stay open',
  );
}

/** All leave at once, so they are evaluated even if this command is killed. The last may close the inspector. */
async function evaluateAt(url: string, expressions: string[], giveUp: AbortSignal): Promise<void> {
  const socket = new WebSocket(url, { handshakeTimeout: ANSWER_TIMEOUT_MS, perMessageDeflate: false });
  const answers: {
    error?: Error;
    result?: { result: { description?: string }; exceptionDetails?: object };
  }[] = [];
  const done = new Promise((resolve) => {
    socket.on('close', resolve).on('error', resolve);
    socket.on(
      'message',
      (message) => answers.push(JSON.parse(String(message))) === expressions.length && resolve(null),
    );
    if (giveUp.aborted) setTimeout(resolve, ANSWER_TIMEOUT_MS).unref();
    else giveUp.addEventListener('abort', resolve);
  });
  await once(socket, 'open');
  for (const [id, expression] of expressions.entries()) {
    const params = { expression, includeCommandLineAPI: true, silent: true };
    socket.send(JSON.stringify({ id, method: 'Runtime.evaluate', params }));
  }
  await done;
  // Never a close frame: Node crashes if one arrives while its inspector closes.
  socket.terminate();
  if (answers.length === 0) throw new Error('its inspector has not answered');
  for (const { error, result } of answers) {
    if (error || result?.exceptionDetails)
      throw new Error(error?.message ?? String(result?.result.description).split('\n')[0]);
  }
}

/**
 * Has the process load a file and call its `attach`. An inspector that was closed before is closed
 * again between the two, so that the time for that is not measured as the program's.
 */
export async function loadInto(
  target: Target,
  file: string,
  inputs: unknown[],
  approach: Approach,
): Promise<void> {
  const slow = setTimeout(approach.onSlow, SLOW_AFTER_MS);
  try {
    const { url, wasOpen } = await openInspector(target, approach);
    // A child can hold the same socket as its parent.
    const load = `require('process').pid === ${target.pid} && require(${JSON.stringify(file)})`;
    const start = `${load}.attach(...${JSON.stringify(inputs)})`;
    const closeAndStart = `((require) => { ${CLOSE_INSPECTOR}; ${start}; })(require)`;
    await evaluateAt(url, [`void (${load})`, wasOpen ? start : closeAndStart], approach.giveUp).catch(
      (error) => {
        throw target.refusal(error.message);
      },
    );
  } finally {
    clearTimeout(slow);
  }
}
