// A program for LeakSanitizer: it goes through everything in the addon that allocates, on the main
// thread and in workers that end in each way.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const { Worker, isMainThread, parentPort, workerData } = require('node:worker_threads');
const { monitor } = require('loopscope');
const { spin, turn } = require('../support/kit.js');

async function monitorOneHang(fd) {
  const loop = monitor({ stallThreshold: 10, hang: { after: 30, fd } });
  loop.on('phase', () => {}).on('timer', () => {});
  setTimeout(spin, 1, 80);
  const timer = setTimeout(assert.fail, 20_000, 'no stall was reported');
  await once(loop, 'stall');
  clearTimeout(timer);
  return loop;
}

async function main() {
  const fd = fs.openSync(os.devNull, 'w');
  for (let round = 0; round < 3; round++) (await monitorOneHang(fd)).stop();
  for (const ending of ['stop', 'return', 'terminate']) {
    const worker = new Worker(__filename, { workerData: { fd, ending } });
    worker.on('message', () => worker.terminate());
    await once(worker, 'exit');
  }
}

async function work({ fd, ending }) {
  const loop = await monitorOneHang(fd);
  await turn();
  if (ending === 'stop') loop.stop();
  if (ending !== 'terminate') return;
  parentPort.postMessage('blocked');
  spin(20_000);
}

if (isMainThread) main();
else work(workerData);
