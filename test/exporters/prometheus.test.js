const assert = require('node:assert/strict');
const { monitor, PHASES, Snapshot } = require('loopscope');
const { prometheus } = require('loopscope/prometheus');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { inChild } = require('../support/child.js');
const { figuresOf, parseMetrics } = require('../support/metrics.js');
const { SLEEPING } = require('../support/systems.js');

describe('loopscope/prometheus', () => {
  it('exports every figure of a snapshot', async () => {
    const { text, json, origin } = await inChild(
      async ({ monitor, spin, sleep, inPoll }) => {
        const loop = monitor();
        const exporter = require('loopscope/prometheus').prometheus(loop);
        setTimeout(() => {}, 1);
        spin(60);
        await sleep(30);
        exporter.metrics();
        await inPoll(() => spin(70));
        while (!loop.snapshot().threadPool?.delay.count) await inPoll(() => {});
        gc();
        loop.stop();
        return { text: exporter.metrics(), json: loop.snapshot(), origin: performance.timeOrigin };
      },
      { flags: ['--expose-gc'] },
    );
    const snapshot = Snapshot.fromJSON(json);
    const { sum } = parseMetrics(text);
    const ms = (name, labels) => sum(`loopscope_${name}`, labels) * 1000;
    const histogram = (name, { count, sum: total }, slack) => {
      assertNear(sum(`loopscope_${name}_seconds_count`), count, slack, `${name} count`);
      assertNear(ms(`${name}_seconds_sum`), total, total * 0.05 + 2, `${name} sum`);
    };
    const checks = {
      start: (start) => assertNear(ms('start_time_seconds'), origin + start, 100),
      elapsed: (time) => assertNear(ms('elapsed_seconds_total'), time, 0.001),
      waitTime: (time) => assertNear(ms('wait_seconds_total'), time, 0.001),
      busyTime: (time) => assertNear(ms('phase_seconds_total'), time, 0.01),
      utilization: (share) =>
        assertNear(1 - ms('wait_seconds_total') / ms('elapsed_seconds_total'), share, 1e-6),
      iterations: (count) => assert.equal(sum('loopscope_iterations_total'), count),
      events: (count) => assert.equal(sum('loopscope_events_total'), count),
      eventsWaiting: (count) => assert.equal(sum('loopscope_events_waiting_total'), count),
      stalls: (count) => assert.equal(sum('loopscope_stalls_total'), count),
      dropped: (count) => assert.equal(sum('loopscope_dropped_total'), count),
      busy: (busy) => histogram('busy', busy, 0),
      timerLateness: (lateness) => histogram('timer_lateness', lateness, 0),
      // Each bucket holds back its fraction of a millisecond, and a scrape cuts its stretch in two.
      delay: ({ count, sum: total }) => {
        assertBetween(sum('loopscope_delay_seconds_count'), count - 21, count);
        assertBetween(ms('delay_seconds_sum'), total * 0.5, total * 1.02);
      },
      gc: (gc) => {
        assert.ok(gc.major.count > 0);
        for (const [gc_kind, { count, sum: total }] of Object.entries(gc)) {
          assert.equal(sum('loopscope_gc_pause_seconds_count', { gc_kind }), count);
          assertNear(ms('gc_pause_seconds_sum', { gc_kind }), total, total * 0.02 + 0.01);
        }
      },
      threadPool: ({ size, waiting, delay, dnsDelay }) => {
        assert.equal(sum('loopscope_thread_pool_size'), size);
        assertNear(ms('thread_pool_waiting_seconds'), waiting, 0.001);
        histogram('thread_pool_delay', delay, 21);
        histogram('thread_pool_dns_delay', dnsDelay, 21);
      },
      phases: (phases) => {
        for (const phase of PHASES) assertNear(ms('phase_seconds_total', { phase }), phases[phase].sum, 0.01);
      },
    };
    assert.deepEqual(Object.keys(checks).sort(), figuresOf(snapshot));
    assert.ok(snapshot.stalls >= 2);
    for (const [name, check] of Object.entries(checks)) check(snapshot[name]);
  });

  it('weights delay by time, and counts a stall under its cause', async () => {
    const { before, after, blocked } = await inChild(async ({ monitor, doze, inPoll }) => {
      const loop = monitor({ stallThreshold: 100 });
      const { metrics } = require('loopscope/prometheus').prometheus(loop, { buckets: [100, 10_000] });
      const before = await inPoll(metrics);
      const blocked = await inPoll(() => doze(300));
      return { before, after: await inPoll(metrics), blocked };
    });
    const growth = (...query) => parseMetrics(after).sum(...query) - parseMetrics(before).sum(...query);
    const above = (name) => growth(`${name}_count`) - growth(`${name}_bucket`, { le: '0.1' });
    const stalled = growth('loopscope_stalled_seconds_total') * 1000;
    assertBetween(above('loopscope_delay_seconds'), blocked * 0.99 - 101, stalled * 1.01 - 99);
    assert.equal(above('loopscope_busy_seconds'), 1);
    assert.equal(growth('loopscope_stalls_total', { cause: SLEEPING }), 1);
  });

  it('counts stalled time by kind and by route, with ids folded and a bound on routes', async () => {
    const text = await inChild(async ({ monitor, doze, turn }) => {
      const context = new (require('node:async_hooks').AsyncLocalStorage)();
      const loop = monitor({ stallThreshold: 8, context });
      const { metrics } = require('loopscope/prometheus').prometheus(loop);
      const stall = async (route) => {
        await turn();
        context.run({ method: 'GET', route }, doze, 14);
      };
      for (const id of [1, 22, '0b5f9c1e-7d2a-4c3b-9e8f-1a2b3c4d5e6f', 'ann@example.com'])
        await stall(`/v2/users/${id}/"a"`);
      for (let length = 1; length < 190 && !metrics().includes('route="other"'); length++)
        await stall(`/${'a'.repeat(length)}`);
      await stall('/one-more');
      await turn();
      loop.expect(() => doze(30));
      await turn();
      return metrics();
    });
    const { select, sum } = parseMetrics(text);
    const routes = select('loopscope_stalled_by_route_seconds_total').map(({ labels }) => labels.route);
    assert.deepEqual(
      routes.filter((route) => !/^GET \/a+$/.test(route)),
      ['GET /v2/users/:id/"a"', 'other'],
    );
    assert.equal(routes.length, 51);
    assert.ok(sum('loopscope_stalled_by_kind_seconds_total', { stall_kind: 'expected' }) >= 0.03);
    assertNear(sum('loopscope_stalled_by_kind_seconds_total'), sum('loopscope_stalled_seconds_total'), 0.001);
  });

  it('never lets a counter, a sum or the count of one bucket fall', async () => {
    const scrapes = await inChild(async ({ monitor, spin, sleep, turn }) => {
      const { metrics } = require('loopscope/prometheus').prometheus(monitor());
      const texts = [];
      for (let round = 0; round < 150; round++) {
        spin(Math.random() * 3);
        texts.push(metrics());
        // Timers armed late in a millisecond tend to run early.
        await (round % 3 ? sleep(1) : turn());
      }
      return texts;
    });
    const rows = scrapes.map((text) =>
      parseMetrics(text).samples.map(({ name, series, value }, index, all) => ({
        series,
        value:
          name.endsWith('_bucket') && all[index - 1]?.name === name ? value - all[index - 1].value : value,
      })),
    );
    rows.slice(1).forEach((row, round) => {
      assert.equal(row.length, rows[0].length);
      row.forEach(({ series, value }, index) => {
        if (series.includes('_bytes')) return;
        assert.ok(value >= Math.max(0, rows[round][index].value), `${series} fell to ${value}`);
      });
    });
  });

  it('shows one spike in the lag gauges to two scrapers, and not in a later window', async () => {
    const { texts, blocked } = await inChild(async ({ monitor, doze, sleep }) => {
      const options = { lagGauges: true, window: 200 };
      const { metrics } = require('loopscope/prometheus').prometheus(monitor(), options);
      const blocked = doze(400);
      const texts = [metrics(), metrics()];
      await sleep(220);
      return { texts: [...texts, metrics()], blocked };
    });
    const [first, second, later] = texts.map(parseMetrics);
    for (const { sum } of [first, second]) {
      assert.ok(sum('nodejs_eventloop_lag_max_seconds') * 1000 >= blocked);
      assert.ok(sum('nodejs_eventloop_lag_p99_seconds') > sum('nodejs_eventloop_lag_p50_seconds'));
    }
    assert.ok(later.sum('nodejs_eventloop_lag_max_seconds') * 1000 < blocked / 2);
  });

  it('answers HTTP, alone and as an Express route', async () => {
    const answers = await inChild(async ({ monitor, dependency }) => {
      const { handler, contentType } = require('loopscope/prometheus').prometheus(monitor());
      const answers = [];
      for (const listener of [handler, dependency('express')().get('/metrics', handler)]) {
        const server = require('node:http').createServer(listener).listen(0, '127.0.0.1');
        await require('node:events').once(server, 'listening');
        const response = await fetch(`http://127.0.0.1:${server.address().port}/metrics`);
        answers.push([response.headers.get('content-type'), contentType, await response.text()]);
        server.close().closeAllConnections();
      }
      return answers;
    });
    for (const [header, contentType, body] of answers) {
      assert.deepEqual([header, contentType], Array(2).fill('text/plain; version=0.0.4; charset=utf-8'));
      assert.ok(parseMetrics(body).sum('loopscope_iterations_total') > 0);
    }
  });

  describe('in this process', () => {
    let loop;
    beforeEach(() => {
      loop = monitor({ timers: false });
    });
    afterEach(() => loop.stop());

    it('keeps the text of a label as it is', () => {
      const service = 'a "b"} 1\nforged{c="\\n ü $&';
      const { samples } = parseMetrics(prometheus(loop, { labels: { service, shard: 3 } }).metrics());
      assert.ok(samples.length > 0);
      for (const { labels } of samples) assert.deepEqual([labels.service, labels.shard], [service, '3']);
    });

    it('has no series for what is not measured or not asked for', () => {
      assert.doesNotMatch(prometheus(loop).metrics(), /timer_lateness|nodejs_eventloop/);
    });

    it('has none for the thread pool or garbage collection where a snapshot has null', () => {
      const snapshot = Snapshot.fromJSON({ ...loop.snapshot().toJSON(), gc: null, threadPool: null });
      assert.match(prometheus(loop).metrics(), /thread_pool_size/);
      loop.snapshot = () => snapshot;
      assert.doesNotMatch(prometheus(loop).metrics(), /thread_pool|gc_pause/);
    });

    it('counts the stalls from before it was made as of unknown cause', async () => {
      const texts = await inChild(async ({ monitor, doze, inPoll }) => {
        const loop = monitor({ stallThreshold: 200 });
        doze(210);
        await inPoll(() => {});
        return require('loopscope/prometheus').prometheus(loop).metrics();
      });
      assert.equal(parseMetrics(texts).sum('loopscope_stalls_total', { cause: 'unknown' }), 1);
    });

    it('leaves a registry and the monitor when stopped, and joins a registry only once', () => {
      const registry = new (require('prom-client').Registry)();
      const exporter = prometheus(loop, { registry });
      assert.throws(() => prometheus(loop, { registry }), { code: 'ERR_LOOPSCOPE_INVALID_OPTION' });
      assert.ok(registry.getSingleMetric('loopscope_delay_seconds'));
      exporter.stop();
      assert.deepEqual([registry.getMetricsAsArray(), loop.listenerCount('stall')], [[], 0]);
    });

    for (const [options, named] of [
      [{ lagGuages: true }, 'lagGuages'],
      [{ lagGauges: 1 }, 'lagGauges'],
      [{ window: 0 }, 'window'],
      [{ registry: {} }, 'registry'],
      [{ buckets: [] }, 'buckets'],
      [{ buckets: [5, 5] }, 'buckets'],
      [{ buckets: [1, Infinity] }, 'buckets'],
      [{ labels: { le: '1' } }, 'labels'],
      [{ labels: { 'a-b': '1' } }, 'labels'],
      [{ labels: { pod: undefined } }, 'labels.pod'],
    ]) {
      it(`refuses ${require('node:util').inspect(options)}`, () => {
        const refusal = { code: 'ERR_LOOPSCOPE_INVALID_OPTION', message: new RegExp(named) };
        assert.throws(() => prometheus(loop, options), refusal);
      });
    }

    it('refuses what is not a monitor', () => {
      assert.throws(() => prometheus({}), { code: 'ERR_LOOPSCOPE_INVALID_ARGUMENT', message: /"loop"/ });
    });
  });

  require('../support/registry-cases.js')('prom-client');
});
