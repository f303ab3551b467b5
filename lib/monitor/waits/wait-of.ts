// Works out what a request waited behind.
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { endOf, overlapOf } from '../../model/span.js';
import type { Block, RequestContext } from '../../model/stall.js';
import type { Wait } from '../../model/wait.js';
import { tryBinding } from '../addon.js';
import type { ContextSource } from '../contexts.js';
import { Monitor } from '../monitor.js';
import { readOptions } from '../options.js';
import { Probe } from '../probe.js';
import { ownerOf } from '../requests/owners.js';
import { currentPolls, descriptorOf, type Polls } from '../requests/polls.js';
import type { RequestStore } from '../requests/request-store.js';
import { requestContext } from '../requests/requests.js';
import { StoreNote } from '../requests/store-note.js';

/** A block that ends as a request arrives, within the error of that instant, did not hold it up. */
const LEAST_OVERLAP_MS = 5;
/** Looking at the stretch in progress takes a while, and no block is shorter than this. */
const LOOK_AGAIN_AFTER_MS = 10;

interface Stretch {
  start: number;
  at: number;
  blocks: Block<RequestContext>[];
  /** The request whose callback was running, and may be the last block. */
  caller: number;
}

let latestLook: Stretch | undefined;

function stretchSoFar(polls: Polls, caller: number): Stretch {
  const { probe, latest } = polls;
  const at = polls.now();
  if (latestLook?.start === latest && at - latestLook.at < LOOK_AGAIN_AFTER_MS) return latestLook;
  const stall = probe.stallSoFar();
  const blocks = stall && stall.longestCallback >= LEAST_OVERLAP_MS ? stall.blocks : [];
  const look = { start: latest, at, blocks, caller };
  if (stall) latestLook = look;
  return look;
}

type Timing = Pick<RequestStore, 'id' | 'readAt' | 'queued' | 'isEstimated' | 'answeredAt'>;

export function waitFor({ id, readAt, queued, isEstimated, answeredAt }: Timing): Wait {
  const wait: Wait = { queued, blocked: 0, behind: null, estimated: isEstimated };
  const polls = currentPolls();
  if (!polls) return wait;
  const arrival = readAt - queued;
  const until = answeredAt ?? polls.now();
  if (!polls.hasGapSince(arrival, until)) return wait;
  const present = until > polls.latest ? stretchSoFar(polls, id) : undefined;
  const ended = polls.probe.recentStalls.between(arrival, until).flatMap(({ blocks }) => blocks);

  function isOwn(block: Block<RequestContext>): boolean {
    const end = endOf(block);
    if (block.start <= readAt || (answeredAt !== undefined && end >= answeredAt)) return true;
    const wasRunning = present !== undefined && end >= present.at;
    return (ownerOf(block.context)?.id ?? (wasRunning ? present.caller : undefined)) === id;
  }

  let most = LEAST_OVERLAP_MS;
  for (const block of [...ended, ...(present?.blocks ?? [])]) {
    const sinceRead = overlapOf(block, readAt, until);
    const blocked = sinceRead > 0 && !isOwn(block) ? sinceRead : 0;
    const harm = overlapOf(block, arrival, readAt) + blocked;
    wait.blocked += blocked;
    if (harm > most) [most, wait.behind] = [harm, block];
  }
  return wait;
}

/**
 * For a request that was read before anybody followed requests. The kernel still knows when its data
 * came, but nobody knows when that was read.
 */
function guessWait(socket: Socket): Wait {
  const polls = currentPolls() as Polls;
  const at = polls.now();
  const age = polls.native.timeSinceData(descriptorOf(socket));
  const arrival = age >= 0 ? at - age : (polls.earliest + polls.latest) / 2;
  const queued = arrival >= polls.probe.memory.startedAt ? polls.timeInGaps(arrival, at) : at - arrival;
  const wait = waitFor({ id: 0, readAt: at, queued, isEstimated: true, answeredAt: undefined });
  // A block that is still running may well be the request's own.
  return wait.behind && endOf(wait.behind) >= at ? { ...wait, queued: 0, behind: null } : wait;
}

function waitOfRequest(request: IncomingMessage): Wait {
  const store = StoreNote.of(request);
  return store && store.readAt >= 0 ? waitFor(store) : guessWait(request.socket);
}

/** Later blocks are no harm to it. */
export function noteAnswer(store: RequestStore): void {
  store.answeredAt ??= currentPolls()?.now();
}

/** Returns what gives a request's wait. */
export function startMeasuring(): typeof waitOfRequest {
  if (tryBinding() instanceof Error) return () => ({ queued: 0, blocked: 0, behind: null, estimated: true });
  const source = requestContext('unhooked');
  source.onAnswer = noteAnswer;
  const settings = { ...readOptions({ timers: false }), context: source as ContextSource };
  // Blocks are told apart only while a monitor has a listener.
  new Monitor(Probe.shared(), settings).on('stall', () => {});
  currentPolls()?.native.stampPackets();
  return waitOfRequest;
}
