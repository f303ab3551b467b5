// What a process passes to its children through the environment.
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
