import { type ParseArgsConfig, parseArgs } from 'node:util';

/** Resolves to the exit code. */
export type Command = (args: string[]) => Promise<number>;

/** A mistake on the command line: one line on stderr, and exit code 2. */
export class UsageError extends Error {}

type Flags = NonNullable<ParseArgsConfig['options']>;

export interface CommandLine<Known extends Flags> {
  flags: { [Name in keyof Known]?: Known[Name]['type'] extends 'string' ? string : boolean };
  /** From the first word that is not one of our flags. */
  rest: string[];
  /** Whether `--` came before `rest`. */
  afterDashes: boolean;
}

/**
 * Our flags come first; all after them belongs to the program, whatever it looks like. The values of
 * a `multiple` flag are joined by commas.
 */
export function parseCommandLine<const Known extends Flags>(
  name: string,
  args: string[],
  options: Known,
): CommandLine<Known> {
  const { tokens } = parseArgs({ args, options, strict: false, tokens: true });
  const flags: Record<string, string | boolean> = {};
  for (const token of tokens) {
    if (token.kind !== 'option') {
      const afterDashes = token.kind === 'option-terminator';
      return {
        flags,
        rest: args.slice(token.index + (afterDashes ? 1 : 0)),
        afterDashes,
      } as CommandLine<Known>;
    }
    const { rawName, value, inlineValue } = token;
    if (!Object.hasOwn(options, token.name))
      throw new UsageError(`unknown option ${rawName}; see "loopscope ${name} --help"`);
    const takesValue = options[token.name].type === 'string';
    if (takesValue && (!value || (!inlineValue && value.startsWith('--'))))
      throw new UsageError(`${rawName} needs a value`);
    if (!takesValue && value !== undefined) throw new UsageError(`${rawName} takes no value`);
    const earlier = options[token.name].multiple ? flags[token.name] : undefined;
    flags[token.name] = earlier === undefined ? (value ?? true) : `${earlier},${value}`;
  }
  return { flags, rest: [], afterDashes: false } as unknown as CommandLine<Known>;
}

/** For a command that runs no program, so that its flags may come anywhere. */
export function parseAnyOrder<const Known extends Flags>(
  name: string,
  args: string[],
  options: Known,
): Omit<CommandLine<Known>, 'afterDashes'> {
  const { tokens } = parseArgs({ args, options, strict: false, tokens: true });
  const operands = tokens.flatMap((token) => (token.kind === 'positional' ? token.index : []));
  const { flags } = parseCommandLine(
    name,
    args.filter((_, index) => !operands.includes(index)),
    options,
  );
  return { flags, rest: operands.map((index) => args[index]) };
}

export function positiveNumber(flag: string, text: string): number {
  const value = Number(text);
  if (!Number.isFinite(value) || value <= 0)
    throw new UsageError(`${flag} must be a number above 0; received "${text}"`);
  return value;
}
