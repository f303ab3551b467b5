// Notes on each request how long it lay in the kernel before the loop read it.
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { currentIteration } from '../probe.js';
import { type Accepted, Accepts } from './accepts.js';
import type { RequestStore } from './open-requests.js';
import { currentPolls, descriptorOf, LONG_GAP_MS, now, type Polls } from './polls.js';

/** A first request that comes later than this after its connection did not wait for that connection. */
const LONGEST_HANDSHAKE_MS = 500;

/** More than this need not fit in TCP's window. The rest then follows a delayed acknowledgement, 40 ms later. */
const FIRST_WINDOW_BYTES = 64_000;

const isLarge = ({ headers }: IncomingMessage): boolean =>
  Number(headers['content-length']) > FIRST_WINDOW_BYTES || 'transfer-encoding' in headers;

export interface ArrivalListener {
  /** For each request that was queued for LONG_GAP_MS or more, before its handler runs. */
  onLate?(store: RequestStore): void;
  onAccept?(connection: Accepted): void;
}

class Given {
  constructor(object: object) {
    // biome-ignore lint/correctness/noConstructorReturn: the subclass then adds its field to that object
    return object;
  }
}

/** Gives a request a private field, which the program cannot see and which costs far less than a WeakMap. */
class Stamped extends Given {
  readonly #store: RequestStore;

  constructor(request: object, store: RequestStore) {
    super(request);
    this.#store = store;
  }

  static storeOf(request: object): RequestStore | undefined {
    return #store in request ? request.#store : undefined;
  }
}

/** Also once the request is over. Undefined if its arrival was not seen. */
export const arrivedStoreOf = Stamped.storeOf;

export class Arrivals {
  readonly #listeners: () => readonly ArrivalListener[];
  readonly #accepts = new Accepts();
  /** The connections whose wait may be part of their first request's. */
  readonly #fresh = new WeakMap<Socket, Accepted & { iteration: number }>();
  #freshCount = 0;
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
    }
    for (const listener of this.#listeners()) listener.onAccept?.(accepted);
  }

  onRequest(store: RequestStore, request: IncomingMessage, socket: Socket): void {
    const polls = currentPolls();
    if (!polls) return;
    const readAt = now();
    const { earliest, latest } = polls;
    store.readAt = readAt;
    store.queued = readAt - (earliest + latest) / 2;
    if (this.#unsureUntil >= 0 && this.#isUnsure(polls)) this.#askWithoutBounds(store, socket, polls);
    else if (readAt - earliest >= LONG_GAP_MS) this.#askKernel(store, socket, polls);
    if (this.#freshCount > 0) this.#addConnectionWait(store, socket, polls);
    new Stamped(request, store);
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
    store.isEstimated =
      Number.isNaN(arrival) ||
      (polls.latest - polls.earliest >= LONG_GAP_MS && isLarge(store.request as IncomingMessage));
  }

  #addConnectionWait(store: RequestStore, socket: Socket, polls: Polls): void {
    const plain: Socket = Reflect.get(socket, '_parent') ?? socket;
    const accepted = this.#fresh.get(plain);
    if (!accepted) return;
    this.#fresh.delete(plain);
    this.#freshCount--;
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
