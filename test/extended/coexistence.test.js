const assert = require('node:assert/strict');
const { assertMeasured, measureBlocks } = require('../support/blocks.js');
const { assertNear } = require('../support/bounds.js');
const { inChild } = require('../support/child.js');

const load = (name) => `require(${JSON.stringify(require.resolve(name))})`;

describe('beside other addons', () => {
  const DATADOG = load('@datadog/native-metrics');
  const SENTRY = load('@sentry/node-native-stacktrace');

  for (const first of [true, false]) {
    it(`both measure when Datadog's starts ${first ? 'before' : 'after'} the monitor`, async () => {
      const files = {
        'start.js': `${DATADOG}.start();`,
        'other.js': `module.exports = async () => {
          require('./start.js');
          await require('node:timers/promises').setTimeout(5);
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
          await require('node:timers/promises').setTimeout(5);
          return ${DATADOG}.stats().eventLoop.max / 1e6;
        };`,
      };
      const flags = first ? ['--require=./start.js'] : [];
      const result = await inChild(measureBlocks, { files, flags, input: './other.js' });
      assertMeasured(result);
      assert.ok(result.other >= 25, `Datadog saw ${result.other} ms`);
    });
  }

  it("both take stacks when Sentry's interrupts the same block", async () => {
    const files = {
      'watcher.js': `const { parentPort, workerData } = require('node:worker_threads');
        parentPort.postMessage('ready');
        Atomics.wait(workerData, 0, 0);
        parentPort.postMessage(${SENTRY}.captureStackTrace());
        Atomics.store(workerData, 0, 2);`,
      'other.js': `const { once } = require('node:events');
        module.exports = async () => {
          ${SENTRY}.registerThread();
          const state = new Int32Array(new SharedArrayBuffer(4));
          const worker = new (require('node:worker_threads').Worker)('./watcher.js', { workerData: state });
          await once(worker, 'message');
          const loop = require('loopscope').monitor();
          const stall = once(loop, 'stall');
          (function blocker() {
            Atomics.store(state, 0, 1);
            Atomics.notify(state, 0);
            for (const end = Date.now() + 300; Date.now() < end || Atomics.load(state, 0) < 2; );
          })();
          const [[theirs], [ours]] = await Promise.all([once(worker, 'message'), stall]);
          loop.stop();
          return [theirs, ours.samples].map((each) => JSON.stringify(each).includes('"blocker"'));
        };`,
    };
    const result = await inChild(measureBlocks, { files, input: './other.js' });
    assertMeasured(result);
    assert.deepEqual(result.other, [true, true]);
  });

  for (const place of ['main script', 'timeout', 'I/O callback', 'immediate', 'stall listener']) {
    it(`a loop that deasync re-enters (${place}) still adds up`, async () => {
      const { fired, total, elapsed, after } = await inChild(
        async ({ monitor, currentPhase, dependency, doze, sleep, turn, inPoll, input }) => {
          const { loopWhile } = dependency('deasync');
          const loop = monitor().on('phase', () => {});
          const reenter = () => {
            let fired = false;
            require('node:child_process')
              .spawn('sleep', ['0.1'], { stdio: 'ignore' })
              .on('exit', () => {
                fired = true;
              });
            loopWhile(() => !fired);
            return fired;
          };
          const schedule = {
            'main script': (work) => work(),
            timeout: setTimeout,
            'I/O callback': inPoll,
            immediate: setImmediate,
            'stall listener': (work) => loop.once('stall', work) && setTimeout(doze, 1, 60),
          }[input];
          const fired = await new Promise((resolve) => schedule(() => resolve(reenter())));
          await inPoll(() => {});
          const after = [
            await sleep(2).then(currentPhase),
            await inPoll(currentPhase),
            await turn().then(currentPhase),
          ];
          const { phases, waitTime, elapsed } = loop.snapshot();
          return {
            fired,
            total: Object.values(phases).reduce((sum, { sum: each }) => sum + each, waitTime),
            elapsed,
            after,
          };
        },
        { input: place },
      );
      assert.deepEqual({ fired, after }, { fired: true, after: ['timers', 'poll', 'check'] });
      assertNear(total, elapsed, 1e-6, 'phases and wait');
    });
  }
});
