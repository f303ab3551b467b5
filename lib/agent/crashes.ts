// Notices a crash that the command's own exit code may not show: of this process, or of a child of it.
import type { ChildProcess } from 'node:child_process';
import { channel } from 'node:diagnostics_channel';
import process from 'node:process';
import { types } from 'node:util';
import type { CrashRecord } from '../model/recording.js';
import { currentThreadId } from '../monitor/thread-id.js';
import { wrapEmit } from '../monitor/wrap-emit.js';

/** Nobody ends a process with these on purpose. Running out of heap is a SIGABRT. */
const FAULTS = /^SIG(ABRT|SEGV|BUS|ILL|FPE|SYS|TRAP)$/;
const LONGEST_MESSAGE = 200;
const { apply } = Reflect;

/** Reads no getter, since that would run the program's code. */
function describeError(error: unknown): string {
  const message = types.isNativeError(error) && Object.getOwnPropertyDescriptor(error, 'message')?.value;
  const text = typeof message === 'string' && message.slice(0, LONGEST_MESSAGE).replace(/\n.*/s, '');
  return text ? `an uncaught exception: ${text}` : 'an uncaught exception';
}

/** Listeners would be seen by the program, so `emit` is wrapped. Returns what undoes it. */
export function watchForCrashes(write: (record: CrashRecord) => void): () => void {
  let isWatching = true;
  function note(pid: number | undefined, reason: () => string): void {
    try {
      if (isWatching && pid) write({ type: 'crash', pid, reason: reason() });
    } catch {
      // The program has broken a built-in, and must still fail with its own error.
    }
  }

  // A worker's exception goes to its parent, which may well handle it.
  const leaveProcess =
    currentThreadId() === 0
      ? wrapEmit(
          Object.getPrototypeOf(process),
          (next) =>
            function emit(...args) {
              const isHandled = apply(next(), this, args);
              if (args[0] === 'uncaughtException' && !isHandled)
                note(process.pid, () => describeError(args[1]));
              return isHandled;
            },
        )
      : undefined;

  let leaveChildren: (() => void) | undefined;
  const children = channel('child_process');
  const onChild = (): void => {
    leaveChildren ??= wrapEmit(
      process.getBuiltinModule('node:child_process').ChildProcess.prototype,
      (next) =>
        function emit(...args) {
          const signal = args[0] === 'exit' && args[2];
          if (typeof signal === 'string' && FAULTS.test(signal))
            note((this as ChildProcess).pid, () => signal);
          return apply(next(), this, args);
        },
    );
  };
  children.subscribe(onChild);
  return () => {
    isWatching = false;
    children.unsubscribe(onChild);
    leaveChildren?.();
    leaveProcess?.();
  };
}
