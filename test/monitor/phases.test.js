const assert = require('node:assert/strict');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { folderWith, inChild, startNode } = require('../support/child.js');
const { buildForeignAddon } = require('../support/foreign/index.js');

// Blocks for each length where `input.place` says, and gives what the phase was charged for it, beside
// all the time for which libuv was not idle meanwhile.
async function blockIn({ monitor, currentPhase, doze, sleep, inPoll, report, input }) {
  const { once } = require(input.foreign);
  const net = require('node:net');
  const loop = monitor();
  const results = [];
  const left = [1, 5, 50, 500];
  const busyTime = () => performance.now() - performance.nodeTiming.idleTime;

  function block() {
    const busyBefore = busyTime();
    const [phase, before] = [currentPhase(), loop.snapshot()];
    const took = doze(left.shift());
    return () => {
      const after = loop.snapshot();
      const busy = busyTime() - busyBefore;
      results.push({ phase, charged: after.since(before).phases[input.phase].sum, took, busy });
    };
  }

  const inPlace = {
    timeout: (work) => setTimeout(work, 2),
    'I/O callback': inPoll,
    immediate: setImmediate,
    'failed connection': (work) => setImmediate(() => net.connect('./no-such-socket').on('error', work)),
    "handle's close callback": (work) => new MessageChannel().port1.on('close', work).close(),
    "addon's timer": (work) => once('timer', work, 2),
    "addon's timer on a spinning loop": (work) => {
      let next;
      const turn = () => {
        next = setImmediate(turn);
      };
      turn();
      once('timer', () => work(clearImmediate(next)), 2);
    },
    "addon's idle handle": (work) => once('idle', work),
    "addon's prepare handle": (work) => once('prepare', work),
    "addon's check handle": (work) => setTimeout(() => once('check', work) && setImmediate(() => {})),
  }[input.place];
  const atOnce = () => {
    while (left.length > 0) block()();
    report(results);
  };

  if (input.place === 'main script') return atOnce();
  if (input.place === 'exit listener') return void process.on('exit', atOnce);
  while (left.length > 0) {
    await sleep(2);
    const finish = await new Promise((resolve) => inPlace(() => resolve(block())));
    await inPoll(finish);
  }
  return results;
}

describe('a block of 1, 5, 50 or 500 ms', () => {
  const PLACES = {
    'main script': 'main',
    timeout: 'timers',
    "addon's timer": 'timers',
    "addon's timer on a spinning loop": 'timers',
    'failed connection': 'pending',
    "addon's idle handle": 'prepare',
    "addon's prepare handle": 'prepare',
    'I/O callback': 'poll',
    immediate: 'check',
    "addon's check handle": 'check',
    "handle's close callback": 'close',
    'exit listener': 'exit',
  };
  let foreign;
  before(() => {
    foreign = buildForeignAddon();
  });

  for (const [place, phase] of Object.entries(PLACES)) {
    it(`in the ${place} is charged to ${phase}, within 0.5 ms or 1%`, async () => {
      const results = await inChild(blockIn, { input: { place, phase, foreign } });
      assert.equal(results.length, 4);
      for (const { phase: seen, charged, took, busy } of results) {
        assert.equal(seen, phase);
        assertBetween(charged, took - 0.01, busy + Math.max(0.5, took / 100), 'the time charged');
      }
    });
  }
});

