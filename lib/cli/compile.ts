// Compiles the addon with node-gyp, for `loopscope build` and for the scripts of a clone.
import { spawnSync } from 'node:child_process';
import { copyFileSync, cpSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { distFile, packageDirectory } from '../paths.js';

const NODE_GYP = 'node-gyp/bin/node-gyp.js';

/** Printed as one line, with exit code 1. */
export class BuildError extends Error {}

/** The running Node's own headers spare node-gyp and cmake-js a download. A user's setting stands. */
export function preferLocalHeaders(): void {
  const prefix = resolve(process.execPath, '../..');
  if (existsSync(join(prefix, 'include/node/uv.h'))) process.env.npm_config_nodedir ||= prefix;
}

/** The project's own, or else the one inside npm. pnpm and Yarn offer none to a command. */
function findNodeGyp(): string {
  try {
    return createRequire(resolve('package.json')).resolve(NODE_GYP);
  } catch {
    const binFolders = [dirname(process.execPath), ...(process.env.PATH ?? '').split(delimiter)];
    const globalFolders = binFolders.flatMap((bin) => [join(bin, '../lib'), bin]);
    const found = [
      process.env.npm_config_node_gyp,
      ...globalFolders.flatMap((folder) => [
        join(folder, 'node_modules/npm/node_modules', NODE_GYP),
        join(folder, 'node_modules', NODE_GYP),
      ]),
    ].find((file) => file && existsSync(file));
    if (found) return found;
    throw new BuildError(
      'there is no node-gyp in this project, and no npm to take it from. Add node-gyp to the project',
    );
  }
}

/** Builds `folder`/binding.gyp into `folder`/build. Warnings and errors go to stderr. */
export function runNodeGyp(folder: string): void {
  preferLocalHeaders();
  const args = [findNodeGyp(), 'configure', 'build', '--jobs=max', '--loglevel=error'];
  const { status, stdout } = spawnSync(process.execPath, args, {
    cwd: folder,
    env: { ...process.env, npm_config_loglevel: 'error' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  if (status === 0) return;
  // MSBuild writes its errors among its progress.
  process.stderr.write(stdout ?? '');
  throw new BuildError(
    'node-gyp failed; its errors are above. It needs Python 3, and g++ or clang with make, or Visual Studio on Windows',
  );
}

/** Builds the sources in a folder, and returns the path of the binary. */
type Builder = (folder: string) => string;

function buildWithNodeGyp(folder: string): string {
  runNodeGyp(folder);
  return join(folder, 'build/Release/loopscope.node');
}

/** Compiles the packaged sources to the file `target`, in a temporary folder: make trips over odd paths. */
export function compileAddon(target: string, build: Builder = buildWithNodeGyp): void {
  const folder = mkdtempSync(join(tmpdir(), 'loopscope-build-'));
  try {
    cpSync(distFile('addon/binding.gyp'), join(folder, 'binding.gyp'));
    cpSync(distFile('addon/node-addon-api'), join(folder, 'node_modules/node-addon-api'), {
      recursive: true,
    });
    cpSync(join(packageDirectory, 'native'), join(folder, 'native'), { recursive: true });
    const binary = build(folder);
    mkdirSync(dirname(target), { recursive: true });
    // Writing over a binary would crash the processes that have it loaded.
    copyFileSync(binary, `${target}.new`);
    renameSync(`${target}.new`, target);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
