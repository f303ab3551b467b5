import { fstatSync } from 'node:fs';
import { checkBoolean, checkDuration, checkKeys, invalidOption } from '../model/errors.js';

export interface HangOptions {
  /** Milliseconds that the loop must have been stuck. Default 2000. */
  after?: number;
  /** The open file descriptor that gets one line of JSON for each hang. Default 2. */
  fd?: number;
}

export interface MonitorOptions {
  /** A busy stretch of at least this many milliseconds is a stall. Default 50. */
  stallThreshold?: number;
  /** `false` leaves Node's timers untouched and `timerLateness` null. Default `true`. */
  timers?: boolean;
  /** Take stacks from V8's sampling profiler. Default `false`. */
  profile?: boolean;
  /** Report a stall while it lasts. Off unless given. */
  hang?: HangOptions;
}

export interface Settings extends Required<Omit<MonitorOptions, 'hang'>> {
  hang: Required<HangOptions> | undefined;
}

export function readOptions(options: MonitorOptions = {}): Settings {
  checkKeys('options', options, ['stallThreshold', 'timers', 'profile', 'hang']);
  const { stallThreshold = 50, timers = true, profile = false, hang } = options;
  checkDuration('stallThreshold', stallThreshold);
  checkBoolean('timers', timers);
  checkBoolean('profile', profile);
  return { stallThreshold, timers, profile, hang: hang === undefined ? undefined : readHangOptions(hang) };
}

function readHangOptions(hang: HangOptions): Required<HangOptions> {
  checkKeys('hang', hang, ['after', 'fd']);
  const { after = 2000, fd = 2 } = hang;
  checkDuration('hang.after', after);
  try {
    fstatSync(fd);
  } catch {
    throw invalidOption('hang.fd', 'an open file descriptor', fd);
  }
  return { after, fd };
}
