// The ways to run a function later, each behind one interface.
import timers from 'node:timers/promises';

export interface Scheduler {
  /** Has the function called once more. */
  schedule(): void;
  close?(): void;
}

export interface Mechanism {
  name: string;
  /** The delay that Node imposes, in milliseconds. */
  floor: number;
  create(run: () => void): Scheduler;
}

/** Scheduling from within a tick keeps that interval going, and otherwise starts a new one. */
function intervals(run: () => void): Scheduler {
  let ticking: NodeJS.Timeout | undefined;
  function tick(this: NodeJS.Timeout): void {
    ticking = this;
    run();
    clearInterval(ticking);
    ticking = undefined;
  }
  return {
    schedule() {
      if (ticking) ticking = undefined;
      else setInterval(tick, 1);
    },
  };
}

function messages(run: () => void): Scheduler {
  const { port1, port2 } = new MessageChannel();
  port1.on('message', run);
  return { schedule: () => port2.postMessage(null), close: () => port1.close() };
}

const resolved = Promise.resolve();

/** By the name that `--only` and the JSON use. */
export const MECHANISMS = {
  immediate: { name: 'setImmediate', floor: 0, create: (run) => ({ schedule: () => setImmediate(run) }) },
  timeout0: { name: 'setTimeout(0)', floor: 1, create: (run) => ({ schedule: () => setTimeout(run, 0) }) },
  timeout1: { name: 'setTimeout(1)', floor: 1, create: (run) => ({ schedule: () => setTimeout(run, 1) }) },
  interval: { name: 'setInterval(1)', floor: 1, create: intervals },
  nextTick: {
    name: 'process.nextTick',
    floor: 0,
    create: (run) => ({ schedule: () => process.nextTick(run) }),
  },
  microtask: { name: 'queueMicrotask', floor: 0, create: (run) => ({ schedule: () => queueMicrotask(run) }) },
  promise: { name: 'resolved promise', floor: 0, create: (run) => ({ schedule: () => resolved.then(run) }) },
  message: { name: 'MessageChannel', floor: 0, create: messages },
  promisedImmediate: {
    name: 'timers/promises setImmediate',
    floor: 0,
    create: (run) => ({ schedule: () => timers.setImmediate().then(run) }),
  },
  promisedTimeout: {
    name: 'timers/promises setTimeout(1)',
    floor: 1,
    create: (run) => ({ schedule: () => timers.setTimeout(1).then(run) }),
  },
} satisfies Record<string, Mechanism>;

export type MechanismId = keyof typeof MECHANISMS;
