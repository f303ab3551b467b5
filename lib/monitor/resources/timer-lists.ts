// Node keeps its timers and immediates in private variables. A session with this thread's own
// inspector, which opens no port and lasts a few milliseconds, is the one way to them.
import process from 'node:process';
import { type Timeout, timeoutPrototype } from '../timers.js';

export interface Immediate {
  _onImmediate: unknown;
  _idleNext: Immediate | null;
  _destroyed: boolean;
  hasRef(): boolean;
}

/** The timers of one delay, in a ring that begins and ends with the list itself. */
interface TimersList {
  _idleNext: Timeout | TimersList;
}

export interface TimerLists {
  /** A binary heap, with gaps at both ends. */
  heap: (TimersList | undefined)[];
  immediateQueue: { head: Immediate | null };
  /** Holds the number of referenced timers. */
  timeoutInfo: Int32Array;
}

interface Property {
  name: string;
  value: { objectId: string };
}

type Reply = { result: Property['value'] } & Record<'internalProperties' | 'privateProperties', Property[]>;

const KEY = 'loopscope.timerLists';

function readLists(refresh: unknown): TimerLists {
  const session = new (process.getBuiltinModule('node:inspector').Session)();
  // Under Jest, the global object of this code is not the one that the inspector sees.
  const global = process.getBuiltinModule('node:vm').runInThisContext('globalThis');
  const box: Partial<TimerLists> & Record<string, unknown> = { refresh };
  const boxText = `globalThis[Symbol.for('${KEY}')]`;
  // A session with its own thread answers at once.
  function post(method: string, parameters: object): Reply {
    let reply: unknown;
    session.post(`Runtime.${method}`, parameters, (_, result) => {
      reply = result;
    });
    return reply as Reply;
  }
  function hidden(expression: string, list: Exclude<keyof Reply, 'result'>, name: string): string {
    const { objectId } = post('evaluate', { expression: `${boxText}.${expression}` }).result;
    const properties = post('getProperties', { objectId, ownProperties: true })[list];
    return (properties.find((each) => each.name === name) as Property).value.objectId;
  }
  const copy = (objectId: string, fields: string): unknown =>
    post('callFunctionOn', {
      objectId,
      functionDeclaration: `function () { Object.assign(${boxText}, ${fields}) }`,
    });

  session.connect();
  try {
    global[Symbol.for(KEY)] = box;
    copy(hidden('refresh', 'internalProperties', '[[Scopes]]'), 'this[0].object');
    copy(hidden('timerListQueue', 'privateProperties', '#heap'), '{ heap: this }');
  } finally {
    delete global[Symbol.for(KEY)];
    session.disconnect();
  }
  const { heap, immediateQueue, timeoutInfo } = box;
  if (!heap || !immediateQueue || !timeoutInfo) throw new Error("Node's timers have changed");
  return { heap, immediateQueue, timeoutInfo };
}

let lists: TimerLists | null | undefined;

/** Null without an inspector, as under `--permission`. The first call takes about 3 MB of memory. */
export function openTimerLists(): TimerLists | null {
  try {
    if (lists === undefined) lists = readLists(timeoutPrototype()?.refresh);
  } catch {
    lists = null;
  }
  return lists;
}

export const timerListsIfOpen = (): TimerLists | null => lists ?? null;

/** Visits about `most` timers. No one delay gets more than half of those. */
export function forEachTimer({ heap }: TimerLists, most: number, visit: (timer: Timeout) => void): void {
  let left = most;
  for (let index = 0; index < heap.length && left > 0; index++) {
    const list = heap[index];
    if (list === undefined) continue;
    let timer = list._idleNext;
    for (let inList = 0; timer !== list && inList < most / 2; inList++, left--) {
      visit(timer as Timeout);
      timer = timer._idleNext as Timeout;
    }
  }
}

export function forEachImmediate(
  { immediateQueue }: TimerLists,
  most: number,
  visit: (immediate: Immediate) => void,
): void {
  for (let each = immediateQueue.head, left = most; each && left > 0; each = each._idleNext, left--)
    if (!each._destroyed) visit(each);
}
