// Says what each of Node's handles and requests is. Nothing here changes them.
import type { ChildProcess } from 'node:child_process';
import type { Socket as UdpSocket } from 'node:dgram';
import { type EventEmitter, getEventListeners } from 'node:events';
import type { AddressInfo, Server, Socket } from 'node:net';
import type { Worker } from 'node:worker_threads';
import type { ResourceType } from '../../model/resources.js';

export interface Description {
  type: ResourceType;
  detail: string;
  /** Follows `detail` when it is alone in its group. */
  ifAlone?: string;
  /** Referenced, but waiting for nothing. */
  isInactive?: boolean;
  /** The server that accepted it. */
  server?: object;
  /** Its listeners for these stand in for the line that made it. */
  events?: string[];
}

/** A class and the fields that Node leaves undocumented. */
type Inner<Class> = Class & Record<string, unknown>;

const CLASSES = [
  'Server',
  'Socket',
  'ChildProcess',
  'Worker',
  'FSWatcher',
  'StatWatcher',
  'MessagePort',
] as const;
const classes = new WeakMap<object, (typeof CLASSES)[number] | undefined>();
const STDIO = ['stdin', 'stdout', 'stderr'];

const nameOfClass = (prototype: object): string =>
  Object.getOwnPropertyDescriptor(prototype, 'constructor')?.value?.name ?? '';

/** By name, since to import each of these modules would load it. */
export function classOf(object: object): (typeof CLASSES)[number] | undefined {
  const prototype = Object.getPrototypeOf(object);
  if (prototype === null) return undefined;
  if (!classes.has(prototype))
    classes.set(prototype, classOf(prototype) ?? CLASSES.find((name) => name === nameOfClass(prototype)));
  return classes.get(prototype);
}

/** The value of one of Node's private symbols. */
export function bySymbol(object: object, description: string): unknown {
  const key = Object.getOwnPropertySymbols(object).find((symbol) => symbol.description === description);
  return key && Reflect.get(object, key);
}

export function listenersOf(target: object, events: readonly string[]): unknown[] {
  return events.flatMap((event) => getEventListeners(target as EventEmitter, event));
}

function describeAddress({ address, port }: AddressInfo): string {
  if (address === '::' || address === '0.0.0.0') return `port ${port}`;
  return address.includes(':') ? `[${address}]:${port}` : `${address}:${port}`;
}

/** An address takes a system call, and never changes. */
const addresses = new WeakMap<object, string>();

function addressOf(handle: object, find: () => string | undefined): string | undefined {
  const address = addresses.get(handle) ?? find();
  if (address !== undefined) addresses.set(handle, address);
  return address;
}

function serverAddress(server: Inner<Server>): string {
  // A cluster's primary takes the handle from its server.
  if (!server._handle) return String(server._connectionKey ?? '').replace(/.*:(\d+)$/, 'port $1');
  const find = (): string => {
    const address = server.address() ?? '';
    return typeof address === 'string' ? address : describeAddress(address);
  };
  return addressOf(server._handle as object, find) as string;
}

function describeUdp(socket: UdpSocket): Description {
  const { receiving } = Object(bySymbol(socket, 'state symbol'));
  return {
    type: receiving && socket.listenerCount('message') > 0 ? 'server' : 'socket',
    detail: receiving ? `UDP ${describeAddress(socket.address())}` : 'UDP',
    isInactive: !receiving,
    events: ['message'],
  };
}

interface StreamHandle {
  fd?: number;
  reading?: boolean;
  getpeername?(address: object): number;
}

function describeStream(socket: Inner<Socket>): Description {
  const handle: StreamHandle = Object(socket._handle);
  const isReading = handle.reading && !Object(socket._readableState).ended;
  const isInactive = !(isReading || socket.connecting || socket.writableLength > 0);
  const events = ['data', 'readable', 'connect', 'end', 'close', 'error'];
  const server = (socket.server ?? socket._server) as Inner<Server> | undefined;
  if (server && classOf(server) === 'Server')
    return { type: 'socket', detail: `accepted on ${serverAddress(server)}`, isInactive, server };
  const findPeer = (): string | undefined => {
    const peer = {} as AddressInfo;
    return handle.getpeername?.(peer) === 0
      ? `to ${describeAddress({ ...peer, address: (socket._host as string) || peer.address })}`
      : undefined;
  };
  const detail = socket.connecting
    ? `connecting${socket._host ? ` to ${socket._host}` : ''}`
    : (STDIO[socket.fd as number] ?? addressOf(handle, findPeer) ?? 'pipe');
  return { type: 'socket', detail, isInactive, events };
}

/** A handle that has no object of Node's public classes. */
const BARE_HANDLES: Record<string, Description> = {
  Pipe: { type: 'port', detail: 'IPC channel' },
  TCP: { type: 'socket', detail: '' },
  FSEvent: { type: 'watcher', detail: '' },
};

export function describeHandle(handle: object): Description {
  switch (classOf(handle)) {
    case 'Server':
      return {
        type: 'server',
        detail: serverAddress(handle as Inner<Server>),
        events: ['request', 'stream', 'secureConnection', 'connection', 'listening'],
      };
    case 'Socket':
      return 'addMembership' in handle
        ? describeUdp(handle as UdpSocket)
        : describeStream(handle as Inner<Socket>);
    case 'ChildProcess': {
      const { spawnfile, pid } = handle as ChildProcess;
      return {
        type: 'child',
        detail: spawnfile,
        ifAlone: `, pid ${pid}`,
        events: ['message', 'exit', 'close'],
      };
    }
    case 'Worker':
      return {
        type: 'worker',
        detail: '',
        ifAlone: `thread ${(handle as Worker).threadId}`,
        events: ['message', 'exit', 'error'],
      };
    case 'FSWatcher':
    case 'StatWatcher':
      return { type: 'watcher', detail: '', events: ['change'] };
    case 'MessagePort':
      return { type: 'port', detail: '', events: ['message'] };
    default: {
      const name = nameOfClass(Object.getPrototypeOf(handle));
      return BARE_HANDLES[name] ?? { type: 'other', detail: name };
    }
  }
}

/** One without a detail is listed as its socket. */
const REQUESTS: [className: RegExp, detail: string | null][] = [
  [/Connect|Write|Shutdown/, null],
  [/^(FS|FileHandle)/, 'file system'],
  [/^Get(Addr|Name)Info/, 'DNS lookup'],
  [/^Send/, 'UDP send'],
];

export function describeRequest(
  request: Inner<object>,
): (Description & { callbacks: unknown[] }) | undefined {
  const name = nameOfClass(Object.getPrototypeOf(request));
  const [, detail] = REQUESTS.find(([pattern]) => pattern.test(name)) ?? [null, name];
  if (detail === null) return undefined;
  const { hostname, callback, context, oncomplete } = request;
  return {
    type: 'request',
    detail: typeof hostname === 'string' ? `${detail} of ${hostname}` : detail,
    callbacks: [callback, Object(context).callback, oncomplete],
  };
}
