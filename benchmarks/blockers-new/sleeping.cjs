// The thread is asleep in a native call.
const { execSync, spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { innocentAudit, warmUp } = require('./data.cjs');

const seconds = (size) => (size / 100).toFixed(3);

module.exports = {
  'execSync after await': (size) =>
    async function gitRevision() {
      await null;
      const output = execSync(`sleep ${seconds(size)}; echo 1f3a`); // guilty: gitRevision
      return innocentAudit(output);
    },
  'spawnSync until its timeout': (size) => {
    const timeout = Math.ceil(size * 10);
    return function probeTool() {
      innocentAudit();
      return spawnSync('sleep', ['5'], { timeout }); // guilty: probeTool
    };
  },
  'many short sleeps in a retry loop': (size) => {
    const cell = new Int32Array(new SharedArrayBuffer(4));
    function nap() {
      Atomics.wait(cell, 0, 0, 5); // guilty: nap
    }
    return function callerRetry() {
      for (let attempt = 0; attempt < size * 2; attempt++) innocentAudit(nap());
    };
  },
  'warm: an inlined lock that is at last contended': (size) => {
    const lock = new Int32Array(new SharedArrayBuffer(4));
    function acquire(held, timeout) {
      return Atomics.wait(lock, 0, held, timeout); // guilty: acquire
    }
    const callerUpdate = (held, timeout) => acquire(held, timeout).length;
    warmUp(() => callerUpdate(1, 1), 50_000);
    return callerUpdate.bind(null, 0, Math.ceil(size * 10));
  },
  'readFileSync of a slow pipe': async (size) => {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'blocker-'));
    const pipe = path.join(folder, 'secret');
    spawnSync('mkfifo', [pipe]);
    const script = `exec 3>"$0"; sleep ${seconds(size)}; echo hush >&3; rm -r "$1"`;
    await once(spawn('sh', ['-c', script, pipe, folder], { stdio: 'ignore' }), 'spawn');
    return function readSecret() {
      return fs.readFileSync(pipe, 'utf8'); // guilty: readSecret
    };
  },
};
