// Does all that moves or frees the code that the sampler reads, while sampling at the highest rate.
const { AsyncLocalStorage } = require('node:async_hooks');
const { once } = require('node:events');
const { setImmediate: turn } = require('node:timers/promises');
const vm = require('node:vm');
const { Worker } = require('node:worker_threads');

const entry = require.resolve('../../dist/index.js');
const { monitor } = require(entry);

const WORKER = `require(${JSON.stringify(entry)}).monitor({ profile: true, stallThreshold: 5 }).on('stall', String);
require('node:worker_threads').parentPort.postMessage('running');
for (const kept = []; ; kept.length %= 1e4) kept.push(new Function('n', 'return [n, ' + kept.length + ']')(1));`;

let round = 0;

const STEPS = [
  function compile() {
    for (let index = 0; index < 60; index++) {
      const code = `(function made${round}() { let sum = ${index}; for (let i = 0; i < 2e4; i++) sum += [i][0] % 7; return sum })`;
      vm.runInThisContext(code, { filename: `/made/${round}-${index}.js` })();
    }
  },
  function deoptimize() {
    const add = new Function('a', 'b', `return a.x + b.x + ${round}`);
    for (const x of [1, 1.5, 'text'])
      for (let index = 0; index < 1e5; index++) add({ x }, { [index % 2 ? 'y' : 'z']: 0, x });
  },
  function allocate() {
    const kept = Array.from({ length: 1e5 }, (_, id) => ({ id, name: `row ${id}` }));
    globalThis.gc();
    return kept.length;
  },
  function throwDeep() {
    const dive = (depth) => (depth === 0 ? JSON.parse('{') : dive(depth - 1) + 1);
    for (let index = 0; index < 200; index++) {
      try {
        dive(300);
      } catch {}
    }
  },
  function sleepBriefly() {
    const cell = new Int32Array(new SharedArrayBuffer(4));
    for (let index = 0; index < 100; index++) Atomics.wait(cell, 0, 0, 0.05);
  },
];

/** Needs --expose-gc. A stall is `named` if it has a culprit, and `misplaced` if its context is another step's. */
async function churn(ms) {
  const context = new AsyncLocalStorage();
  const counts = { stalls: 0, named: 0, misplaced: 0, workers: 0 };
  let running;
  const loop = monitor({ profile: true, stallThreshold: 5, context }).on('stall', (stall) => {
    counts.stalls++;
    if (stall.culprit && stall.samples.length > 0) counts.named++;
    if (stall.context && stall.context !== running) counts.misplaced++;
  });
  for (const end = performance.now() + ms; performance.now() < end; round++) {
    const worker = new Worker(WORKER, { eval: true });
    await once(worker, 'message');
    for (const step of STEPS) {
      running = { step };
      context.run(running, step);
      await turn();
      await turn();
    }
    await worker.terminate();
    counts.workers++;
  }
  loop.stop();
  return counts;
}

module.exports = { churn };
