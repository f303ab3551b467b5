// `npm run test:gvisor`. gVisor, as in Cloud Run and GKE Sandbox, counts CPU time in ticks of 10 ms, and has
// no /proc/self/schedstat or /proc/self/syscall. It needs root, and Debian's `runsc`.
const assert = require('node:assert/strict');
const { assertNear } = require('../../support/bounds.js');
const { folderWith, inChild, startNode, startProgram } = require('../../support/child.js');
const { inCgroup } = require('../../support/containers.js');
const { logLines, parseMetrics } = require('../../support/metrics.js');

const SANDBOX = ['runsc', '--network=none', '--ignore-cgroups', 'do'];

const sum = (stalls, timeOf) => stalls.reduce((total, stall) => total + timeOf(stall), 0);

describe('under gVisor', () => {
  it('work and sleep are told apart, and each has its function', async () => {
    const { hasSchedstat, stalls } = await inChild(
      async ({ dependency }) => {
        const { stallOf } = dependency('./stall-kit.js');
        const [{ execSync }, { pbkdf2Sync }] = ['node:child_process', 'node:crypto'].map(require);
        const text = JSON.stringify(Array.from({ length: 20_000 }, (_, id) => ({ id })));
        const works = {
          parse() {
            for (const end = Date.now() + 1500; Date.now() < end; ) JSON.parse(text);
          },
          hash() {
            for (const end = Date.now() + 1500; Date.now() < end; ) pbkdf2Sync('a', 'b', 2e4, 64, 'sha512');
          },
          wait: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500),
          shell: () => execSync('sleep 1.5'),
        };
        const stalls = {};
        for (const [name, work] of Object.entries(works))
          stalls[name] = await stallOf(work, { stallThreshold: 100 });
        return { hasSchedstat: require('node:fs').existsSync('/proc/self/schedstat'), stalls };
      },
      { through: SANDBOX },
    );
    assert.equal(hasSchedstat, false);
    const found = Object.values(stalls).map(({ culprit, activity, waitsIn, causes }) => [
      culprit?.function,
      causes.cpu > causes['sync-wait'] ? 'cpu' : 'sync-wait',
      activity,
      waitsIn,
    ]);
    assert.deepEqual(found, [
      ['parse', 'cpu', 'parsing JSON', null],
      ['hash', 'cpu', 'cryptography', null],
      ['wait', 'sync-wait', null, null],
      ['shell', 'sync-wait', 'running a child process', null],
    ]);
  });

  it("time that the host's CPU limit takes is not counted as the program's work", () =>
    inCgroup('cpu', async ({ enter, cpuLimit }) => {
      const running = startProgram(
        async ({ monitor, sleep }) => {
          const stalls = [];
          const loop = monitor().on('stall', (stall) => stalls.push(stall));
          await sleep(200);
          console.log('ready');
          await require('node:events').once(process.stdin, 'data');
          for (stalls.length = 0; stalls.length < 30; await sleep(1)) for (let step = 0; step < 1e7; step++);
          loop.stop();
          return stalls.map(({ causes }) => causes);
        },
        { through: [...enter, ...SANDBOX] },
      );
      await running.printed(/ready/);
      require('node:fs').writeFileSync(...cpuLimit(0.1));
      running.child.stdin.end('go');
      const causes = await running.result();
      const own = sum(causes, (each) => each.cpu + each.gc + each['sync-wait']);
      const taken = sum(causes, (each) => each.descheduled + each.suspended);
      assert.ok(own < taken, `${own} ms of its own, and ${taken} ms taken`);
    }));

  it('register logs a hang with its stack, and serves true figures meanwhile', async () => {
    // The sandbox has no network, so a worker asks from within.
    function app() {
      const { Worker, isMainThread, parentPort, workerData } = require('node:worker_threads');
      if (isMainThread) {
        const cell = new Int32Array(new SharedArrayBuffer(4));
        globalThis.kept = Buffer.alloc(100 << 20, 1);
        return new Worker(__filename, { workerData: cell }).once('message', function priceOrders() {
          Atomics.wait(cell, 0, 0);
        });
      }
      (async () => {
        parentPort.postMessage('ready');
        let metrics = '';
        while (!/^loopscope_unresponsive_seconds\S* [3-9]/m.test(metrics)) {
          await require('node:timers/promises').setTimeout(500);
          const response = await fetch('http://127.0.0.1:9464/metrics').catch(() => {});
          metrics = (await response?.text()) ?? '';
        }
        console.log(JSON.stringify({ metrics, resident: process.memoryUsage.rss() }));
        Atomics.store(workerData, 0, 1);
        Atomics.notify(workerData, 0);
      })();
    }
    const { code, stdout, stderr } = await startNode(['--require', 'loopscope/register', 'app.js'], {
      through: SANDBOX,
      cwd: folderWith({ 'app.js': `(${app})();` }),
      env: { LOOPSCOPE_PORT: '9464' },
    }).ended;
    assert.equal(code, 0, stderr);
    const { metrics, resident } = JSON.parse(stdout);
    assertNear(
      parseMetrics(metrics).sum('process_resident_memory_bytes'),
      resident,
      resident / 4,
      'resident',
    );
    const lines = logLines(stderr);
    for (const type of ['hang', 'stall'])
      assert.ok(
        lines.some((line) => line.type === type && line.caller?.function === 'priceOrders'),
        stderr,
      );
    assert.deepEqual(
      lines.filter(({ type }) => type === 'warning'),
      [],
    );
  });
});
