// The one module that knows where the package lies. It is bundled into dist/index.js, at its own depth.
import { dirname, join } from 'node:path';

/** The folder of the running code. Empty in an application's ES module bundle. */
export const codeDirectory = typeof __dirname === 'string' ? __dirname : '';

export const packageDirectory = dirname(codeDirectory);

/** A file that is started or read by path, such as 'agent/preload.js'. scripts/bundle.mjs lists the scripts. */
export const distFile = (name: string): string => join(packageDirectory, 'dist', name);
