import { resolve } from 'node:path';
import { mustBe } from '../../model/errors.js';
import type { Settings } from '../../model/register.js';

interface Kind<Value> {
  expected: string;
  /** Undefined for text that is not of this kind. */
  parse(text: string): Value | undefined;
}

function numberOf(pattern: RegExp, least: number, most: number, expected: string): Kind<number> {
  return {
    expected,
    parse: (text) => (pattern.test(text) && +text >= least && +text <= most ? +text : undefined),
  };
}

const SWITCHES = new Map(
  Object.entries({ on: true, true: true, 1: true, off: false, false: false, 0: false }),
);
const SWITCH: Kind<boolean> = { expected: 'on or off', parse: (text) => SWITCHES.get(text.toLowerCase()) };
const TEXT: Kind<string> = { expected: 'text', parse: (text) => text };
const DURATION = numberOf(/^[\d.]+$/, Number.MIN_VALUE, 2 ** 31, 'a number of milliseconds above 0');
const COUNT = numberOf(/^\d+$/, 0, 2 ** 31, 'a whole number');
const PORT = numberOf(/^\d+$/, 0, 65_535, 'a port number from 0 to 65535');
const DURATION_OR_OFF: Kind<number | null> = {
  expected: `${DURATION.expected}, or off`,
  parse: (text) => (SWITCH.parse(text) === false ? null : DURATION.parse(text)),
};
const FOLLOWING: Kind<Settings['context']> = {
  expected: SWITCH.expected,
  parse: (text) => SWITCH.parse(text) && 'all',
};
const PROFILE_ACCESS: Kind<Settings['profile']> = {
  expected: 'loopback, public or off',
  parse: (text) =>
    SWITCH.parse(text) === false
      ? 'off'
      : (['loopback', 'public'] as const).find((each) => each === text.toLowerCase()),
};

/** The path goes into the start of each thread's file, which has little room. */
const LONGEST_PATH_BYTES = 500;
const FOLDER: Kind<string | false> = {
  expected: `a path of up to ${LONGEST_PATH_BYTES} bytes, or off`,
  parse(text) {
    if (SWITCH.parse(text) === false) return false;
    return Buffer.byteLength(resolve(text)) <= LONGEST_PATH_BYTES ? resolve(text) : undefined;
  },
};

/** A bad value is complained of and then treated as not set. */
export function readSettings(env: NodeJS.ProcessEnv, complain: (problem: string) => void): Settings {
  function read<Value, Fallback>(name: string, kind: Kind<Value>, fallback: Fallback): Value | Fallback {
    // PM2's settings may be numbers.
    const text = String(env[name] ?? '').trim();
    if (!text) return fallback;
    const value = kind.parse(text);
    if (value !== undefined) return value;
    complain(`${mustBe('ERR_LOOPSCOPE_INVALID_OPTION', name, kind.expected, text).message}. It is ignored.`);
    return fallback;
  }

  return {
    stallThreshold: read('LOOPSCOPE_STALL_THRESHOLD', DURATION, 50),
    hangAfter: read('LOOPSCOPE_HANG_AFTER', DURATION_OR_OFF, 2000),
    logLimit: read('LOOPSCOPE_LOG_LIMIT', COUNT, 10),
    port: read('LOOPSCOPE_PORT', PORT, null),
    host: read('LOOPSCOPE_HOST', TEXT, '127.0.0.1'),
    timers: read('LOOPSCOPE_TIMERS', SWITCH, true),
    threads: read('LOOPSCOPE_THREADS', SWITCH, true),
    context: read('LOOPSCOPE_CONTEXT', FOLLOWING, 'budget' as const),
    profile: read('LOOPSCOPE_PROFILE', PROFILE_ACCESS, 'loopback' as const),
    lagGauges: read('LOOPSCOPE_LAG_GAUGES', SWITCH, false),
    directory: read('LOOPSCOPE_DIR', FOLDER, null),
  };
}
