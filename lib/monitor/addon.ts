// Loads the native addon, or says why it cannot.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { withCode } from '../model/errors.js';
import { packageDirectory } from '../paths.js';
import type { Binding } from './binding.js';
import { isBundled } from './bundled.js';

let loaded: Binding | Error | undefined;

export function unavailable(cause: string, fix: string): Error {
  const platform = `${process.platform}-${process.arch}, Node ${process.versions.node}`;
  return withCode(
    'ERR_LOOPSCOPE_UNAVAILABLE',
    new Error(`loopscope cannot run here (${platform}): ${cause}. ${fix}.`),
  );
}

/** One that was compiled here comes before one that came with the package. */
function findAddon(): string {
  const folder = process.env.LOOPSCOPE_PREBUILD || packageDirectory;
  const libc = process.platform !== 'linux' ? '' : existsSync('/etc/alpine-release') ? '.musl' : '.glibc';
  const file = [
    join(folder, 'build/Release/loopscope.node'),
    join(folder, `prebuilds/${process.platform}-${process.arch}/loopscope${libc}.node`),
  ].find((file) => existsSync(file));
  if (!file) throw new Error('No native build was found');
  return file;
}

function load(): Binding | Error {
  // Their libuv functions are stubs, and some of those abort the process.
  const otherRuntime = ['bun', 'deno'].find((name) => name in process.versions);
  if (otherRuntime)
    return unavailable(`${otherRuntime} has no libuv loop to measure`, 'Run the program with Node');

  const [major, minor] = process.versions.uv.split('.').map(Number);
  if (major !== 1 || minor < 45) {
    return unavailable(
      `it needs libuv 1.45 or a later 1.x, and this is ${process.versions.uv}`,
      'Use Node 20.19 or later',
    );
  }
  if (isBundled) {
    return unavailable(
      'it was bundled, which leaves its addon behind',
      'Mark "loopscope" and its subpaths as external (esbuild: --external:loopscope; webpack: externals)',
    );
  }
  try {
    const file = findAddon();
    const addon: Binding = createRequire(file)(file);
    // V8 keeps the addon's object as a hash table, and reads a copy of it several times faster.
    return { ...addon, layout: { ...addon.layout } };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    return unavailable(
      `its addon did not load (${message.trim().split('\n')[0]})`,
      code === 'ERR_DLOPEN_DISABLED' || code === 'ERR_ACCESS_DENIED'
        ? 'Leave out --no-addons; under the permission model, add --allow-addons and --allow-fs-read=*'
        : 'Run "npm rebuild loopscope" with a C++ compiler installed and install scripts allowed',
    );
  }
}

/** The addon, or the reason why there is none. */
export function tryBinding(): Binding | Error {
  loaded ??= load();
  return loaded;
}

export function binding(): Binding {
  const result = tryBinding();
  if (result instanceof Error) throw result;
  return result;
}
