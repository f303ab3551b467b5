import { channel } from 'node:diagnostics_channel';
import { invalidArgument } from '../model/errors.js';
import { watchLabels } from './probe.js';

/** A channel, so that the copy of the package that measures need not be the one that labels. */
export const LABEL_CHANNEL = 'loopscope:label';

/** A subscriber replaces `fn` with a function that calls it. */
export interface LabelCall {
  readonly name: string;
  fn(): unknown;
}

let labels: ReturnType<typeof channel> | undefined;

/** Runs `fn` and returns its result. A block in it, or in what it starts, has `name` as its `context.operation`. */
export function label<Result>(name: string, fn: () => Result): Result {
  if (typeof name !== 'string') throw invalidArgument('name', 'a string', name);
  if (typeof fn !== 'function') throw invalidArgument('fn', 'a function', fn);
  watchLabels();
  labels ??= channel(LABEL_CHANNEL);
  if (!labels.hasSubscribers) return fn();
  const call: LabelCall = { name, fn };
  labels.publish(call);
  return call.fn() as Result;
}
