// Leans on Node's Timeout internals, as resources/timer-lists.ts does. Node writes `_idleStart` each time it arms
// a timer, and reads `_timerArgs` just before it calls one. Accessors for the two on the prototype
// see every timer, with no wrapper around its callback and no async hook.
import timers from 'node:timers';

export interface TimerObserver {
  now(): number;
  /** A timer is about to run. Returns the time. The accessors of an older copy pass no `timer`. */
  recordTimer(armed: number, delay: number, repeats: boolean, timer?: Timeout): number;
}

const kArgs = Symbol('timerArgs');
const kStart = Symbol('idleStart');
const kArmedAt = Symbol('armedAt');
// Every copy of the package joins the one pair of accessors through this list.
const kObservers = Symbol.for('loopscope.timerObservers.1');
const kOnNewTimer = Symbol.for('loopscope.onNewTimer.1');
export const LONGEST_DELAY = 2 ** 31 - 1;
const LONG_DELAY_MS = 1000;
const READINGS_FOR_OFFSET = 100;
const AT_IDLE_START = true;
// The accessors run inside the program's own calls, whatever it has done to the built-ins.
const { min, trunc } = Math;

export interface Timeout extends Omit<NodeJS.Timeout, '_onTimeout'> {
  _onTimeout: unknown;
  _idleTimeout: number;
  _idleNext: unknown;
  _repeat: number | null;
  _destroyed: boolean;
  [kArgs]: unknown;
  [kStart]: number | null;
  /** Null if it is not measured. Only a number takes memory of its own. */
  [kArmedAt]: number | typeof AT_IDLE_START | null;
}

/** Called while the code that made the timer is on the stack. It must not throw. */
type OnNewTimer = (timer: Timeout) => void;

interface TimeoutPrototype {
  refresh(): void;
  constructor: new (
    callback: () => void,
    after: number,
    args: unknown,
    repeats: boolean,
    refed: boolean,
  ) => Timeout;
  [kObservers]?: TimerObserver[];
  [kOnNewTimer]?: OnNewTimer[];
}

let found: TimeoutPrototype | string | undefined;
/** False if they are those of another copy of the package. */
let hasOwnAccessors = false;

function isTimeout(value: unknown): value is Timeout {
  return typeof value === 'object' && value !== null && '_idleStart' in value && '_timerArgs' in value;
}

function makeRealTimeout(): Timeout | undefined {
  const timer = timers.setTimeout(() => {}, LONGEST_DELAY);
  timers.clearTimeout(timer);
  if (isTimeout(timer)) return timer;

  // Fake timers are installed, but a socket's timeout is still a real one.
  const socket = new (require('node:net') as typeof import('node:net')).Socket().setTimeout(LONGEST_DELAY);
  const real = Object.getOwnPropertySymbols(socket)
    .map((key): unknown => Reflect.get(socket, key))
    .find(isTimeout);
  real?.close();
  return real;
}

/** Proves on a throwaway subclass that accessors would see what they need to. */
function acceptsAccessors({ constructor: Timeout }: TimeoutPrototype): boolean {
  const written = new Set<string>();
  class Trial extends Timeout {
    set _idleStart(_: unknown) {
      written.add('start');
    }
    set _timerArgs(_: unknown) {
      written.add('args');
    }
  }
  const trial = new Trial(() => {}, 7, undefined, true, false);
  return (
    written.size === 2 &&
    trial._idleTimeout === 7 &&
    trial._repeat === 7 &&
    trial._destroyed === false &&
    '_idleNext' in trial
  );
}

function findPrototype(): TimeoutPrototype | string {
  const timer = makeRealTimeout();
  const prototype: TimeoutPrototype | undefined = timer && Object.getPrototypeOf(timer);
  if (prototype?.[kObservers]) return prototype;
  if (!prototype || !acceptsAccessors(prototype))
    return "This Node's timers are not built as loopscope expects.";
  if (!Object.isExtensible(prototype) || '_idleStart' in prototype || '_timerArgs' in prototype) {
    return "Other code has frozen or changed Node's Timeout prototype.";
  }
  return prototype;
}

