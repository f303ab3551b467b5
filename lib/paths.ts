// The one module that knows where the package lies. It is bundled into dist/index.js, at its own depth.

import { dirname, join } from 'node:path';

/** The folder of the running code. Empty in an application's ES module bundle. */
export const codeDirectory = typeof __dirname === 'string' ? __dirname : '';

/** Under Yarn's Plug'n'Play the code runs from a virtual path, which a new process or thread cannot open. */
function onDisk(folder: string): string {
  if (!process.versions.pnp || !folder.includes('__virtual__')) return folder;
  const { createRequire } = require('node:module') as typeof import('node:module');
  return createRequire(join(folder, 'index.js'))('pnpapi').resolveVirtual(folder) ?? folder;
}

export const packageDirectory = dirname(onDisk(codeDirectory));

/** A file that is started or read by path, such as 'agent/preload.js'. scripts/bundle.mjs lists the scripts. */
export const distFile = (name: string): string => join(packageDirectory, 'dist', name);
