const assert = require('node:assert/strict');
const { folderWith, inChild, startNode } = require('./support/child.js');
const { withStacks } = require('./support/stall-kit.js');

describe('assertNoStall', () => {
  it('gives the result or the error of code that does not block, and leaves no monitor', async () => {
    const outcome = await inChild(async ({ sleep, currentPhase }) => {
      const { assertNoStall } = require('loopscope/testing');
      const value = await assertNoStall(() => sleep(300, 'done'), { threshold: 250 });
      const error = await assertNoStall(() => Promise.reject(new Error('own'))).catch(
        ({ message }) => message,
      );
      return { value, error, monitoring: currentPhase() !== undefined };
    });
    assert.deepEqual(outcome, { value: 'done', error: 'own', monitoring: false });
  });

  it('fails for a block at the start, in the middle or at the very end', async () => {
    const failures = await inChild(async ({ sleep, doze }) => {
      const { assertNoStall } = require('loopscope/testing');
      const block = () => doze(80);
      const failures = [];
      for (const fn of [
        block,
        () =>
          sleep(1)
            .then(block)
            .then(() => sleep(1)),
        () => sleep(1).then(block),
      ]) {
        failures.push(await assertNoStall(fn).catch(({ code, stalls }) => [code, stalls.length]));
      }
      return failures;
    });
    assert.deepEqual(failures, Array(3).fill(['ERR_ASSERTION', 1]));
  });

  it('does not count a block just before it, under another monitor, or the start of the profiler', async () => {
    const passed = await inChild(async ({ monitor, doze, dependency }) => {
      const { assertNoStall } = require('loopscope/testing');
      dependency('express');
      monitor().on('stall', () => {});
      doze(60);
      return [
        await assertNoStall(() => true, { threshold: 20 }),
        await assertNoStall(() => true, { threshold: 20, profile: true }),
      ];
    });
    assert.deepEqual(passed, [true, true]);
  });

  it('names a bad argument', async () => {
    const { assertNoStall } = require('../dist/testing.js');
    await assert.rejects(assertNoStall(Promise.resolve()), /"fn".*a function/);
    await assert.rejects(
      assertNoStall(() => {}, { threshold: '50' }),
      /"threshold"/,
    );
    await assert.rejects(
      assertNoStall(() => {}, { treshold: 50 }),
      /treshold/,
    );
  });
});

withStacks('assertNoStall, with stacks,', () => {
  it('passes for a dependency that is slow to load, and fails for a slow call into it', async () => {
    const cwd = folderWith({
      'node_modules/slow/index.js': `
        exports.call = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
        exports.call();`,
      'app.js': `
        const { assertNoStall } = require('loopscope/testing');
        assertNoStall(() => require('slow'), { threshold: 300 })
          .then((slow) => assertNoStall(() => slow.call(), { threshold: 300 }).catch(({ code }) => code))
          .then(console.log);`,
    });
    const { stdout, stderr } = await startNode(['app.js'], { cwd }).ended;
    assert.equal(stdout, 'ERR_ASSERTION\n', stderr);
  });
});

withStacks('a blocking test fails with its culprit', () => {
  it('and with each of several that share a stall', async () => {
    const message = await inChild(async () => {
      const { assertNoStall } = require('loopscope/testing');
      const cell = new Int32Array(new SharedArrayBuffer(4));
      const longer = () => Atomics.wait(cell, 0, 0, 300);
      const shorter = () => Atomics.wait(cell, 0, 0, 100);
      const both = () => new Promise((done) => [shorter, longer, done].map((work) => setImmediate(work)));
      return assertNoStall(both).catch((error) => error.message);
    });
    assert.match(message, /\n {4}[\d.]+ ms in longer \(.*\n {4}[\d.]+ ms in shorter \(/);
  });

  const tests = `
    const { assertNoStall } = require('loopscope/testing');
    function holdLock() {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150);
    }
    it('yields', () => assertNoStall(() => new Promise((done) => setTimeout(done, 80))));
    it('blocks', () => assertNoStall(holdLock));`;
  const runners = {
    'node:test': ["const { it } = require('node:test');", '--test', '--test-reporter=tap'],
    mocha: ['', require.resolve('mocha/bin/mocha.js'), '--reporter=tap'],
  };
  for (const [runner, [header, ...args]] of Object.entries(runners)) {
    it(`under ${runner}`, async () => {
      const cwd = folderWith({ 'lock.test.js': header + tests });
      const { code, stdout } = await startNode([...args, 'lock.test.js'], { cwd }).ended;
      assert.equal(code, 1);
      assert.match(stdout, /^\s*ok 1 .*yields/m);
      assert.match(stdout, /^\s*not ok 2 .*blocks[\s\S]*Stall of .* holdLock \(.*lock\.test\.js:4:15\)/m);
    });
  }
});
