const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const { gunzipSync } = require('node:zlib');
const { Profile } = require('pprof-format');
const { Names } = require('../../build-lib/collector/endpoint/names.js');
const { isLocal } = require('../../build-lib/collector/endpoint/server.js');
const { assertBetween } = require('../support/bounds.js');
const { collectorsOf, residentMegabytes } = require('../support/processes.js');
const {
  clusterOfFour,
  eventually,
  occupyPort,
  parseMetrics,
  request,
  startRegistered,
} = require('../support/metrics.js');
const { PROC, SLEEPING, withProc } = require('../support/systems.js');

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
        threads().length === 5 &&
        sum('loopscope_stalled_seconds_total', { ...second, cause: SLEEPING }) > 0.9,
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
      else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000);
      process.exit();
    });
    await app.printed(/stuck\nstuck/);
    const first = await app.scrapeUntil(({ threads }) => threads().length === 2);
    const later = await app.scrapeUntil(({ select }) =>
      select('loopscope_unresponsive_seconds').every(({ value }) => value > 0.3),
    );
    assert.deepEqual(later.threads(), ['main/main', 'main/worker-1']);
    const elapsed = ({ sum }) => sum('loopscope_elapsed_seconds_total', { thread: 'main' });
    assertBetween(elapsed(later), elapsed(first), elapsed(first) + 0.002);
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
    assert.ok(sum('loopscope_thread_id', { thread: 'worker-1' }) > 0);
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
    let elapsed = 0;
    while (pids.size < 3) {
      app.child.stdin.write('\n');
      const { sum } = await app.scrapeUntil(({ threads }) => threads().length === 2);
      assert.ok(sum('loopscope_elapsed_seconds_total', worker) >= elapsed);
      const later = await app.scrapeUntil(
        ({ sum }) => sum('loopscope_elapsed_seconds_total', worker) > elapsed + 0.2,
      );
      elapsed = later.sum('loopscope_elapsed_seconds_total', worker);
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

  it('lets processes that were started apart share a port, and take it over', async () => {
    const { port, release } = await occupyPort();
    await release();
    const pids = () =>
      request(`http://127.0.0.1:${port}/metrics`).then(
        ({ body }) =>
          parseMetrics(body)
            .select('loopscope_pid')
            .map(({ value }) => value),
        () => [],
      );
    const env = { LOOPSCOPE_PORT: String(port), LOOPSCOPE_STALL_THRESHOLD: '30000' };
    const first = launch('process.stdin.resume();', env);
    await eventually(async () => (await pids()).length === 1);
    const second = launch('process.stdin.resume();', env);
    await eventually(async () => (await pids()).length === 2);
    first.child.kill('SIGKILL');
    await eventually(async () => (await pids()).join() === String(second.child.pid));
    second.child.stdin.end();
    // The survivor may log how the first one ended.
    assert.doesNotMatch((await second.ended).stderr, /"type":"warning"/);
  });

  withProc(it)(
    'serves a scraper among silent connections and one that never reads, at no cost to the application',
    async () => {
      launch('process.stdin.resume();');
      await app.scrapeUntil(({ threads }) => threads().length === 1);
      const descriptors = () => fs.readdirSync(`${PROC}/${app.child.pid}/fd`).length;
      const [collector] = collectorsOf(app.child.pid);
      const before = { descriptors: descriptors(), megabytes: residentMegabytes(collector) };
      const web = { host: '127.0.0.1', port: new URL(await app.url()).port };
      const sockets = [];
      try {
        for (let count = 0; count <= 300; count++) {
          sockets.push(net.connect(web).on('error', () => {}));
          await once(sockets.at(-1), 'connect');
        }
        await new Promise((sent) =>
          sockets.at(-1).write('GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(20_000), sent),
        );
        assert.deepEqual((await app.scrape()).threads(), ['main/main']);
        assert.ok(descriptors() <= before.descriptors + 1);
        assertBetween(residentMegabytes(collector) - before.megabytes, -20, 30);
      } finally {
        for (const socket of sockets) socket.destroy();
      }
    },
  );

  it("serves every process's busy time as pprof, to this machine only", async () => {
    launch(() => {
      const cluster = require('node:cluster');
      if (cluster.isPrimary) {
        cluster.fork();
        return process.stdin.on('end', () => process.exit()).resume();
      }
      setInterval(function manyCuts() {
        for (const end = Date.now() + 5; Date.now() < end; );
      }, 10);
    });
    const url = new URL('/profile', await app.url());
    const labels = await eventually(async () => {
      const profile = Profile.decode(gunzipSync(await (await fetch(url)).arrayBuffer()));
      const text = (index) => profile.stringTable.strings[index];
      const nameAt = (id) => text(profile.function[profile.location[id - 1].line[0].functionId - 1].name);
      const found = profile.sample.find(({ locationId }) => locationId.map(nameAt).includes('manyCuts'));
      return found?.label.map(({ key, str }) => `${text(key)}=${text(str)}`);
    });
    assert.deepEqual(labels, ['thread_id=0', 'process=worker-1']);
    assert.equal((await request(url, { headers: { host: 'example.com' } })).status, 403);
    assert.deepEqual(
      ['::ffff:127.0.0.1', '::1', '192.0.2.1'].map((address) => isLocal(address, 'localhost')),
      [true, true, false],
    );
  });

  it('profiles only the seconds that a scraper asks for, and refuses too many or too long', async () => {
    launch(({ spin }) => {
      const work = {
        before: function before() {
          spin(5);
        },
        during: function during() {
          spin(5);
        },
      };
      let stage = 'before';
      setInterval(() => work[stage](), 10);
      process.stdin
        .on('data', () => {
          stage = 'during';
        })
        .on('end', () => process.exit());
    });
    const base = await app.url();
    const profileAt = async (path) => {
      const profile = Profile.decode(gunzipSync(await (await fetch(new URL(path, base))).arrayBuffer()));
      return { names: profile.stringTable.strings, seconds: Number(profile.durationNanos) / 1e9 };
    };
    await eventually(async () => (await profileAt('/profile')).names.includes('before'));
    app.child.stdin.write('\n');
    await eventually(async () => (await profileAt('/profile')).names.includes('during'));

    const began = performance.now();
    const asked = Array.from({ length: 4 }, () => profileAt('/debug/pprof/profile?seconds=2'));
    for (const { names, seconds } of await Promise.all(asked)) {
      assert.deepEqual([names.includes('before'), names.includes('during')], [false, true]);
      assertBetween(seconds, 1.99, (performance.now() - began) / 1000);
    }
    for (const seconds of ['0', '301', 'soon'])
      assert.equal((await request(new URL(`/profile?seconds=${seconds}`, base))).status, 400);
    const leaving = new AbortController();
    const long = () => fetch(new URL('/profile?seconds=300', base), { signal: leaving.signal });
    assert.equal((await Promise.any(Array.from({ length: 5 }, long))).status, 429);
    leaving.abort();
  });

  it('forgets a thread a minute after it left, but uses its labels again', () => {
    let now = 0;
    const names = new Names({ rows: [], threads: {} }, () => now);
    const join = (id) => {
      const { totals } = names.join(String(id), { key: String(id), role: 'worker', id }, 0).row;
      totals.events = [(totals.events?.[0] ?? 0) + 1];
      return () => names.leave(String(id));
    };
    const rows = () => names.currentRows().map(({ labels, totals }) => [labels.process, ...totals.events]);
    for (let id = 1; id <= 1000; id++) join(id)();
    assert.deepEqual(rows(), [['worker-1', 1000]]);
    now = 61_000;
    assert.deepEqual(rows(), []);
    join(1001);
    assert.deepEqual(rows(), [['worker-1', 1]]);
  });
});
