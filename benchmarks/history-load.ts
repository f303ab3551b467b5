// Starts the shop under `register`, with a load of four connections on loopback.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { Agent, get } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const CLI = join(import.meta.dirname, '../dist/cli/main.js');

export interface Shop {
  child: ChildProcess;
  exited: Promise<unknown>;
  /** False once the shop has gone. */
  ask(path: string): Promise<boolean>;
}

/** A block of 100 to 200 ms comes every `blockEvery` ms. */
export async function startShop(
  env: NodeJS.ProcessEnv,
  blockEvery: number,
  flags: string[] = [],
): Promise<Shop> {
  const register = join(import.meta.dirname, '../dist/register.js');
  const child = spawn(
    process.execPath,
    [...flags, '-r', register, join(import.meta.dirname, 'history-shop.cjs')],
    {
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'ignore'],
      detached: true,
    },
  );
  const exited = once(child, 'exit');
  const url = String((await once(child.stdout, 'data'))[0]).trim();
  const agent = new Agent({ keepAlive: true });
  const ask = (path: string): Promise<boolean> =>
    new Promise((resolve) => {
      get(url + path, { agent }, (response) => response.resume().on('close', () => resolve(true))).on(
        'error',
        () => resolve(false),
      );
    });
  async function repeat(path: () => string, pause: number): Promise<void> {
    while (await ask(path())) await sleep(pause);
  }
  for (let connection = 0; connection < 3; connection++) void repeat(() => '/orders', 4);
  void repeat(() => `/export/${100 + Math.round(100 * Math.random())}`, blockEvery);
  return { child, exited, ask };
}
