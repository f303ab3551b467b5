// All that the agent changes in the environment that child processes inherit.
import process from 'node:process';
import { pathToFileURL } from 'node:url';

const REGISTER_FLAG = /(?<=^|\s)(--import|--require|-r)(?:=|\s+)("?)loopscope\/register\2(?=\s|$)/g;
const INHERITED_VARIABLE = 'LOOPSCOPE_INHERITED';

/** What a process under `register` tells its descendants. */
export interface Inherited {
  /** Already given, so that a cluster gives each once. */
  warnings: string[];
  /** The application's first process. */
  root?: {
    pid: number;
    uid?: number;
    /** The host, port and history folder that it asked for. */
    address: string;
    group: string;
    /** Its thread file. */
    file: string;
    /** The device and inode of its log. */
    log: string;
  };
}

export function setChildEnv(name: string, value: string | undefined): void {
  if (value === undefined) delete process.env[name];
  else process.env[name] = value;
}

/** Node looks for a preload from the working directory, so a child started elsewhere would crash. */
export function pinRegisterPath(script: string): void {
  const pinned = process.env.NODE_OPTIONS?.replace(REGISTER_FLAG, (_, flag: string) =>
    flag === '--import'
      ? `${flag} ${pathToFileURL(script)}`
      : `${flag} "${script.replace(/[\\"]/g, '\\$&')}"`,
  );
  setChildEnv('NODE_OPTIONS', pinned);
}

export function readInherited(): Inherited {
  try {
    const { warnings = [], root } = JSON.parse(process.env[INHERITED_VARIABLE] ?? '{}');
    return { warnings: [...warnings], root };
  } catch {
    return { warnings: [] };
  }
}

export function passOn(inherited: Inherited): void {
  setChildEnv(INHERITED_VARIABLE, JSON.stringify(inherited));
}
