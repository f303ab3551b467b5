// Hears of handled exceptions and of delays that overflow. Listeners would change what Node does
// with either, so `emit` is wrapped.
import process from 'node:process';
import { types } from 'node:util';
import type { ExceptionsRecord } from '../../model/census.js';
import { guarded } from '../../model/errors.js';
import { wrapEmit } from '../wrap-emit.js';
import { bestPlace, codeOf } from './code.js';
import { listenersOf } from './handles.js';

/** A loop of exceptions can keep the event loop from turning, so they are written as they grow. */
const GROWTH = 1.1;
const LONGEST_MESSAGE = 100;
/** Node warns for every such timer, and a stack is slow to format. */
const OVERFLOWS_EXAMINED = 100;
const { apply } = Reflect;

export interface ProcessListeners {
  now(): number;
  onExceptions(record: ExceptionsRecord): void;
  onOverflow(delay: number, stackOf: () => string): void;
}

/** Reads no getter, since that would run the program's code. */
function textOf(error: unknown, field: string): string {
  const value = types.isNativeError(error) && Object.getOwnPropertyDescriptor(error, field)?.value;
  return typeof value === 'string' ? value.slice(0, LONGEST_MESSAGE).replace(/\n.*/s, '') : '';
}

export function watchProcessEvents({ now, onExceptions, onOverflow }: ProcessListeners): {
  flush(): void;
  stop(): void;
} {
  let [count, firstAt, lastAt, overflows] = [0, 0, 0, 0];
  let written: ExceptionsRecord | undefined;
  let isOn = true;

  const noteException = guarded((error: unknown) => {
    if (process.listenerCount('uncaughtException') === 0) return;
    lastAt = now();
    if (++count === 1) firstAt = lastAt;
    if (count <= (written?.count ?? 0) * GROWTH) return;
    const codes = listenersOf(process, ['uncaughtException']).map(codeOf);
    const place = bestPlace(codes.map((code) => code.place));
    const text = textOf(error, 'code') || textOf(error, 'message');
    written = {
      type: 'exceptions',
      name: place?.function ?? '',
      place,
      error: text,
      count,
      duration: lastAt - firstAt,
    };
    onExceptions(written);
  });

  const noteWarning = guarded((warning: unknown) => {
    if (textOf(warning, 'name') !== 'TimeoutOverflowWarning' || ++overflows > OVERFLOWS_EXAMINED) return;
    const delay = Math.min(Number.parseFloat(textOf(warning, 'message')), Number.MAX_SAFE_INTEGER);
    if (delay > 0) onOverflow(delay, () => String((warning as Error).stack));
  });

  const unwrap = wrapEmit(
    Object.getPrototypeOf(process),
    (next) =>
      function emit(...args) {
        if (isOn && args[0] === 'uncaughtException') noteException(args[1]);
        if (isOn && args[0] === 'warning') noteWarning(args[1]);
        return apply(next(), this, args);
      },
  );
  return {
    flush() {
      if (!written || written.count === count) return;
      written = { ...written, count, duration: lastAt - firstAt };
      onExceptions(written);
    },
    stop() {
      isOn = false;
      unwrap();
    },
  };
}
