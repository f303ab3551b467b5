#!/usr/bin/env node
import { printable } from '../model/format.js';
import { type Command, UsageError } from './usage.js';

const COMMANDS = new Map<string, () => { command: Command }>([
  ['run', () => require('./run.js')],
  ['explain', () => require('./explain.js')],
  ['bench', () => require('./bench.js')],
]);

const HELP = `Usage: loopscope <command> [options]

Shows what Node's event loop is really doing.

Commands:
  run      Run a program, then report its loop delay, phases and stalls
  explain  Show what a script runs in each iteration and phase
  bench    Compare setImmediate, setTimeout, nextTick and the other ways to defer work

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
  throw new UsageError(`${problem}; expected run, explain, bench or --help`);
}

// A reader such as `head` may leave early.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

main(process.argv.slice(2)).then(
  (code) => {
    process.exitCode = code;
  },
  (error) => {
    if (!(error instanceof UsageError) && error?.code !== 'ERR_LOOPSCOPE_UNAVAILABLE') throw error;
    process.stderr.write(`loopscope: ${printable(error.message)}\n`);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  },
);
