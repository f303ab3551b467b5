// Node calls the listeners of these events outside any async resource, where no hook sees them.
import { inspect, types } from 'node:util';
import type { Task } from './protocol.js';
import type { Tracer } from './tracer.js';

const EVENTS = new Set<unknown>(['exit', 'beforeExit', 'uncaughtException', 'unhandledRejection']);

function headline(error: unknown): string {
  const text = types.isNativeError(error) ? `${error.name}: ${error.message}` : inspect(error);
  return text.split('\n', 1)[0];
}

/** Makes a step of each listener. It adds none itself, since the script could count them. */
export function traceProcessEvents(tracer: Tracer): void {
  const emitter: NodeJS.EventEmitter = process;
  const tasks = new Map([...EVENTS].map((name) => [name, new WeakMap<object, Task>()]));
  const { emit } = emitter;

  emitter.emit = (name: string, ...args: unknown[]): boolean => {
    if (name === 'newListener' && EVENTS.has(args[0])) {
      const task = args[0] === 'exit' ? tracer.task('exit') : tracer.task('event', String(args[0]));
      if (task.frame) tasks.get(args[0])?.set(args[1] as object, task);
    }
    if (name === 'uncaughtExceptionMonitor') tracer.end(headline(args[0]));
    if (!EVENTS.has(name)) return emit.call(emitter, name, ...args);

    if (name === 'exit') tracer.end();
    const listeners = emitter.rawListeners(name);
    for (const listener of listeners) {
      const task = tasks.get(name)?.get(Reflect.get(listener, 'listener') ?? listener);
      if (task) tracer.begin(task);
      listener.apply(emitter, args);
      if (task) tracer.end();
    }
    return listeners.length > 0;
  };
}
