#!/usr/bin/env node
import { printable } from '../model/format.js';
import { BuildError } from './compile.js';
import { type Command, UsageError } from './usage.js';

const COMMANDS = new Map<string, () => { command: Command }>([
  ['run', () => require('./run.js')],
  ['attach', () => require('./attach.js')],
  ['report', () => require('./report.js')],
  ['compare', () => require('./compare.js')],
  ['explain', () => require('./explain.js')],
  ['bench', () => require('./bench.js')],
  ['build', () => require('./build.js')],
]);

const HELP = `Usage: loopscope <command> [options]

Shows what Node's event loop is really doing.

Commands:
  run      Run a program, then report its loop delay, phases and stalls
  attach   Do the same for a Node process that is already running
  report   Make the reports again from a saved recording
  compare  Say what got better or worse between two runs
  explain  Show what a script runs in each iteration and phase
  bench    Compare setImmediate, setTimeout, nextTick and the other ways to defer work
  build    Compile the native addon, where no prebuilt one loads

Example:
  loopscope run server.js

"loopscope <command> --help" lists a command's options.
`;

async function main([name, ...args]: string[]): Promise<number> {
  if (name === '--help' || name === '-h' || name === 'help') {
    process.stdout.write(HELP);
    return 0;
  }
  if (name === '--version' || name === '-v') {
    process.stdout.write(`${require('../../package.json').version}\n`);
    return 0;
  }
  const load = COMMANDS.get(name);
  if (load) return load().command(args);
  const problem = name === undefined ? 'no command given' : `unknown command "${name}"`;
  throw new UsageError(`${problem}; expected ${[...COMMANDS.keys()].join(', ')} or --help`);
}

// Losing our messages must not change the exit code, which may be the program's.
process.stderr.on('error', () => {});
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  // A reader such as `head` may leave early.
  if (error.code === 'EPIPE') return;
  process.stderr.write(`loopscope: cannot write to stdout: ${error.message}\n`);
  process.exit(1);
});

main(process.argv.slice(2)).then(
  (code) => {
    process.exitCode = code;
  },
  (error) => {
    const isExpected = error instanceof UsageError || error instanceof BuildError;
    if (!isExpected && error?.code !== 'ERR_LOOPSCOPE_UNAVAILABLE') throw error;
    process.stderr.write(`loopscope: ${printable(error.message)}\n`);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  },
);
