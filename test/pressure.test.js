const assert = require('node:assert/strict');
const { monitor } = require('loopscope');
const { pressure } = require('loopscope/pressure');
const { assertBetween } = require('./support/bounds.js');
const { inChild, startProgram } = require('./support/child.js');
const { onLinux } = require('./support/systems.js');
const { request } = require('./support/metrics.js');
const { startServer, times } = require('./support/waits.js');

/** Blocks for each length in turn, with a sample after each, and gives the verdicts. */
async function verdicts({ monitor, doze, sleep, input: { options, blocks } }) {
  const guard = require('loopscope/pressure').pressure(monitor(), options);
  await sleep(30);
  const seen = [];
  for (const block of blocks) {
    guard.overloaded;
    // Due after the guard's own timer.
    const sampled = sleep(22);
    doze(block);
    await sampled;
    seen.push(guard.overloaded);
  }
  return seen;
}

/** A server that blocks its loop in every iteration from /overload until its stdin gets a line. */
async function server({ monitor, dependency, doze, input: framework }) {
  const guard = require('loopscope/pressure').pressure(monitor(), { maxDelay: 60, retryAfter: 2500 });
  let overloading = false;
  let handled = 0;
  const block = () => overloading && doze(70) && setImmediate(block);
  const route = ({ url }) => {
    if (url === '/overload') {
      overloading = true;
      block();
    }
    return JSON.stringify({ handled: ++handled, rejected: guard.rejected });
  };
  const plain = (request, response) => response.end(route(request));
  const http = require('node:http');
  const create = {
    'node:http': () => http.createServer((req, res) => guard.handler(req, res) || plain(req, res)),
    Express: () => http.createServer(dependency('express')().use(guard.handler).use(plain)),
    async Fastify() {
      const app = dependency('fastify')().addHook('onRequest', guard.handler).get('/*', route);
      await app.ready();
      return app.server;
    },
  };
  const listening = (await create[framework]()).listen(0, '127.0.0.1', () => {
    console.log('port', listening.address().port);
  });
  process.stdin
    .on('data', () => {
      overloading = false;
    })
    .on('end', () => listening.close());
}

