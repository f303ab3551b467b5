// What test programs are given, inside their own process.
const fs = require('node:fs');
const path = require('node:path');
const { performance } = require('node:perf_hooks');
const { setTimeout: sleep, setImmediate: turn } = require('node:timers/promises');

/** `npm run test:portable` moves it to where only tests look. */
const PROC = process.env.TEST_PROC ?? '/proc';

/** Keeps the CPU busy for at least `ms`, and returns how long it really took. */
function spin(ms) {
  const start = performance.now();
  let now = start;
  while (now - start < ms) now = performance.now();
  return now - start;
}

/** Blocks without using the CPU. */
function doze(ms) {
  const start = performance.now();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  return performance.now() - start;
}

/** For how long the main thread has been ready to run while others had the CPU. 0 where that is not known. */
function queuedTime() {
  const file = `${PROC}/self/schedstat`;
  return fs.existsSync(file) ? fs.readFileSync(file, 'utf8').split(' ')[1] / 1e6 : 0;
}

/**
 * Calls `work` from a real I/O callback, after the present busy stretch has ended. It takes two
 * requests, because a poll that is under way can still pick up the result of the first.
 */
function inPoll(work) {
  return new Promise((resolve) => fs.stat(__filename, () => fs.stat(__filename, () => resolve(work()))));
}

function report(value) {
  const line = Buffer.from(`RESULT ${JSON.stringify({ value })}\n`);
  for (let written = 0; written < line.length; ) {
    try {
      written += fs.writeSync(1, line, written);
    } catch (error) {
      if (error.code !== 'EAGAIN') throw error;
    }
  }
}

/** Loads a dependency of this checkout. */
function dependency(name) {
  return require(require.resolve(name, { paths: [path.join(__dirname, '../extended'), __dirname] }));
}

function run(program, tools) {
  const result = program(tools);
  if (result instanceof Promise) result.then((value) => value === undefined || report(value));
  else if (result !== undefined) report(result);
}

module.exports = { PROC, spin, doze, sleep, turn, queuedTime, inPoll, report, dependency, run };
