import type { AsyncLocalStorage } from 'node:async_hooks';
import { checkBoolean, checkDuration, checkKeys, invalidOption } from '../model/errors.js';
import { binding } from './addon.js';
import type { Handle } from './binding.js';
import type { ContextSource } from './contexts.js';

export interface HangOptions {
  /** Milliseconds that the loop must have been stuck. Default 2000. */
  after?: number;
  /** The open file descriptor that gets one line of JSON for each hang. Default 2. */
  fd?: number;
}

export interface MonitorOptions<Context = unknown> {
  /** A busy stretch of at least this many milliseconds is a stall. Default 50. */
  stallThreshold?: number;
  /** `false` leaves Node's timers untouched and `timerLateness` null. Default `true`. */
  timers?: boolean;
  /** Sample all busy time, at the highest rate. Default `false`. */
  profile?: boolean;
  /** Report a stall while it lasts. Off unless given. */
  hang?: HangOptions;
  /** Its store in the blocking code becomes a stall's `context`. */
  context?: AsyncLocalStorage<Context>;
}

export interface Settings {
  stallThreshold: number;
  timers: boolean;
  profile: boolean;
  hang?: { after: number; log: Handle<'log'> };
  context?: ContextSource;
  /** If it gives false, a stall is counted, but neither analysed nor emitted. */
  wantsStall?(): boolean;
  /** Only for the monitor of a record stream. */
  stream?: { hangAfter: number; allBusyTime: boolean; sampleEvery?: number; onExit?(): void };
}

export function readOptions(options: MonitorOptions = {}): Settings {
  checkKeys('options', options, ['stallThreshold', 'timers', 'profile', 'hang', 'context']);
  const { stallThreshold = 50, timers = true, profile = false, hang, context } = options;
  checkDuration('stallThreshold', stallThreshold);
  checkBoolean('timers', timers);
  checkBoolean('profile', profile);
  return {
    stallThreshold,
    timers,
    profile,
    context: context === undefined ? undefined : readContext(context),
    hang: hang === undefined ? undefined : readHangOptions(hang),
  };
}

function readContext(storage: AsyncLocalStorage<unknown>): ContextSource {
  if (!['run', 'getStore', 'enterWith'].every((method) => typeof Object(storage)[method] === 'function')) {
    throw invalidOption('context', 'an AsyncLocalStorage', storage);
  }
  return { storage, describe: (store) => store };
}

function readHangOptions(hang: HangOptions): Settings['hang'] {
  checkKeys('hang', hang, ['after', 'fd']);
  const { after = 2000, fd = 2 } = hang;
  checkDuration('hang.after', after);
  const log = fd === (Number(fd) | 0) ? binding().openLog(fd) : undefined;
  if (!log) throw invalidOption('hang.fd', 'an open file descriptor', fd);
  return { after, log };
}
