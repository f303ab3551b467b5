// Starting a process takes seconds under Wine, so each program here shows several things.
const assert = require('node:assert/strict');
const path = require('node:path');
const { inChild, startProgram } = require('../../support/child.js');
const { logLines } = require('../../support/metrics.js');

// A pause of the virtual machine takes at most 200 ms of a blocker's 700.
const BLOCKERS = `const cell = new Int32Array(new SharedArrayBuffer(4));
const lasts = (left = 700, at = Date.now()) => () => { const now = Date.now(); left -= Math.min(now - at, 200); at = now; return left > 0; };
const innocent = () => [1, 2].map(String);
exports.loops = function loops() { for (const goesOn = lasts(); goesOn(); ) for (let i = 0; i < 1e6; i++); };
exports.sleeps = function sleeps() { Atomics.wait(cell, 0, 0, 700); innocent(); };
exports.hashes = function hashes() { for (const goesOn = lasts(); goesOn(); innocent()) require('crypto').pbkdf2Sync('a', 'b', 3000, 32, 'sha512'); };
exports.callsC = function callsC() { let x = 0; for (const goesOn = lasts(); goesOn(); ) for (let i = 0; i < 1e4; i++) x += Math.tan(i * 1e300); return x; };
exports.collects = function collects() { for (const goesOn = lasts(); goesOn(); ) gc(); };
exports.crosses = function crosses() { globalThis.inner = exports.loops; require('vm').runInThisContext('inner()'); };
`;

describe('monitor() on Windows', () => {
  it('charges blocks to their phases, and an idle time to the wait', async () => {
    const { took, sums, waitTime } = await inChild(async ({ monitor, doze, sleep, turn, inPoll }) => {
      const loop = monitor();
      const took = {};
      took.timers = await sleep(1000).then(() => doze(200));
      took.poll = await inPoll(() => doze(300));
      took.check = await turn().then(() => doze(400));
      await turn();
      const { phases, waitTime } = loop.snapshot();
      return { took, waitTime, sums: Object.entries(phases).map(([name, { sum }]) => [name, sum]) };
    });
    for (const [phase, time] of Object.entries(took))
      assert.ok(new Map(sums).get(phase) >= time - 0.01, phase);
    assert.ok(waitTime > 500, `of a second asleep, ${waitTime} ms were counted`);
  });

  describe('stalls', () => {
    let running, stalls;
    before(async () => {
      const program = async ({ dependency, monitor, support }) => {
        const { stallOf } = dependency('./stall-kit.js');
        const blockers = require('./löng blockers.js');
        const found = { support: support() };
        require('node:crypto');
        for (const [name, block] of Object.entries(blockers))
          found[name] = await stallOf(block, { stallThreshold: 100 });
        found.both = await new Promise((resolve) => {
          const loop = monitor().on('stall', (stall) => stall.duration > 1400 && resolve(stall, loop.stop()));
          setTimeout(() => setImmediate(blockers.loops) && setImmediate(blockers.sleeps), 500);
        });
        found.hang = await stallOf(blockers.sleeps, { hang: { after: 400 } });
        return found;
      };
      running = startProgram(program, { files: { 'löng blockers.js': BLOCKERS }, flags: ['--expose-gc'] });
      stalls = await running.result();
    });

    it('has everything', () => {
      assert.deepEqual(stalls.support, { native: true, stacks: true, timers: true, reasons: {} });
    });

    it('name the function, file and line of JavaScript, a sleep, native work and a call of C', () => {
      const file = path.join(running.cwd, 'löng blockers.js');
      const names = ['loops', 'sleeps', 'hashes', 'callsC'];
      assert.deepEqual(
        names.map((name) => stalls[name].culprit).map((frame) => [frame?.function, frame?.file, frame?.line]),
        names.map((name, index) => [name, file, index + 4]),
      );
    });

    it('have the callers beyond a native call', () => {
      // Not the longest block's, which can be the start of the monitor.
      const { stack, blocks } = stalls.crosses;
      const names = stack.map((frame) => frame.function);
      assert.deepEqual([names[0], names.includes('crosses')], ['loops', true], JSON.stringify(blocks));
    });

    it('tell a sleep from a collection', () => {
      assert.deepEqual([stalls.sleeps.cause, stalls.collects.cause], ['sync-wait', 'gc']);
    });

    it('have a block for each long callback', () => {
      const names = stalls.both.blocks.slice(0, 2).map(({ culprit }) => culprit?.function);
      assert.deepEqual(names.sort(), ['loops', 'sleeps']);
    });

    it('are reported while they last', async () => {
      const notices = logLines((await running.ended).stderr);
      assert.ok(
        notices.some(({ stack }) => stack?.some((frame) => frame.function === 'sleeps')),
        JSON.stringify(notices),
      );
    });
  });

  it('lets workers be terminated while they are sampled, and the process exit with one alive', async () => {
    const terminated = await inChild(
      async ({ report }) => {
        const { once } = require('node:events');
        const { Worker } = require('node:worker_threads');
        const started = async () => {
          const worker = new Worker('./stuck.js');
          await once(worker, 'message');
          return worker;
        };
        report([await (await started()).terminate(), await (await started()).terminate()]);
        await started();
        process.exit();
      },
      {
        files: {
          'stuck.js': `require('loopscope').monitor({ profile: true });
            setTimeout(() => {
              for (const end = Date.now() + 200; Date.now() < end; );
              require('worker_threads').parentPort.postMessage('stuck');
              for (;;);
            });`,
        },
      },
    );
    assert.deepEqual(terminated, [1, 1]);
  });
});