describe('loopscope/pressure', () => {
  const judge = (options, blocks) => inChild(verdicts, { input: { options, blocks } });

  it('sheds nothing for one 300 ms block and its backlog, and keeps shedding under sustained overload', async () => {
    const options = { maxDelay: 100, maxUtilization: 0.98 };
    const [single, sustained] = await Promise.all([
      judge(options, [300, 130, 0]),
      judge(options, [110, 200, 150, 150, 0]),
    ]);
    assert.deepEqual(single, [false, false, false]);
    assert.deepEqual(sustained, [false, true, true, true, false]);
  });

  it('starts above the limit, and ends only below half of it', async () => {
    const seen = await judge({ maxDelay: 200 }, [110, 110, 210, 300, 110, 0]);
    assert.deepEqual(seen, [false, false, false, true, true, false]);
  });

  it('takes two blocks further apart than the window for single ones', async () => {
    const seen = await judge({ maxDelay: 100, window: 40 }, [120, 0, 0, 0, 120]);
    assert.deepEqual(seen, Array(5).fill(false));
  });

  it('serves the backlog of a block, and cuts a flood short within its stretch', async () => {
    const { blocking, afterBlock, flood, next } = await inChild(async ({ monitor, doze, sleep, turn }) => {
      const guard = require('loopscope/pressure').pressure(monitor(), { maxDelay: 100, window: 40 });
      /** One stretch of requests. Gives how many were admitted. */
      const serve = (requests, firstCost = 5) =>
        Array.from({ length: requests }, (_, index) => (index === 0 ? firstCost : 5)).filter(
          (cost) => !guard.overloaded && doze(cost),
        ).length;
      const blocking = await turn().then(() => serve(3, 200));
      await sleep(50).then(() => serve(1));
      await sleep(50).then(() => doze(500));
      const afterBlock = await turn()
        .then(turn)
        .then(() => serve(25));
      await sleep(50).then(() => serve(1));
      await sleep(50);
      const flood = await turn().then(() => serve(200));
      const next = await turn().then(() => serve(200));
      return { blocking, afterBlock, flood, next };
    });
    assert.deepEqual([blocking, afterBlock], [3, 25]);
    assert.ok(flood > 1 && flood <= 23, `${flood} of a flood were admitted`);
    assert.equal(next, 0);
  });

  it('sheds on utilization alone, however short the stretches, until the loop has rested', async () => {
    const { busyFor, high, low } = await inChild(async ({ monitor, spin, sleep, turn }) => {
      const guard = require('loopscope/pressure').pressure(monitor(), { maxUtilization: 0.8, window: 300 });
      const start = performance.now();
      while (!guard.overloaded) await turn(spin(1));
      const [busyFor, high] = [performance.now() - start, guard.utilization];
      while (guard.overloaded) await sleep(1);
      return { busyFor, high, low: guard.utilization };
    });
    assert.ok(busyFor > 200, `shed after ${busyFor} ms`);
    assert.ok(high > 0.8 && low <= 0.76, `from ${high} to ${low}`);
  });

  onLinux(it)(
    'sheds while connections queue up through short iterations, but not for the backlog of a block',
    async () => {
      const guarded = ({ doze }) => {
        const guard = require('loopscope/pressure').pressure(require('loopscope').monitor(), {
          maxDelay: 200,
          window: 5000,
        });
        // Work that others ask for, which makes each iteration last unless it is refused.
        const work = () => setImmediate(work, guard.overloaded || doze(15));
        return { '/work': () => void work(), '/ask': () => [guard.overloaded, guard.acceptWait] };
      };
      const server = await startServer({ flags: [], setUp: guarded });
      const client = await server.open();
      const connectMany = async (count) =>
        (await times(count, () => server.getAfresh('/ask'))).map(({ answer }) => answer);
      const { answers: backlog } = await server.duringBlock(client, () => connectMany(5));
      await client.get('/work');
      const crowd = await Promise.all(await connectMany(60));
      while ((await client.get('/ask')).result[0]);
      await server.stop();
      assert.ok(backlog.every(({ result: [refused, wait] }) => !refused && wait > 200));
      const refused = crowd.filter(({ result }) => result[0]);
      assertBetween(refused.length, 30, 59);
    },
  );

  it('lets requests through once it or its monitor is stopped', async () => {
    const after = await inChild(async ({ monitor, doze, sleep, turn }) => {
      const loops = [monitor(), monitor()];
      const options = { maxUtilization: 0.5, window: 100 };
      const guards = loops.map((loop) => require('loopscope/pressure').pressure(loop, options));
      while (guards.filter((guard) => guard.overloaded).length < 2) await turn(doze(10));
      guards[0].stop();
      loops[1].stop();
      for (let sample = 0; sample < 3; sample++) await sleep(25);
      return [...guards.map((guard) => guard.overloaded), loops[0].listenerCount('stall')];
    });
    assert.deepEqual(after, [false, false, 0]);
  });

  it('does not wake an idle loop', async () => {
    const iterations = await inChild(async ({ monitor, sleep }) => {
      const loop = monitor({ stallThreshold: 5000 });
      require('loopscope/pressure').pressure(loop, { maxDelay: 5000 }).overloaded;
      await sleep(50);
      const before = loop.snapshot();
      await sleep(300);
      return loop.snapshot().since(before).iterations;
    });
    assert.ok(iterations <= 3, `${iterations} iterations`);
  });

  it('publishes each stall once on a diagnostics channel', async () => {
    const { published, emitted } = await inChild(async ({ monitor, doze, inPoll }) => {
      const [published, emitted] = [[], []];
      require('node:diagnostics_channel').subscribe('loopscope:stall', ({ start }) => published.push(start));
      const loop = monitor().on('stall', ({ start }) => emitted.push(start));
      require('loopscope/pressure').pressure(loop);
      require('loopscope/prometheus').prometheus(loop);
      doze(60);
      await inPoll(() => {});
      return { published, emitted };
    });
    assert.ok(emitted.length > 0);
    assert.deepEqual(published, emitted);
  });

  for (const framework of ['node:http', 'Express', 'Fastify']) {
    it(`answers 503 in ${framework} while overloaded, and serves again after`, async () => {
      const { child, printed, ended } = startProgram(server, { input: framework });
      const origin = `http://127.0.0.1:${(await printed(/port (\d+)/))[1]}`;
      const counts = { 200: 0, 503: 0 };
      const getUntil = async (status, path = '/') => {
        for (;;) {
          const response = await request(origin + path);
          counts[response.status]++;
          if (response.status === status) return response;
        }
      };
      await getUntil(200, '/overload');
      const { headers, body } = await getUntil(503);
      assert.deepEqual([headers['retry-after'], body], ['3', 'Service Unavailable\n']);
      child.stdin.write('\n');
      const served = JSON.parse((await getUntil(200)).body);
      assert.deepEqual(served, { handled: counts[200], rejected: counts[503] });
      child.stdin.end();
      const { code, stderr } = await ended;
      assert.deepEqual([code, stderr], [0, '']);
    });
  }

  it('names a bad option', () => {
    const loop = monitor({ timers: false });
    loop.stop();
    for (const options of [
      { maxDelay: 0 },
      { maxDelay: '100' },
      { maxUtilization: 90 },
      { maxUtilization: null },
      { window: Number.NaN },
      { retryAfter: -1 },
      { maxEventLoopDelay: 100 },
    ]) {
      const message = new RegExp(Object.keys(options)[0]);
      assert.throws(() => pressure(loop, options), { code: 'ERR_LOOPSCOPE_INVALID_OPTION', message });
    }
  });
});
