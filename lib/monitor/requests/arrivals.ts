// Notes on each request how long it lay in the kernel before the loop read it.
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { currentIteration } from '../probe.js';
import { type Accepted, Accepts } from './accepts.js';
import { currentPolls, descriptorOf, LONG_GAP_MS, type Polls } from './polls.js';
import type { RequestStore } from './request-store.js';

/** A first request that comes later than this after its connection did not wait for that connection. */
const LONGEST_HANDSHAKE_MS = 500;

/** More than this need not fit in TCP's window. The rest comes later, so only the first packet's stamp tells the wait. */
const FIRST_WINDOW_BYTES = 64_000;
const END_OF_REQUEST_LINE = ' HTTP/1.1\r\n';

const isLarge = ({ headers }: IncomingMessage): boolean =>
  Number(headers['content-length']) > FIRST_WINDOW_BYTES || 'transfer-encoding' in headers;

/** By socket, what is known of its latest read. Node copies the whole read for each look. */
const reads = new WeakMap<Socket, { bytesRead: number; isPipelined: boolean }>();

/** The kernel tells only when the last of the requests in one read came. */
function isPipelined(socket: Socket): boolean {
  const { bytesRead } = socket;
  const known = reads.get(socket);
  if (known?.bytesRead === bytesRead) return known.isPipelined;
  const read: Buffer | undefined = Reflect.get(socket, 'parser')?.getCurrentBuffer?.();
  const isPipelined = read?.indexOf(END_OF_REQUEST_LINE) !== read?.lastIndexOf(END_OF_REQUEST_LINE);
  reads.set(socket, { bytesRead, isPipelined });
  return isPipelined;
}

export interface ArrivalListener {
  /** For each request that was queued for LONG_GAP_MS or more, before its handler runs. */
  onLate?(store: RequestStore): void;
  onAccept?(connection: Accepted): void;
}

export class Arrivals {
  readonly #listeners: () => readonly ArrivalListener[];
  readonly #accepts = new Accepts();
  /** The connections whose wait may be part of their first request's. */
  readonly #fresh = new WeakMap<Socket, Accepted & { iteration: number }>();
  #freshCount = 0;
  /** The iteration by which the first request of a connection that waited has been read. */
  #lateUntil = -1;
  /** Until then, a request may have come before the monitor did, or on a connection whose wait was missed. */
  #unsureUntil = (currentIteration() ?? 0) + 1;

  constructor(listeners: () => readonly ArrivalListener[]) {
    this.#listeners = listeners;
  }

  onListen(): void {
    currentPolls()?.noteServer();
  }

  onSocket({ socket }: { socket: Socket }): void {
    const accepted = this.#accepts.measure(socket);
    const polls = currentPolls();
    if (!accepted || !polls) return;
    // Without TLS, a client that has sent nothing yet is not waiting.
    const isWaiting =
      'setSecureContext' in Object(Reflect.get(socket, 'server')) ||
      (accepted.wait > LONG_GAP_MS / 4 &&
        (accepted.estimated || polls.native.hasUnreadData(descriptorOf(socket))));
    if (isWaiting) {
      this.#fresh.set(socket, { ...accepted, iteration: polls.probe.memory.iteration });
      this.#freshCount++;
      if (accepted.wait >= LONG_GAP_MS) this.#lateUntil = polls.probe.memory.iteration + 2;
    }
    for (const listener of this.#listeners()) listener.onAccept?.(accepted);
  }

  get awaitsLateRequest(): boolean {
    return (currentIteration() ?? 0) <= this.#lateUntil;
  }

  /** Whether a request that is read now may have been held up by a stall. */
  expectsLate(): boolean {
    const polls = currentPolls();
    if (!polls) return false;
    const gap = Math.max(polls.latest - polls.earliest, polls.now() - polls.latest);
    return gap >= polls.probe.stallThreshold || this.awaitsLateRequest;
  }

  /** An HTTP/2 stream has no `socket` of its own, so the kernel cannot tell when it came. */
  onRequest(store: RequestStore, socket?: Socket): void {
    const polls = currentPolls();
    if (!polls) return;
    const readAt = polls.now();
    const { earliest, latest } = polls;
    store.readAt = readAt;
    store.queued = readAt - (earliest + latest) / 2;
    if (!socket) store.isEstimated = latest - earliest >= LONG_GAP_MS;
    else if (this.#unsureUntil >= 0 && this.#isUnsure(polls)) this.#askWithoutBounds(store, socket, polls);
    else if (readAt - earliest >= LONG_GAP_MS) this.#askKernel(store, socket, polls);
    if (socket && this.#freshCount > 0) this.#addConnectionWait(store, socket, polls);
    if (store.queued >= LONG_GAP_MS) for (const listener of this.#listeners()) listener.onLate?.(store);
  }

  #isUnsure({ probe }: Polls): boolean {
    if (probe.memory.iteration > this.#unsureUntil) this.#unsureUntil = -1;
    return this.#unsureUntil >= 0;
  }

  #askWithoutBounds(store: RequestStore, socket: Socket, { native }: Polls): void {
    const age = native.timeSinceData(descriptorOf(socket));
    if (age >= 0) store.queued = age;
    store.isEstimated = !(age >= 0) || native.hasUnreadData(descriptorOf(socket));
  }

  #askKernel(store: RequestStore, socket: Socket, polls: Polls): void {
    polls.noteServer();
    const arrival = polls.native.arrivalOn(descriptorOf(socket));
    if (!Number.isNaN(arrival)) store.queued = Math.max(0, store.readAt - arrival);
    const isAfterGap = polls.latest - polls.earliest >= LONG_GAP_MS;
    const cameInParts = isAfterGap && isLarge(store.request as IncomingMessage);
    if (cameInParts) polls.native.stampPackets();
    store.isEstimated = Number.isNaN(arrival) || cameInParts || (isAfterGap && isPipelined(socket));
  }

  #addConnectionWait(store: RequestStore, socket: Socket, polls: Polls): void {
    const plain: Socket = Reflect.get(socket, '_parent') ?? socket;
    const accepted = this.#fresh.get(plain);
    if (!accepted) return;
    this.#fresh.delete(plain);
    this.#freshCount--;
    // Its first request had no store.
    if (socket.bytesWritten > 0) return;
    const { at, wait, estimated, iteration } = accepted;
    if (polls.probe.memory.iteration === iteration + 1) {
      store.queued = store.readAt - at + wait;
      store.isEstimated = estimated;
      return;
    }
    // Nobody tells when each message of a handshake came, so all long gaps in it count.
    const arrival = store.readAt - store.queued;
    const inHandshake = polls.timeInGaps(at, arrival);
    if (arrival - at - inHandshake > LONGEST_HANDSHAKE_MS) return;
    store.queued += wait + inHandshake;
    store.isEstimated ||= estimated || inHandshake >= LONG_GAP_MS;
  }
}
