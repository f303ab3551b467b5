// All that the agent changes in the environment that child processes inherit.
import process from 'node:process';
import { pathToFileURL } from 'node:url';

const REGISTER_FLAG = /(?<=^|\s)(--import|--require|-r)(?:=|\s+)("?)loopscope\/register\2(?=\s|$)/g;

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
