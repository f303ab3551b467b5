import { inspect } from 'node:util';

export type ErrorCode =
  `ERR_LOOPSCOPE_${'UNAVAILABLE' | 'INVALID_OPTION' | 'INVALID_ARGUMENT' | 'INVALID_SNAPSHOT'}`;

export function withCode<Kind extends Error>(code: ErrorCode, error: Kind): Kind & { code: ErrorCode } {
  return Object.assign(error, { code });
}

export function mustBe(code: ErrorCode, subject: string, expected: string, received: unknown): TypeError {
  const shown = inspect(received, {
    depth: 0,
    maxArrayLength: 5,
    maxStringLength: 60,
    breakLength: Infinity,
    customInspect: false,
  });
  return withCode(code, new TypeError(`${subject} must be ${expected}; received ${shown}`));
}

export function invalidOption(name: string, expected: string, received: unknown): TypeError {
  return mustBe('ERR_LOOPSCOPE_INVALID_OPTION', `The option "${name}"`, expected, received);
}

export function invalidArgument(name: string, expected: string, received: unknown): TypeError {
  return mustBe('ERR_LOOPSCOPE_INVALID_ARGUMENT', `The argument "${name}"`, expected, received);
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Refuses all but an object with these keys, so that a misspelt option cannot become the default. */
export function checkKeys(name: string, options: unknown, known: readonly string[]): void {
  if (!isRecord(options)) throw mustBe('ERR_LOOPSCOPE_INVALID_OPTION', `"${name}"`, 'an object', options);
  for (const key of Object.keys(options)) {
    if (!known.includes(key)) {
      throw mustBe(
        'ERR_LOOPSCOPE_INVALID_OPTION',
        `Each key of "${name}"`,
        `one of ${known.join(', ')}`,
        key,
      );
    }
  }
}

export function checkDuration(name: string, value: unknown): void {
  if (typeof value !== 'number' || !Number.isFinite(value) || value <= 0) {
    throw invalidOption(name, 'a number of milliseconds above 0', value);
  }
}

export function checkBoolean(name: string, value: unknown): void {
  if (typeof value !== 'boolean') throw invalidOption(name, 'true or false', value);
}

export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For work whose failure there is nowhere left to report. It would be the program's uncaught exception. */
export function guarded<Args extends unknown[]>(work: (...args: Args) => void): (...args: Args) => void {
  return (...args) => {
    try {
      work(...args);
    } catch {
      // The program may have broken a built-in.
    }
  };
}
