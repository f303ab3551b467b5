const assert = require('node:assert/strict');
const { monitor, PHASES, Snapshot } = require('loopscope');
const { histogramProducer, opentelemetry } = require('loopscope/opentelemetry');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { inChild } = require('../support/child.js');
const { figuresOf } = require('../support/metrics.js');

const msOf = ([seconds, nanoseconds]) => seconds * 1000 + nanoseconds / 1e6;

/** Collects after a block, and again once the monitor has stopped. */
async function instrumented({ monitor, dependency, doze, sleep, inPoll, input }) {
  const { MeterProvider, MetricReader } = dependency('@opentelemetry/sdk-metrics');
  const tracing = dependency('@opentelemetry/sdk-trace-base');
  const { histogramProducer, opentelemetry } = require('loopscope/opentelemetry');
  const spans = new tracing.InMemorySpanExporter();
  const spanProcessors = [new tracing.SimpleSpanProcessor(spans)];
  const tracer = new tracing.BasicTracerProvider({ spanProcessors }).getTracer('test');

  const loop = monitor({ stallThreshold: 100 });
  const reader = new MetricReader({ metricProducers: [histogramProducer(loop, input?.histograms)] });
  const provider = new MeterProvider({ readers: [reader] });
  if (input?.global) require(input.global).metrics.setGlobalMeterProvider(provider);
  const meter = input?.global ? undefined : provider.getMeter('test');
  const instrumentation = opentelemetry(loop, { meter, tracer, ...input?.options });
  const collect = async () => {
    const { resourceMetrics, errors } = await reader.collect();
    if (errors.length > 0) throw errors[0];
    const all = resourceMetrics.scopeMetrics.flatMap(({ metrics }) => metrics);
    return Object.fromEntries(all.map((metric) => [metric.descriptor.name, metric]));
  };

  await sleep(10);
  const began = Date.now();
  const blocked = await inPoll(function readsSlowly() {
    const start = performance.now();
    const cpu = process.cpuUsage();
    while (performance.now() - start < 150 || process.cpuUsage(cpu).user < 75_000);
    return performance.now() - start;
  });
  await inPoll(() => {});
  const ended = Date.now();
  const first = await collect();
  await sleep(30);
  while (!loop.snapshot().threadPool?.delay.count) await inPoll(() => {});
  doze(5);
  loop.stop();
  const last = await collect();
  instrumentation.stop();
  return {
    first,
    last,
    began,
    ended,
    blocked,
    json: loop.snapshot(),
    origin: performance.timeOrigin,
    listeners: loop.listenerCount('stall'),
    spans: spans.getFinishedSpans().map(({ name, startTime, endTime, attributes }) => ({
      name,
      startTime,
      endTime,
      attributes,
    })),
  };
}

function total(metric, wanted = {}) {
  const points = metric.dataPoints.filter(({ attributes }) =>
    Object.entries(wanted).every(([name, value]) => attributes[name] === value),
  );
  assert.ok(points.length > 0, `no ${metric.descriptor.name} with ${JSON.stringify(wanted)}`);
  return points.reduce((sum, { value }) => sum + value, 0);
}

