// For tests of stalls. Their programs load it with `dependency('./stall-kit.js')`.
const fs = require('node:fs');
const { monitor, support } = require('../../dist/index.js');
const { PROC } = require('./kit.js');

/** A busy machine adds stalls of its own, so tests pick theirs by an instant inside it. */
function stallsAt(stalls, instant) {
  return stalls.filter(({ start, duration }) => start <= instant && instant <= start + duration);
}

// Compiled without a file name, so that it is never taken for the application's code.
const calling = new Function('...steps', 'for (const step of steps) step();');

/**
 * Calls `block` from a timer of an idle loop, and resolves to the stall that it makes. The low
 * threshold leaves a culprit to a spin that a busy machine gives little time.
 */
function nextStallOf(block, options) {
  return new Promise((resolve) => {
    let began = Infinity;
    const loop = monitor({ stallThreshold: 10, ...options }).on('stall', (stall) => {
      if (stallsAt([stall], began).length === 0) return;
      loop.stop();
      resolve(stall);
    });
    const begin = () => {
      began = performance.now();
    };
    setTimeout(calling, 5, begin, block);
  });
}

/** QEMU translates code when it first runs. The first sample then takes so long that the next stands for several. */
let isCold = process.env.TEST_EMULATED === 'true';

function warmUp() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150);
  for (const end = Date.now() + 150; Date.now() < end; );
}

function stallOf(block, options) {
  if (!isCold) return nextStallOf(block, options);
  isCold = false;
  return nextStallOf(warmUp).then(() => nextStallOf(block, options));
}

/** Text that takes JSON.parse well over the default threshold. */
function largeJson() {
  const part = JSON.stringify(Array.from({ length: 20_000 }, (_, id) => ({ id, tags: [`${id}`] })));
  let fastest = Infinity;
  for (let round = 0; round < 3; round++) {
    const began = performance.now();
    JSON.parse(part);
    fastest = Math.min(fastest, performance.now() - began);
  }
  return `[${Array(Math.max(20, Math.ceil(100 / fastest))).fill(part)}]`;
}

/** The main thread's milliseconds on a CPU so far. */
const used = () => Number.parseInt(fs.readFileSync(`${PROC}/self/schedstat`, 'utf8'), 10) / 1e6;

/** Spins until the kernel has given the main thread `ms` on a CPU, and returns how much it gave. */
function burn(ms) {
  const before = used();
  while (used() - before < ms);
  return used() - before;
}

const functionsIn = ({ samples }) => samples.flatMap(({ stack }) => stack.map((frame) => frame.function));

/** `describe`, where there are stacks. */
function withStacks(title, tests) {
  (support().stacks ? describe : describe.skip)(title, tests);
}

module.exports = { stallsAt, stallOf, largeJson, used, burn, functionsIn, withStacks };
