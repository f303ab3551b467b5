// What a process passes to its children through the environment.
import { pathToFileURL } from 'node:url';
import type { Fleet } from '../../collector/fleet/protocol.js';

const VARIABLE = 'LOOPSCOPE_INHERITED';

export interface Inheritance {
  /** Already given, so that a cluster gives each once. */
  warnings: string[];
  /** The host and port that an ancestor tried to serve, and its fleet if it could. */
  endpoint?: { address: string; fleet: Fleet | null };
}

export function inherit(): Inheritance {
  try {
    const { warnings, endpoint } = JSON.parse(process.env[VARIABLE] as string);
    return { warnings: [...warnings], endpoint };
  } catch {
    return { warnings: [] };
  }
}

export function bequeath(inheritance: Inheritance): void {
  if (inheritance.endpoint || inheritance.warnings.length > 0) {
    process.env[VARIABLE] = JSON.stringify(inheritance);
  }
}

const PRELOAD = /(?<=^|\s)(--import|--require|-r)(?:=|\s+)("?)loopscope\/register\2(?=\s|$)/g;

/** Node looks for a preload from the working directory, so a child started elsewhere would crash. */
export function pinNodeOptions(script: string): void {
  const { NODE_OPTIONS } = process.env;
  if (!NODE_OPTIONS) return;
  process.env.NODE_OPTIONS = NODE_OPTIONS.replace(PRELOAD, (_, flag: string) =>
    flag === '--import'
      ? `${flag} ${pathToFileURL(script)}`
      : `${flag} "${script.replace(/[\\"]/g, '\\$&')}"`,
  );
}