describe('loopscope/opentelemetry', () => {
  let run;
  before(async () => {
    run = await inChild(instrumented);
  });

  it('exports every figure of a snapshot', () => {
    const { last, json, origin } = run;
    const snapshot = Snapshot.fromJSON(json);
    const near = (name, ms, wanted) => assertNear(total(last[name], wanted) * 1000, ms, 0.01, name);
    const counted = (name) => (count) => assert.equal(total(last[`loopscope.${name}`]), count);
    const point = (name) => last[`loopscope.${name}`].dataPoints[0];
    const checks = {
      start: (start) => assertNear(msOf(point('delay').startTime), origin + start, 100),
      elapsed: (time) => near('loopscope.elapsed', time),
      busyTime: (time) => near('nodejs.eventloop.time', time, { 'nodejs.eventloop.state': 'active' }),
      waitTime: (time) => near('nodejs.eventloop.time', time, { 'nodejs.eventloop.state': 'idle' }),
      utilization: (share) => assert.equal(total(last['nodejs.eventloop.utilization']), share),
      iterations: counted('iterations'),
      events: counted('events'),
      eventsWaiting: counted('events_waiting'),
      stalls: counted('stalls'),
      dropped: counted('dropped'),
      busy: ({ count }) => assert.equal(point('busy').value.count, count),
      timerLateness: ({ count }) => assert.equal(point('timer_lateness').value.count, count),
      delay: (delay) => {
        assertBetween(point('delay').value.count, delay.count - 21, delay.count);
        for (const name of ['min', 'max', 'mean', 'stddev'])
          near(`nodejs.eventloop.delay.${name}`, delay[name]);
        for (const p of [50, 90, 99]) near(`nodejs.eventloop.delay.p${p}`, delay.percentile(p));
      },
      gc: (gc) => {
        const counts = last['loopscope.gc_pause'].dataPoints.map(({ attributes, value }) => [
          attributes['loopscope.gc_kind'],
          value.count,
        ]);
        assert.deepEqual(
          counts,
          Object.entries(gc).map(([kind, { count }]) => [kind, count]),
        );
      },
      threadPool: ({ size, waiting, delay, dnsDelay }) => {
        counted('thread_pool_size')(size);
        near('loopscope.thread_pool_waiting', waiting);
        assertNear(point('thread_pool_delay').value.count, delay.count, 21);
        assertNear(point('thread_pool_dns_delay').value.count, dnsDelay.count, 21);
      },
      phases: (phases) => {
        for (const phase of PHASES) near('loopscope.phase', phases[phase].sum, { 'loopscope.phase': phase });
      },
    };
    assert.deepEqual(Object.keys(checks).sort(), figuresOf(snapshot));
    for (const [name, check] of Object.entries(checks)) check(snapshot[name]);
  });

  it('makes a stall a span, at its time and with its culprit', () => {
    const { spans, began, ended, blocked, listeners } = run;
    const span = spans.find(({ attributes }) => attributes['code.function.name'] === 'readsSlowly');
    assert.equal(span.name, 'event loop stall');
    assert.match(span.attributes['code.file.path'], /program\.js$/);
    assert.ok(span.attributes['code.line.number'] > 1);
    assert.equal(span.attributes['loopscope.phase'], 'poll');
    assert.equal(span.attributes['loopscope.kind'], 'block');
    assert.ok(span.attributes[`loopscope.causes.${span.attributes['loopscope.cause']}`] > 0.03);
    assertBetween(msOf(span.endTime), began + blocked - 3, ended + 3);
    assert.ok(msOf(span.endTime) - msOf(span.startTime) >= blocked * 0.999);
    assert.equal(listeners, 0);
  });

  it('gives each long block of one stall a span with its own time', async () => {
    const { spans, took } = await inChild(async ({ monitor, dependency, inPoll, turn }) => {
      const tracing = dependency('@opentelemetry/sdk-trace-base');
      const exporter = new tracing.InMemorySpanExporter();
      const spanProcessors = [new tracing.SimpleSpanProcessor(exporter)];
      const tracer = new tracing.BasicTracerProvider({ spanProcessors }).getTracer('test');
      const meter = new (dependency('@opentelemetry/sdk-metrics').MeterProvider)().getMeter('test');
      const { stop } = require('loopscope/opentelemetry').opentelemetry(monitor(), { meter, tracer });
      const cell = new Int32Array(new SharedArrayBuffer(4));
      const took = { exportCsv: 160, checkPassword: 80 };
      await inPoll(() => {});
      setImmediate(function exportCsv() {
        Atomics.wait(cell, 0, 0, took.exportCsv);
      });
      setImmediate(function checkPassword() {
        Atomics.wait(cell, 0, 0, took.checkPassword);
      });
      await turn();
      await inPoll(stop);
      return {
        took,
        spans: exporter.getFinishedSpans().map(({ duration, attributes }) => ({ duration, attributes })),
      };
    });
    for (const [name, time] of Object.entries(took)) {
      const { duration, attributes } = spans.find((span) => span.attributes['code.function.name'] === name);
      const others = took.exportCsv + took.checkPassword - time;
      assertBetween(
        msOf(duration),
        time - 1,
        attributes['loopscope.stall.duration'] * 1000 - others + 1,
        name,
      );
    }
  });

  it('finds the global provider, and keeps to its window, attributes, buckets and temporality', async () => {
    const attributes = { 'thread.id': 7 };
    const { first, last, blocked, json } = await inChild(instrumented, {
      input: {
        global: require.resolve('@opentelemetry/api'),
        options: { window: 20, attributes },
        histograms: { temporality: 'delta', buckets: [140], attributes },
      },
    });
    assert.ok(total(first['nodejs.eventloop.delay.max'], attributes) * 1000 >= blocked);
    assert.ok(total(last['nodejs.eventloop.delay.max']) < total(first['nodejs.eventloop.delay.max']));

    const [earlier, later] = [first, last].map((metrics) => metrics['loopscope.busy'].dataPoints[0]);
    assert.equal(last['loopscope.busy'].aggregationTemporality, 0);
    assert.deepEqual(later.startTime, earlier.endTime);
    assert.deepEqual([later.attributes, later.value.buckets.boundaries], [attributes, [0.14]]);
    assert.ok(earlier.value.buckets.counts[1] >= 1);
    assert.equal(earlier.value.count + later.value.count, Snapshot.fromJSON(json).busy.count);
  });

  it('names a bad option', () => {
    const loop = monitor({ timers: false });
    loop.stop();
    for (const [create, options] of [
      [opentelemetry, { meter: {} }],
      [opentelemetry, { tracer: 'mine' }],
      [opentelemetry, { window: -1 }],
      [opentelemetry, { attributes: [] }],
      [opentelemetry, { meterProvider: {} }],
      [histogramProducer, { temporality: 'toString' }],
      [histogramProducer, { buckets: 5 }],
    ]) {
      const message = new RegExp(Object.keys(options)[0]);
      assert.throws(() => create(loop, options), { code: 'ERR_LOOPSCOPE_INVALID_OPTION', message });
    }
  });
});
