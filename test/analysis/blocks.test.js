const assert = require('node:assert/strict');
const { analyseStall } = require('../../build-lib/analysis/stall.js');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { inChild } = require('../support/child.js');
const { withStacks } = require('../support/stall-kit.js');
const { SLEEPING, withProc } = require('../support/systems.js');

const sum = (times) => Object.values(times).reduce((total, time) => total + time, 0);

/** One stall of three long callbacks among short ones, each for its own route and timed by itself. */
async function threeBlockers({ monitor, doze, sleep, turn, inPoll, dependency }) {
  const { burn, stallsAt } = dependency('./stall-kit.js');
  const context = new (require('node:async_hooks').AsyncLocalStorage)();
  const cell = new Int32Array(new SharedArrayBuffer(4));
  const stalls = [];
  await sleep(1);
  const loop = monitor({ context }).on('stall', (stall) => stalls.push(stall));
  const { metrics } = require('loopscope/prometheus').prometheus(loop);
  const spans = {};
  const schedule = (route, work) =>
    context.run({ method: 'GET', route }, setImmediate, () => {
      const start = performance.now();
      work();
      spans[route] = { start, duration: performance.now() - start };
    });
  schedule('/export', function exportCsv() {
    Atomics.wait(cell, 0, 0, 200);
  });
  for (let count = 0; count < 30; count++) setImmediate(doze, 1);
  schedule('/login', function checkPassword() {
    burn(80);
  });
  schedule('/cached', () => loop.expect(() => doze(120)));
  await turn();
  await inPoll(() => {});
  const [stall] = stallsAt(stalls, spans['/login'].start);
  return { stall, spans, text: await metrics() };
}

withProc(describe)("a stall's blocks", () => {
  let run;
  const blockOf = (route) => run.stall.blocks.find(({ context }) => context?.route === route);
  before(async () => {
    run = await inChild(threeBlockers);
  });

  it('are its long callbacks, longest first, each with its own time and code', () => {
    const { stall, spans } = run;
    const durations = stall.blocks.map(({ duration }) => duration);
    assert.deepEqual(
      durations,
      durations.toSorted((a, b) => b - a),
    );
    assert.ok(durations.at(-1) >= 10 && sum(durations) <= stall.duration - 25, durations.join());
    for (const [route, { start, duration }] of Object.entries(spans)) {
      const block = blockOf(route);
      assert.ok(block, `no block for ${route} in ${JSON.stringify(stall.blocks)}`);
      assert.ok(
        block.start <= start + 0.01 && block.start + block.duration >= start + duration - 0.01,
        route,
      );
      assertNear(sum(block.causes), block.duration, 1e-6, route);
      assert.deepEqual([block.phase, block.callbacks], ['check', 1]);
    }
    assert.equal(blockOf('/export').caller.function, 'exportCsv');
    assert.ok(blockOf('/login').stack.some((frame) => frame.function === 'checkPassword'));
    assert.deepEqual(
      Object.keys(spans).map((route) => blockOf(route).kind),
      ['block', 'block', 'expected'],
    );
    const longest = stall.blocks.find(({ kind }) => kind === 'block');
    assert.deepEqual([stall.caller, stall.context], [longest.caller, longest.context]);
  });

  it('have their own causes', () => {
    const [sleeper, worker] = ['/export', '/login'].map(blockOf);
    assert.ok(sleeper.causes[SLEEPING] > 150 && sleeper.causes.cpu < 20, JSON.stringify(sleeper.causes));
    assertBetween(worker.causes.cpu + worker.causes.gc, 60, 110, 'the CPU time of /login');
  });

  it('are each charged to their own route in the metrics, unless expected', () => {
    const charged = (route) => new RegExp(`by_route.*"GET ${route}"} (.*)`).exec(run.text)?.[1] * 1000;
    for (const route of ['/export', '/login'])
      assertNear(charged(route), blockOf(route).duration, 0.01, route);
    assert.doesNotMatch(run.text, /\/cached/);
  });
});

describe('a stall goes by the longest callback that is known to have blocked', () => {
  const idle = { gc: 0, gcCpu: 0, throttled: 0, suspended: 0, runnable: 0, asleep: 0 };
  const span = (start, cpu, runQueue) => ({
    start,
    duration: cpu + runQueue,
    times: { ...idle, cpu, runQueue },
  });
  const sampleIn = (name, time) => {
    const place = { function: name, file: '/srv/app.js', line: time, column: 1 };
    return { time, weight: 4, state: 'running', stack: [{ ...place, placed: true, original: place }] };
  };
  /** The first callback lasts 100 ms, and the second 60. */
  function culpritAfter(cpu, watchedFrom, ...samples) {
    const blocks = [span(0, cpu, 100 - cpu), span(100, 60, 0)].map((each) => ({
      ...each,
      phase: 1,
      callbacks: 1,
    }));
    const raw = {
      ...span(0, cpu + 60, 100 - cpu),
      phases: [0, 160],
      watchedFrom,
      callbacks: 2,
      expected: 0,
      blocks,
    };
    const source = { threadId: 0, threshold: 50, samples: () => [...samples, sampleIn('blocker', 130)] };
    return analyseStall(raw, source).culprit?.function;
  }

  it('not by one that only waited for a CPU', () => {
    assert.equal(culpritAfter(2, 0, sampleIn('heldUp', 1)), 'blocker');
  });

  it('not by one that was mostly over before the monitor had started', () => {
    assert.equal(culpritAfter(100, 70), 'blocker');
    assert.equal(culpritAfter(100, 20, sampleIn('first', 50)), 'first');
  });
});

withStacks('many short callbacks that read', () => {
  /** All that the sockets will get has been written before the loop polls. */
  async function reading({ monitor, sleep, input: { sockets, bytes } }) {
    const { once } = require('node:events');
    const net = require('node:net');
    const cell = new Int32Array(new SharedArrayBuffer(4));
    const server = net.createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    const writers = [];
    let reads = 0;
    function parseRows() {
      reads++;
      Atomics.wait(cell, 0, 0, 6);
    }
    for (let count = 0; count < sockets; count++) {
      const onread = { buffer: Buffer.alloc(100), callback: parseRows };
      net.connect({ host: '127.0.0.1', port: server.address().port, onread }).unref();
      writers.push(...(await once(server, 'connection')));
    }
    await sleep(1);
    const heard = once(monitor({ stallThreshold: 150 }), 'stall');
    for (const writer of writers) writer.write(Buffer.alloc(bytes));
    const [stall] = await heard;
    for (const writer of writers) writer.destroy();
    server.close();
    return { stall, reads };
  }

  it('are one block if they read from one socket', async () => {
    const { stall, reads } = await inChild(reading, { input: { sockets: 1, bytes: 3000 } });
    assert.deepEqual([reads, stall.kind, stall.caller.function], [30, 'block', 'parseRows']);
    const [{ callbacks, duration }] = stall.blocks;
    assertBetween(callbacks, 29, 31, 'its callbacks');
    assertBetween(duration, 29 * 6, stall.duration, 'its duration');
  });

  it('are overload if each has its own socket', async () => {
    const { stall, reads } = await inChild(reading, { input: { sockets: 30, bytes: 50 } });
    assert.deepEqual([reads, stall.kind, stall.caller], [30, 'overload', null]);
  });
});