describe('the phases', () => {
  it('and the wait add up to the time elapsed, and utilization agrees with Node', async () => {
    const windows = await inChild(async ({ monitor, doze, sleep, turn, inPoll, queuedTime }) => {
      const loop = monitor();
      // Node's reading comes between two of ours, so the test knows how far apart they can be.
      const read = () => [loop.snapshot(), performance.eventLoopUtilization(), loop.snapshot()];
      await sleep(1).then(read);
      const windows = [];
      for (const rest of [1, 10, 40]) {
        const queuedBefore = queuedTime();
        const [before, elu, afterElu] = read();
        for (let round = 0; round < 5; round++) {
          await sleep(rest).then(() => doze(2));
          await inPoll(() => doze(5));
          await turn().then(() => doze(3));
        }
        const [now, eluNow, afterNow] = read();
        const { phases, waitTime, elapsed, utilization } = now.since(before);
        windows.push({
          total: Object.values(phases).reduce((sum, phase) => sum + phase.sum, waitTime),
          elapsed,
          utilization,
          nodes: performance.eventLoopUtilization(eluNow, elu).utilization,
          apart: (afterElu.elapsed - before.elapsed + afterNow.elapsed - now.elapsed) / elapsed,
          queued: (queuedTime() - queuedBefore) / elapsed,
        });
      }
      return windows;
    });
    for (const { total, elapsed, utilization, nodes, apart, queued } of windows) {
      assertNear(total, elapsed, 1e-6, 'phases and wait');
      assertNear(utilization, nodes, Math.max(0.01, apart, queued), 'utilization');
    }
  });

  it('begin with timers when one is due before the first iteration', async () => {
    const seen = await inChild(({ monitor, currentPhase, currentIteration, doze, report }) => {
      monitor();
      const seen = [[currentPhase(), currentIteration()]];
      const note = () => seen.push([currentPhase(), currentIteration()]);
      setTimeout(note, 1);
      setImmediate(note);
      process.on('exit', () => report(seen));
      doze(5);
    });
    assert.deepEqual(seen, [
      ['main', 0],
      ['timers', 0],
      ['check', 1],
    ]);
  });

  it('go on when beforeExit gives the loop more work', async () => {
    const seen = await inChild(({ monitor, currentPhase, doze, report }) => {
      monitor();
      const seen = [];
      process.once('beforeExit', () => {
        seen.push(currentPhase());
        setTimeout(() => {
          seen.push(currentPhase());
          setImmediate(() => seen.push(currentPhase()));
        });
        doze(3);
      });
      process.on('exit', () => report([...seen, currentPhase()]));
    });
    assert.deepEqual(seen, ['exit', 'timers', 'check', 'exit']);
  });

  it('are known in the very callback that starts the monitor', async () => {
    const seen = await inChild(async ({ monitor, currentPhase, inPoll }) => {
      const seen = [];
      for (const schedule of [setTimeout, setImmediate, inPoll]) {
        await new Promise((resolve) =>
          schedule(() => {
            const loop = monitor();
            seen.push(currentPhase());
            resolve(loop.stop());
          }),
        );
      }
      return seen;
    });
    assert.deepEqual(seen, ['timers', 'check', 'poll']);
  });

  it('are one and the same to import and require', async () => {
    const cwd = folderWith({
      'app.mjs': `import { createRequire } from 'node:module';
        import { currentIteration, currentPhase, monitor, Snapshot, support } from 'loopscope';
        const required = createRequire(import.meta.url)('loopscope');
        const before = [currentPhase(), currentIteration()];
        const snapshot = required.monitor().snapshot();
        setImmediate(() => console.log(JSON.stringify(
          [before, currentPhase(), snapshot instanceof Snapshot, monitor === required.monitor, support()])));`,
    });
    const { stdout } = await startNode(['app.mjs'], { cwd }).ended;
    const [before, ...rest] = JSON.parse(stdout);
    assert.deepEqual(before, [null, null]);
    assert.deepEqual(rest.slice(0, 3), ['check', true, true]);
    assert.deepEqual([rest[3].native, rest[3].timers], [true, true]);
  });
});

describe('monitoring', () => {
  // libuv's own count, with every kind of listener or with no monitor at all.
  async function countIterations({ monitor, doze, sleep, report, input: { monitored, foreign, scenario } }) {
    const { once, iterations } = require(foreign);
    if (monitored) {
      const loop = monitor({ hang: {} });
      for (const name of ['phase', 'timer', 'stall']) loop.on(name, () => {});
    }
    // Keeps the loop alive without a timer, which libuv may wake for a moment early.
    const asleepFor = (seconds, then) =>
      require('node:child_process').spawn('sleep', [seconds], { stdio: 'ignore' }).on('exit', then);
    const scenarios = {
      'a 100 ms interval for 1 s': (done) => {
        let left = 10;
        const interval = setInterval(() => --left || done(clearInterval(interval)), 100);
      },
      'a stall and then silence': (done) => setImmediate(() => doze(60) && asleepFor(0.3, done)),
      "an addon's timer that was cancelled": (done) => {
        let cancel = once(
          'timer',
          () => {
            cancel = undefined;
          },
          150,
        );
        setImmediate(() => setImmediate(() => asleepFor(0.3, done, cancel?.())));
      },
      'handles that close': (done) =>
        new MessageChannel().port1.on('close', () => asleepFor(0.1, done)).close(),
    };
    // V8 wakes the loop to collect what loading has left, with or without a monitor.
    gc();
    await sleep(20);
    const before = iterations();
    scenarios[scenario](() => report(iterations() - before));
  }

  for (const scenario of [
    'a 100 ms interval for 1 s',
    'a stall and then silence',
    "an addon's timer that was cancelled",
    'handles that close',
  ]) {
    it(`adds no iteration to ${scenario}`, async () => {
      const foreign = buildForeignAddon();
      // V8 would otherwise wake the loop for its collections, at times of its own choosing.
      const flags = ['--expose-gc', '--min-semi-space-size=16', '--no-memory-reducer'];
      const count = (monitored) =>
        inChild(countIterations, { input: { monitored, foreign, scenario }, flags });
      const [bare, monitored] = await Promise.all([count(false), count(true)]);
      assert.ok(bare > 0);
      assert.ok(monitored <= bare, `${monitored} iterations, and ${bare} without a monitor`);
    });
  }
});
