const assert = require('node:assert/strict');
const { once } = require('node:events');
const { Roster } = require('../build-lib/collector/fleet/roster.js');
const { addressOf } = require('../build-lib/collector/fleet/protocol.js');
const { assertBetween } = require('./support/bounds.js');
const { clusterOfFour, startRegistered } = require('./support/metrics.js');

describe('one endpoint for workers and cluster', () => {
  let app;
  const launch = (source, env) => {
    app = startRegistered({ 'app.js': source }, { env: { LOOPSCOPE_PORT: '0', ...env } });
    return app;
  };
  afterEach(() => {
    app?.child.stdin.end();
    return app?.ended;
  });

  it('shows which of four cluster workers is blocked, in buckets that add up and with its true maximum', async () => {
    launch(clusterOfFour, { BLOCK: '500', LOOPSCOPE_LAG_GAUGES: 'on' });
    const second = { process: 'worker-2' };
    const { sum, threads } = await app.scrapeUntil(
      ({ sum, threads }) =>
        threads().length === 5 && sum('loopscope_stalls_total', { ...second, cause: 'sync-wait' }) >= 2,
    );
    assert.deepEqual(threads(), ['main/main', ...[1, 2, 3, 4].map((id) => `worker-${id}/main`)]);
    app.child.stdin.end();
    const blocks = Array.from((await app.ended).stdout.matchAll(/blocked (\S+)/g), ([, ms]) => +ms);

    const above = (labels) =>
      sum('loopscope_delay_seconds_count', labels) -
      sum('loopscope_delay_seconds_bucket', { ...labels, le: '0.3' });
    const expected = (lengths) => lengths.reduce((time, length) => time + length - 300, 0);
    assertBetween(above(second), expected(blocks.slice(0, 2)) * 0.95, expected(blocks) + 200);
    assertBetween(above({}), above(second), above(second) * 1.5);
    const longest = sum('nodejs_eventloop_lag_max_seconds', second) * 1000;
    assertBetween(longest, blocks[0], Math.max(...blocks) + 200);
  });

  it('answers while every thread is stuck, and says for how long they have been', async () => {
    launch(() => {
      const { Worker, isMainThread } = require('node:worker_threads');
      if (isMainThread) new Worker(__filename);
      require('node:fs').writeSync(1, 'stuck\n');
      if (isMainThread) require('node:fs').readFileSync(0);
      else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
      process.exit();
    });
    await app.printed(/stuck\nstuck/);
    const first = await app.scrapeUntil(({ threads }) => threads().length === 2);
    const later = await app.scrapeUntil(({ select }) =>
      select('loopscope_unresponsive_seconds').every(({ value }) => value > 0.3),
    );
    assert.match(later.threads().join(), /^main\/main,main\/worker-\d$/);
    assert.equal(later.sum('loopscope_elapsed_seconds_total'), first.sum('loopscope_elapsed_seconds_total'));
  });

  it('has recent figures for a thread that stalled before it got stuck', async () => {
    launch(async ({ doze, inPoll }) => {
      await inPoll(() => doze(1100));
      await inPoll(() => require('node:fs').writeSync(1, 'stuck\n'));
      require('node:fs').readFileSync(0);
    });
    await app.printed(/stuck/);
    const { sum } = await app.scrapeUntil(({ sum }) => sum('loopscope_unresponsive_seconds') > 0);
    assert.ok(sum('loopscope_stalled_seconds_total') > 1);
  });

  it('covers threads of cluster workers and plain children, and sends the application no message', async () => {
    launch(() => {
      const cluster = require('node:cluster');
      const { Worker, isMainThread, parentPort } = require('node:worker_threads');
      const listen = (emitter) => emitter.on('message', () => console.log('message'));
      listen(parentPort ?? process);
      if (!isMainThread || process.argv[2] === 'child') return;
      if (cluster.isWorker) return listen(new Worker(__filename, { env: {} }));
      listen(cluster.fork());
      listen(require('node:child_process').fork(__filename, ['child']));
      process.stdin.on('end', () => process.exit()).resume();
    });
    const { threads, sum } = await app.scrapeUntil(({ threads }) => threads().length === 4);
    assert.deepEqual(threads(), ['child-1/main', 'main/main', 'worker-1/main', 'worker-1/worker-1']);
    assert.equal(sum('loopscope_thread_id', { thread: 'worker-1' }), 1);
    app.child.stdin.end();
    const { code, stdout } = await app.ended;
    assert.deepEqual([code, stdout], [0, '']);
  });

  it('keeps no more series after threads have come and gone, and loses none of their stalls', async () => {
    launch(({ doze }) => {
      const { Worker, isMainThread } = require('node:worker_threads');
      if (!isMainThread) return doze(55);
      process.stdin.on('data', (count) =>
        new Worker(__filename).on('exit', () => console.log(`exit ${count}`)),
      );
    });
    let metrics;
    for (let count = 1; count <= 6; count++) {
      app.child.stdin.write(String(count));
      await app.printed(new RegExp(`exit ${count}`));
      metrics = await app.scrapeUntil(({ select, threads }) => {
        const stalls = select('loopscope_stalls_total').filter(({ labels }) => labels.thread !== 'main');
        return stalls.reduce((sum, { value }) => sum + value, 0) >= count && threads().length === 1;
      });
    }
    assert.equal(metrics.threads('loopscope_elapsed_seconds_total').length, 2);
  });

  it("gives a killed cluster worker's labels and totals to its replacement", async () => {
    launch(() => {
      const cluster = require('node:cluster');
      if (cluster.isWorker) return;
      process.stdin.on('data', () => cluster.fork()).on('end', () => process.exit());
    });
    const worker = { process: 'worker-1' };
    const pids = new Set();
    let iterations = 0;
    while (pids.size < 3) {
      app.child.stdin.write('\n');
      const { sum } = await app.scrapeUntil(({ threads }) => threads().length === 2);
      assert.ok(sum('loopscope_iterations_total', worker) >= iterations);
      const busier = await app.scrapeUntil(
        ({ sum }) => sum('loopscope_iterations_total', worker) > iterations + 5,
      );
      iterations = busier.sum('loopscope_iterations_total', worker);
      pids.add(sum('loopscope_pid', worker));
      process.kill(sum('loopscope_pid', worker), 'SIGKILL');
      await app.scrapeUntil(({ threads }) => threads().length === 1);
    }
  });

  it('leaves worker threads alone with LOOPSCOPE_THREADS=off', async () => {
    launch(
      () => {
        const { Worker, isMainThread } = require('node:worker_threads');
        console.log(isMainThread, require('loopscope').currentPhase() !== undefined);
        if (isMainThread) new Worker(__filename);
      },
      { LOOPSCOPE_THREADS: 'off' },
    );
    assert.equal((await app.ended).stdout, 'true true\nfalse false\n');
  });

  it('drops a connection that does not know the secret', async () => {
    launch(() => {
      console.log(process.env.LOOPSCOPE_INHERITED);
      process.stdin.resume();
    });
    const { fleet } = JSON.parse((await app.printed(/^\{"warnings.*\n/))[0]).endpoint;
    const hello = JSON.stringify({ role: 'child', id: 1, pid: 1, threadId: 0, secret: 'wrong' });
    for (const text of [`${hello}\n`, 'null\n', 'x'.repeat(70_000)]) {
      const socket = require('node:net').connect(addressOf(fleet));
      await once(socket, 'connect');
      socket.on('error', () => {}).write(text);
      await new Promise((resolve) => socket.resume().on('close', resolve));
    }
    assert.deepEqual((await app.scrape()).threads('loopscope_elapsed_seconds_total'), ['main/main']);
  });

  it('forgets a thread a minute after it left, but uses its labels again', () => {
    let now = 0;
    const roster = new Roster(() => now);
    const join = (id) =>
      roster.add({ role: 'worker', id, pid: id, threadId: 0 }, () => ({
        totals: { events: [1] },
        gauges: {},
      }));
    const rows = () =>
      roster.sources().map(({ labels, reading }) => [labels.process, ...reading.totals.events]);
    for (let id = 1; id <= 1000; id++) join(id)();
    assert.deepEqual(rows(), [['worker-1', 1000]]);
    now = 61_000;
    assert.deepEqual(rows(), []);
    join(1001);
    assert.deepEqual(rows(), [['worker-1', 1]]);
  });
});
