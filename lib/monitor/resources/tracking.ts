// Takes stacks as timers and handles are made, for `run`, `attach`, `explain` and `assertNoLeak`.
// No async hook is used, so `await` costs nothing.
import { EventEmitter } from 'node:events';
import { guarded } from '../../model/errors.js';
import { type Frame, isOwnFrame } from '../../model/frame.js';
import { packageOf } from '../../model/names.js';
import { observeNewTimers, type Timeout, whyNoTimers } from '../timers.js';
import { noteWorkers } from '../workers.js';
import { bestPlace, currentFrames, keyOf } from './code.js';
import { classOf } from './handles.js';
import { type Allowance, noteMadeAt, noteOrigin, type Origin } from './origins.js';

const MOST_PLACES = 1000;
const { apply } = Reflect;

export function upTo(stacks: number): Allowance {
  let left = stacks;
  return () => left-- > 0;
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
  if (place && places.size < MOST_PLACES && !places.has(keyOf(place))) places.set(keyOf(place), place);
  return places.get(keyOf(place)) ?? null;
}

const EMITTERS_OF_A_CLASS = 3;

/** Every emitter's constructor calls `EventEmitter.init`, which `node:domain` replaces too. */
function noteEmitters(newAllowance: () => Allowance): () => void {
  const allowances = new WeakMap<object, Allowance>();
  const init = Reflect.get(EventEmitter, 'init');
  let isOn = true;

  const note = guarded((emitter: object) => {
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
    if (place) noteMadeAt(emitter, place);
  });

  function notingInit(this: object, ...args: unknown[]): unknown {
    if (isOn) note(this);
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
  const made = guarded((timer: Timeout) => {
    const origin = noteOrigin(timer, mayLook);
    onTimer?.(origin, timer);
  });
  const stops = [noteEmitters(newAllowance)];
  if (whyNoTimers() === undefined) stops.push(observeNewTimers(made));
  return () => {
    for (const stop of stops.splice(0)) stop();
  };
}
