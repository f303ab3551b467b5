// Loads the native addon, or says why it cannot.
import { existsSync } from 'node:fs';
import { join, toNamespacedPath } from 'node:path';
import process from 'node:process';
import { withCode } from '../model/errors.js';
import { packageDirectory } from '../paths.js';
import type { Binding } from './binding.js';
import { isBundled } from './bundled.js';

let loaded: Binding | Error | undefined;

function unavailable(cause: string, fix: string): Error {
  const platform = `${process.platform}-${process.arch}, Node ${process.versions.node}`;
  return withCode(
    'ERR_LOOPSCOPE_UNAVAILABLE',
    new Error(`loopscope cannot run here (${platform}): ${cause}. ${fix}.`),
  );
}

/** Where `loopscope build` puts the addon. The variable is for builds with a sanitizer, or for another CPU. */
export const compiledAddon = join(
  process.env.LOOPSCOPE_PREBUILD || packageDirectory,
  'build/Release/loopscope.node',
);

/** Where the package has the addon for this platform, if it has one. */
export function prebuiltAddon(): string {
  const libc = process.platform !== 'linux' ? '' : existsSync('/etc/alpine-release') ? '.musl' : '.glibc';
  return join(packageDirectory, `prebuilds/${process.platform}-${process.arch}/loopscope${libc}.node`);
}

export function findAddon(): string {
  if (existsSync(compiledAddon)) return compiledAddon;
  const prebuilt = prebuiltAddon();
  if (existsSync(prebuilt)) return prebuilt;
  throw new Error('the package has none for this platform');
}

/** Unlike `require`, this needs no descriptor for a library that the process already has. */
function openAddon(file: string): Binding {
  const loaded = { exports: {} as Binding };
  process.dlopen(loaded, toNamespacedPath(file));
  return loaded.exports;
}

function load(): Binding | Error {
  // Their libuv functions are stubs, and some of those abort the process.
  const otherRuntime = ['bun', 'deno'].find((name) => name in process.versions);
  if (otherRuntime)
    return unavailable(`${otherRuntime} has no libuv loop to measure`, 'Run the program with Node');

  // Chromium runs JavaScript between libuv's iterations, and V8 there refuses the addon's memory.
  if ('electron' in process.versions) {
    return unavailable(
      "Electron's own message loop drives libuv, and does most of the work outside it",
      'Run the program with Node',
    );
  }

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
    const addon = openAddon(findAddon());
    // V8 keeps the addon's object as a hash table, and reads a copy of it several times faster.
    return { ...addon, layout: { ...addon.layout } };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    return unavailable(
      `its addon did not load (${message.trim().split('\n')[0]})`,
      code === 'ERR_DLOPEN_DISABLED' || code === 'ERR_ACCESS_DENIED'
        ? 'Leave out --no-addons; under the permission model, add --allow-addons and --allow-fs-read=*'
        : 'Compile it with "npx loopscope build" (or "pnpm loopscope build", "yarn loopscope build")',
    );
  }
}

/** For the collector, which must have the very addon that the application has. */
export function useAddon(file: string): Binding {
  loaded = openAddon(file);
  return loaded;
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