// They stay for good, idle when nobody observes: timers made under them keep their state in them.
function installAccessors(prototype: TimeoutPrototype): TimerObserver[] {
  const observers: TimerObserver[] = [];
  const onNewTimer: OnNewTimer[] = [];
  // From the zero of `_idleStart` to that of performance.now(): the least difference seen.
  let offset = Infinity;
  let readings = 0;

  function armingTime(timer: Timeout, start: number): Timeout[typeof kArmedAt] {
    if (readings < READINGS_FOR_OFFSET) {
      const now = observers[0].now();
      readings++;
      offset = min(offset, now - start);
      return now;
    }
    // A server arms a socket's timeout for every request, and it seldom fires. Node's own reading, in
    // whole milliseconds, serves for those.
    return timer._idleTimeout >= LONG_DELAY_MS && !timer.hasRef() ? AT_IDLE_START : observers[0].now();
  }

  function reportFiring(timer: Timeout): void {
    const noted = timer[kArmedAt];
    const armedAt = noted === AT_IDLE_START ? (timer[kStart] as number) + offset + 0.5 : noted;
    const repeats = timer._repeat !== null;
    const delay = trunc(timer._idleTimeout);
    let now = 0;
    for (let index = 0; index < observers.length; index++)
      now =
        armedAt === null
          ? observers[index].now()
          : observers[index].recordTimer(armedAt, delay, repeats, timer);
    timer[kArmedAt] = repeats && observers.length > 0 ? now : null;
  }

  Object.defineProperties(prototype, {
    [kObservers]: { value: observers },
    [kOnNewTimer]: { value: onNewTimer },
    _idleStart: {
      configurable: true,
      get(this: Timeout) {
        return this[kStart];
      },
      set(this: Timeout, start: number | null) {
        if (start !== null && onNewTimer.length > 0 && this[kStart] === null)
          for (let index = 0; index < onNewTimer.length; index++) onNewTimer[index](this);
        if (start === null || observers.length === 0) {
          this[kStart] = start;
          this[kArmedAt] = null;
          return;
        }
        const previous = this[kStart];
        this[kStart] = start;
        // After its callback, an interval is armed again as of when that callback began.
        const asOfFiring =
          this._repeat !== null && previous !== null && (this._idleNext === null || start <= previous);
        if (!asOfFiring) this[kArmedAt] = armingTime(this, start);
      },
    },
    _timerArgs: {
      configurable: true,
      get(this: Timeout) {
        // Only a timer that is being run is alive and in no list.
        if (this._idleNext === null && !this._destroyed) reportFiring(this);
        return this[kArgs];
      },
      set(this: Timeout, args: unknown) {
        this[kArgs] = args;
      },
    },
  });
  hasOwnAccessors = true;
  return observers;
}

export function whyNoTimers(): string | undefined {
  found ??= findPrototype();
  return typeof found === 'string' ? found : undefined;
}

/** Of Node's own timers, whatever fakes are installed. Undefined if they cannot be observed. */
export const timeoutPrototype = (): TimeoutPrototype | undefined =>
  whyNoTimers() === undefined ? (found as TimeoutPrototype) : undefined;

/** Reports each timer armed from now on, until the result is called. Ask `whyNoTimers` first. */
export function observeTimers(observer: TimerObserver): () => void {
  const prototype = found as TimeoutPrototype;
  return join(prototype[kObservers] ?? installAccessors(prototype), observer);
}

/** Brings a timer that is older than the accessors under them. It is measured after its next run. */
export function adoptTimer(timer: Timeout): void {
  if (!hasOwnAccessors || !Object.hasOwn(timer, '_idleStart')) return;
  timer[kStart] = Reflect.get(timer, '_idleStart');
  timer[kArgs] = Reflect.get(timer, '_timerArgs');
  timer[kArmedAt] = null;
  for (const name of ['_idleStart', '_timerArgs']) Reflect.deleteProperty(timer, name);
}

/** Until the result is called. Ask `whyNoTimers` first. */
export function observeNewTimers(onNewTimer: OnNewTimer): () => void {
  const prototype = found as TimeoutPrototype;
  if (!prototype[kObservers]) installAccessors(prototype);
  // The accessors of an older copy have no such list.
  return join(prototype[kOnNewTimer] ?? [], onNewTimer);
}

function join<Member>(list: Member[], member: Member): () => void {
  list.push(member);
  return () => void list.splice(list.indexOf(member), 1);
}
