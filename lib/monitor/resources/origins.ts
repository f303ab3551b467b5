// Where timers and handles were made, as far as that is known.
import type { Frame } from '../../model/frame.js';
import { Given } from '../../model/given.js';
import type { Timeout } from '../timers.js';
import { bestPlace, type Code, codeOf, codes, currentFrames, keyOf } from './code.js';

const MOST_ORIGINS = 1000;

export type TimerKind = 'timeout' | 'interval' | 'immediate';

/** The timers that one line makes for one callback. */
export interface Origin {
  /** Counts from 0. */
  id: number;
  kind: TimerKind;
  code: Code;
  place: Frame | null;
}

/** Says whether a stack may be taken now. Each class of resource has its own. */
export type Allowance = () => boolean;

/** A private field, which the program cannot see, and which goes with its object. */
class Stamp extends Given {
  #value: unknown;

  static on(object: object): unknown {
    return #value in object ? object.#value : undefined;
  }

  static put(object: object, value: unknown): void {
    (#value in object ? object : new Stamp(object)).#value = value;
  }
}

export const kindOf = (timer: Timeout): TimerKind => (timer._repeat === null ? 'timeout' : 'interval');

const origins: Origin[] = [];
/** By the number of the code, then by place. */
const byCode: Record<TimerKind, Map<string, Origin>[]> = { timeout: [], interval: [], immediate: [] };

function originAt(kind: TimerKind, code: Code, place: Frame | null): Origin {
  byCode[kind][code.number] ??= new Map();
  const known = byCode[kind][code.number];
  let origin = known.get(keyOf(place));
  if (origin) return origin;
  if (origins.length >= MOST_ORIGINS && (place || code.number > 0)) return originAt(kind, codes[0], null);
  origin = { id: origins.length, kind, code, place };
  origins.push(origin);
  known.set(keyOf(place), origin);
  return origin;
}

/** Without a stack: the one line that has been seen to schedule this code, or else the code's own place. */
export function likelyOrigin(kind: TimerKind, code: Code): Origin {
  const known = byCode[kind][code.number];
  // Every built-in has the same code, so one line says nothing of the next.
  const only = known?.size === 1 && code.number > 0 ? known.values().next().value : undefined;
  return only ?? originAt(kind, code, code.place);
}

/** From the stack, for a timer that is being made. */
export const originHere = (kind: TimerKind, code: Code): Origin =>
  originAt(kind, code, bestPlace([...currentFrames(), code.place]));

export const originOf = (timer: Timeout): Origin =>
  (Stamp.on(timer) as Origin | undefined) ?? likelyOrigin(kindOf(timer), codeOf(timer._onTimeout));

/** For a timer that is being made. The first of each callback always gets a stack. */
export function noteOrigin(timer: Timeout, mayLook: Allowance): Origin {
  const [kind, code] = [kindOf(timer), codeOf(timer._onTimeout)];
  const looks = (!code.isNodes || timer.hasRef()) && (!byCode[kind][code.number] || mayLook());
  const origin = looks ? originHere(kind, code) : likelyOrigin(kind, code);
  Stamp.put(timer, origin);
  return origin;
}

/** The line that made a server, socket, child, worker or watcher, if that was seen. */
export const madeAt = (emitter: object): Frame | undefined => Stamp.on(emitter) as Frame | undefined;

export const noteMadeAt = (emitter: object, place: Frame): void => Stamp.put(emitter, place);
