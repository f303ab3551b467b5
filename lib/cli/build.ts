import { accessSync, constants } from 'node:fs';
import { binding, compiledAddon } from '../monitor/addon.js';
import { packageDirectory } from '../paths.js';
import { BuildError, compileAddon } from './compile.js';
import { type Command, parseCommandLine, UsageError } from './usage.js';

const HELP = `Usage: loopscope build

Compiles the native addon for this machine, where the package has no prebuilt one that loads.
Run it again after each install of loopscope.

It needs Python 3, and g++ or clang with make, or Visual Studio on Windows. It uses the project's
node-gyp, or else npm's.
`;

export const command: Command = async (args) => {
  const { flags, rest } = parseCommandLine('build', args, { help: { type: 'boolean', short: 'h' } });
  if (flags.help) {
    process.stdout.write(HELP);
    return 0;
  }
  if (rest.length > 0) throw new UsageError(`build takes no arguments; received "${rest[0]}"`);
  try {
    accessSync(packageDirectory, constants.W_OK);
  } catch {
    throw new BuildError(`the addon belongs in ${packageDirectory}, which this user cannot write to`);
  }
  process.stderr.write(`Compiling the addon for ${process.platform}-${process.arch}...\n`);
  compileAddon(compiledAddon);
  // Throws, with the reason, if the result does not load.
  binding();
  process.stdout.write(`Built ${compiledAddon}\n`);
  return 0;
};
