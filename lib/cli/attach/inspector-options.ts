// Where and how a process would open its inspector, by the options that it was started with.
import { readFileSync, statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { parseEnv } from 'node:util';
import { type CommandLine, commandLineOf } from './command-line.js';
import { procText } from './proc.js';

const DEFAULT_PORT = 9229;

export interface InspectorOptions {
  /** 0 stands for any that is free. */
  port: number;
  /** Every host that an option names. The program's own arguments cannot be told from Node's. */
  hosts: string[];
  opensAtStart: boolean;
  /** An option with which nobody could connect to the inspector, and so not close it either. */
  hindrance: string | undefined;
  /** Why there may be more options than these. */
  doubt: string | undefined;
}

const wordsOf = (nodeOptions = ''): string[] => nodeOptions.replaceAll('"', '').split(/\s+/);

/** `--name=value` for each, also where the value is the next word. */
function optionsIn(words: string[]): string[] {
  return words.map((word, index) => {
    const option = word.replace(/^--[^=]*/, (name) => name.replaceAll('_', '-'));
    const takesNext = /^--(inspect-port|debug-port|inspect-publish-uid|env-file|env-file-if-exists)$/.test(
      option,
    );
    return takesNext ? `${option}=${words[index + 1] ?? ''}` : option;
  });
}

function valuesOf(options: string[], name: string): string[] {
  return options.flatMap((option) => new RegExp(`^--(?:${name})=(.*)`, 's').exec(option)?.[1] ?? []);
}

/** Undefined if the file cannot be read. */
function optionsInEnvFile(pid: number, file: string): string[] | undefined {
  const path = isAbsolute(file) ? file : `/proc/${pid}/cwd/${file}`;
  try {
    if (!statSync(path).isFile()) return undefined;
    return wordsOf(Reflect.get(parseEnv(readFileSync(path, 'utf8')), 'NODE_OPTIONS'));
  } catch {
    return undefined;
  }
}

function doubtAbout({ args, isHidden }: CommandLine): string | undefined {
  if (isHidden) return `its title, "${args[0]}", has replaced its command line`;
  return args.some((arg) => /^--(experimental-)?(default-)?config-file/.test(arg))
    ? 'it has a configuration file'
    : undefined;
}

export function inspectorOptionsOf(pid: number): InspectorOptions {
  const commandLine = commandLineOf(pid);
  const args = optionsIn(commandLine.args);
  const variable = /(?:^|\0)NODE_OPTIONS=([^\0]*)/.exec(procText(pid, 'environ'))?.[1];
  const envFiles = valuesOf(args, 'env-file|env-file-if-exists').map((file) => optionsInEnvFile(pid, file));
  const options = [
    ...optionsIn([...envFiles.flatMap((words) => words ?? []), ...wordsOf(variable)]),
    ...args,
  ];

  const addresses = valuesOf(
    options,
    'inspect|inspect-brk|inspect-brk-node|inspect-wait|inspect-port|debug-port',
  ).map((address) =>
    /^\d+$/.test(address) ? [undefined, address] : (/^(.*?)(?::(\d+))?$/s.exec(address) ?? []).slice(1),
  );
  return {
    port: Number(addresses.at(-1)?.[1] ?? DEFAULT_PORT),
    hosts: addresses.flatMap(([host]) => host || []),
    opensAtStart: options.some((option) => /^--inspect(-brk|-wait)?(=|$)/.test(option)),
    hindrance: options.find((option) =>
      /^--((experimental-)?permission$|inspect-publish-uid=(?!.*http))/.test(option),
    ),
    doubt: envFiles.includes(undefined) ? 'its --env-file cannot be read' : doubtAbout(commandLine),
  };
}
