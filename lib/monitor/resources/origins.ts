// Notes where timers and handles are made, for `run`, `attach`, `explain` and `assertNoLeak`.
// No async hook is used, so `await` costs nothing.
import { EventEmitter } from 'node:events';
import { type Frame, isOwnFrame } from '../../model/frame.js';
import { packageOf } from '../../model/names.js';
import { observeNewTimers, type Timeout, whyNoTimers } from '../timers.js';
import { noteWorkers } from '../workers.js';
import { bestPlace, type Code, codeOf, codes, currentFrames, keyOf } from './code.js';
import { classOf } from './handles.js';

const MOST_ORIGINS = 1000;
const { apply } = Reflect;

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

export function upTo(stacks: number): Allowance {
  let left = stacks;
  return () => left-- > 0;
}

/** A constructor that returns another object gives that object the fields of its subclass. */
const Given = function (this: unknown, object: object) {
  return object;
} as unknown as new (
  object: object,
) => object;

/** A private field, which the program cannot see, and which goes with its object. */
class Stamp extends Given {
  #value: unknown;

  constructor(object: object, value: unknown) {
    super(object);
    this.#value = value;
  }

  static on(object: object): unknown {
    return #value in object ? object.#value : undefined;
  }

  static put(object: object, value: unknown): void {
    if (#value in object) object.#value = value;
    else new Stamp(object, value);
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
function noteOrigin(timer: Timeout, mayLook: Allowance): Origin {
  const [kind, code] = [kindOf(timer), codeOf(timer._onTimeout)];
  const looks = (!code.isNodes || timer.hasRef()) && (!byCode[kind][code.number] || mayLook());
  const origin = looks ? originHere(kind, code) : likelyOrigin(kind, code);
  Stamp.put(timer, origin);
  return origin;
}

/** The one line of the user's from which each package has made emitters; null once there are several. */
const entries = new Map<string | null, Frame | null>();
const places = new Map<string, Frame>();

/** A client such as ioredis makes its socket some ticks after the user's line has made the client. */
function noteEntry(frames: Frame[]): void {
  const own = frames.find(isOwnFrame);
  for (const name of own ? frames.map(({ file }) => packageOf(file)) : []) {
    const known = entries.get(name);
    if (name)
      entries.set(name, known === undefined || keyOf(known) === keyOf(own ?? null) ? (own ?? null) : null);
  }
}

function placeAmong(frames: Frame[]): Frame | null {
  const place = bestPlace([...frames, ...frames.map(({ file }) => entries.get(packageOf(file)))]);
  if (place && places.size < MOST_ORIGINS && !places.has(keyOf(place))) places.set(keyOf(place), place);
  return places.get(keyOf(place)) ?? null;
}

/** The line that made a server, socket, child, worker or watcher, if that was seen. */
export const madeAt = (emitter: object): Frame | undefined => Stamp.on(emitter) as Frame | undefined;

const EMITTERS_OF_A_CLASS = 3;

/** Every emitter's constructor calls `EventEmitter.init`, which `node:domain` replaces too. */
function noteEmitters(newAllowance: () => Allowance): () => void {
  const allowances = new WeakMap<object, Allowance>();
  const init = Reflect.get(EventEmitter, 'init');
  let isOn = true;

  function note(emitter: object): void {
    const prototype = Object.getPrototypeOf(emitter);
    let mayLook = allowances.get(prototype);
    if (!mayLook) {
      mayLook = classOf(emitter) ? newAllowance() : upTo(EMITTERS_OF_A_CLASS);
      allowances.set(prototype, mayLook);
    }
    if (!mayLook()) return;
    const frames = currentFrames();
    noteEntry(frames);
    const place = classOf(emitter) && placeAmong(frames);
    if (place) Stamp.put(emitter, place);
  }

  function notingInit(this: object, ...args: unknown[]): unknown {
    try {
      if (isOn) note(this);
    } catch {
      // The program has broken a built-in.
    }
    return apply(init, this, args);
  }

  noteWorkers();
  Reflect.set(EventEmitter, 'init', notingInit);
  return () => {
    isOn = false;
    if (Reflect.get(EventEmitter, 'init') === notingInit) Reflect.set(EventEmitter, 'init', init);
  };
}

/** Until the result is called. `onTimer` hears of each new timer. */
export function trackOrigins(
  newAllowance: () => Allowance,
  onTimer?: (origin: Origin, timer: Timeout) => void,
): () => void {
  const mayLook = newAllowance();
  function made(timer: Timeout): void {
    try {
      const origin = noteOrigin(timer, mayLook);
      onTimer?.(origin, timer);
    } catch {
      // The program has broken a built-in.
    }
  }
  const stops = [noteEmitters(newAllowance)];
  if (whyNoTimers() === undefined) stops.push(observeNewTimers(made));
  return () => {
    for (const stop of stops.splice(0)) stop();
  };
}
