const assert = require('node:assert/strict');
const v8 = require('node:v8');
const { MeterProvider, MetricReader } = require('@opentelemetry/sdk-metrics');
const client = require('prom-client');
const { monitor } = require('loopscope');
const { opentelemetry } = require('loopscope/opentelemetry');
const { prometheus } = require('loopscope/prometheus');
const { Timeline } = require('../../build-lib/collector/run/timeline.js');
const { emptyCounters } = require('../../build-lib/model/counters.js');
const { joinWindows } = require('../../build-lib/model/windows.js');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { parseMetrics, startRegistered } = require('../support/metrics.js');
const { pageData, record } = require('../support/recorded.js');

const MB = 2 ** 20;
const cpuSeconds = ({ user, system } = process.cpuUsage()) => (user + system) / 1e6;

/** Holds 48 MB of heap and 32 MB outside it, and prints what Node says of them. */
const GROWS = `globalThis.kept = [Array.from({ length: 48 }, () => new Array(2 ** 17).fill(0.5)), Buffer.alloc(2 ** 25, 1)];
  require('node:v8').setFlagsFromString('--expose-gc');
  require('node:vm').runInNewContext('gc')();
  const truth = { ...process.memoryUsage(), ...process.cpuUsage(), limit: require('node:v8').getHeapStatistics().heap_size_limit };
  require('node:fs').writeSync(1, JSON.stringify(truth) + '\\n');`;

describe('memory and CPU time', () => {
  it('are served for a loop that has not turned since it allocated', async () => {
    const app = startRegistered(
      { 'app.js': `${GROWS} require('node:fs').readFileSync(0);` },
      { env: { LOOPSCOPE_PORT: '0' } },
    );
    const truth = JSON.parse((await app.printed(/^\{"rss.*/m))[0]);
    const { sum } = await app.scrapeUntil(
      ({ select }) =>
        select('process_cpu_seconds_total')[0]?.value >= cpuSeconds(truth) &&
        select('process_resident_memory_bytes')[0]?.value > 80 * MB,
    );
    app.child.stdin.end();
    await app.ended;
    assertNear(sum('nodejs_heap_size_used_bytes'), truth.heapUsed, 4 * MB);
    assertNear(sum('nodejs_external_memory_bytes'), truth.external, 4 * MB);
    assert.equal(sum('nodejs_heap_size_limit_bytes'), truth.limit);
  });

  it("are on the report's timeline", async () => {
    const { stdout, read } = await record(GROWS);
    const truth = JSON.parse(stdout);
    const { memory } = pageData(read('report.html')).threads[0].timeline;
    assertNear(memory.heapUsed.at(-1), truth.heapUsed / MB, 4);
    assertNear(memory.external.at(-1), truth.external / MB, 4);
    assertNear(memory.heapLimit.at(-1), truth.limit / MB, 0.01);
  });

  it('divide CPU time among the windows between two readings, and keep peaks when those are joined', () => {
    const timeline = new Timeline(50);
    for (const [elapsed, at, cpuUser, heapUsed] of [
      [100, 50, 500, 1],
      [200, 50, 500, 9],
      [300, 250, 900, 2],
      [400, 400, 900, 3],
    ]) {
      const usage = { heapUsed, heapLimit: 10, external: 0, resident: 0, cpuUser, cpuSystem: 7, at };
      timeline.extend({ ...emptyCounters(0), elapsed }, usage);
    }
    assert.deepEqual(
      timeline.windows.map(({ usage }) => usage.cpuTime),
      [100, 200, 100, 0],
    );
    const { heapUsed, cpuTime } = joinWindows(timeline.windows).usage;
    assert.deepEqual([heapUsed, cpuTime], [9, 400]);
  });

  describe('from the exporters', () => {
    let loop;
    beforeEach(() => {
      loop = monitor({ timers: false });
    });
    afterEach(() => loop.stop());

    it("are Node's own figures", () => {
      const before = cpuSeconds();
      const { sum } = parseMetrics(prometheus(loop).metrics());
      assertBetween(sum('process_cpu_seconds_total'), before - 1e-6, cpuSeconds() + 1e-6);
      assert.equal(sum('nodejs_heap_size_limit_bytes'), v8.getHeapStatistics().heap_size_limit);
      assertBetween(sum('nodejs_heap_size_used_bytes'), MB, sum('nodejs_heap_size_limit_bytes'));
    });

    for (const order of ['before', 'after']) {
      it(`give way to a registry's own that come ${order} them`, async () => {
        const registry = new client.Registry();
        const name = 'nodejs_heap_size_used_bytes';
        const addTheirs = () => new client.Gauge({ name, help: 'theirs', registers: [registry] }).set(7);
        if (order === 'before') addTheirs();
        const exporter = prometheus(loop, { registry });
        if (order === 'after') addTheirs();
        const { sum } = parseMetrics(await registry.metrics());
        assert.deepEqual([sum(name), sum('process_cpu_seconds_total') > 0], [7, true]);
        exporter.stop();
        assert.deepEqual(
          registry.getMetricsAsArray().map(({ help }) => help),
          ['theirs'],
        );
      });
    }

    it('give way to another meter of the same provider', async () => {
      const reader = new MetricReader();
      const provider = new MeterProvider({ readers: [reader] });
      const name = 'v8js.memory.heap.used';
      const names = async () =>
        (await reader.collect()).resourceMetrics.scopeMetrics.flatMap(({ metrics }) =>
          metrics.map(({ descriptor }) => descriptor.name),
        );
      opentelemetry(loop, { meter: provider.getMeter('loopscope') });
      provider
        .getMeter('runtime')
        .createObservableGauge(name)
        .addCallback((result) => result.observe(7));
      const reported = (await names()).filter((each) => /^(v8js|process)\./.test(each));
      assert.deepEqual(reported.sort(), ['process.cpu.time', 'process.memory.usage', name]);
    });
  });
});
