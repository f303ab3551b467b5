const assert = require('node:assert/strict');
const { json } = require('node:stream/consumers');
const conventions = require('@opentelemetry/semantic-conventions/incubating');
const { assertBetween } = require('../support/bounds.js');
const { inChild, startProgram } = require('../support/child.js');
const { logLines, occupyPort } = require('../support/metrics.js');
const { assertQueued, startServer, times } = require('../support/waits.js');
const { support } = require('../support/requests.js');

const CUMULATIVE = 2;

async function exportOverOtlp({ monitor, dependency, sleep, input: origin }) {
  const { MeterProvider, PeriodicExportingMetricReader } = dependency('@opentelemetry/sdk-metrics');
  const { BasicTracerProvider, BatchSpanProcessor } = dependency('@opentelemetry/sdk-trace-base');
  const { OTLPMetricExporter } = dependency('@opentelemetry/exporter-metrics-otlp-http');
  const { OTLPTraceExporter } = dependency('@opentelemetry/exporter-trace-otlp-http');
  const { histogramProducer, opentelemetry } = require('loopscope/opentelemetry');

  const loop = monitor();
  const reader = new PeriodicExportingMetricReader({
    exporter: new OTLPMetricExporter({ url: `${origin}/v1/metrics` }),
    metricProducers: [histogramProducer(loop)],
  });
  const meters = new MeterProvider({ readers: [reader] });
  const tracers = new BasicTracerProvider({
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url: `${origin}/v1/traces` }))],
  });
  opentelemetry(loop, { meter: meters.getMeter('loopscope'), tracer: tracers.getTracer('loopscope') });

  setTimeout(function renderReport() {
    for (const end = Date.now() + 401; Date.now() < end; );
  }, 20);
  await sleep(25);
  await sleep(25);
  await Promise.all([meters.shutdown(), tracers.shutdown()]);
  return loop.snapshot().busy.max;
}

const attributesOf = ({ attributes }) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

describe('over OTLP, from the real SDK', () => {
  const received = {};
  let metrics;
  let longest;

  before(async () => {
    const { port, release } = await occupyPort(async (request, response) => {
      received[request.url] = await json(request);
      response.end('{}');
    });
    longest = await inChild(exportOverOtlp, { input: `http://127.0.0.1:${port}` }).finally(release);
    const all = received['/v1/metrics'].resourceMetrics[0].scopeMetrics.flatMap((scope) => scope.metrics);
    metrics = Object.fromEntries(all.map((metric) => [metric.name, metric]));
  });

  it("has exactly the conventions' event loop metrics, with their kinds, units and attributes", () => {
    const isEventLoop = (name) => typeof name === 'string' && name.startsWith('nodejs.eventloop.');
    const defined = Object.keys(conventions).filter((key) => key.startsWith('METRIC_'));
    const names = defined.map((key) => conventions[key]).filter(isEventLoop);
    assert.deepEqual(Object.keys(metrics).filter(isEventLoop).sort(), names.sort());

    for (const name of names.filter((each) => each !== conventions.METRIC_NODEJS_EVENTLOOP_TIME)) {
      const unit = name === conventions.METRIC_NODEJS_EVENTLOOP_UTILIZATION ? '1' : 's';
      assert.deepEqual([metrics[name].unit, metrics[name].gauge.dataPoints.map(attributesOf)], [unit, [{}]]);
    }
    const { unit, sum } = metrics[conventions.METRIC_NODEJS_EVENTLOOP_TIME];
    assert.deepEqual([unit, sum.isMonotonic, sum.aggregationTemporality], ['s', true, CUMULATIVE]);
    assert.deepEqual(
      sum.dataPoints.map(attributesOf),
      [conventions.NODEJS_EVENTLOOP_STATE_VALUE_ACTIVE, conventions.NODEJS_EVENTLOOP_STATE_VALUE_IDLE].map(
        (state) => ({ [conventions.ATTR_NODEJS_EVENTLOOP_STATE]: state }),
      ),
    );
    assertBetween(
      metrics['nodejs.eventloop.delay.max'].gauge.dataPoints[0].asDouble * 1000,
      400,
      longest * 1.01,
    );
  });

  it('has real histograms, with the block in their buckets', () => {
    const above300ms = {};
    for (const name of ['delay', 'busy', 'timer_lateness']) {
      const { unit, histogram } = metrics[`loopscope.${name}`];
      const [{ bucketCounts, explicitBounds, count, sum, startTimeUnixNano, timeUnixNano }] =
        histogram.dataPoints;
      const total = (counts) => counts.reduce((all, each) => all + each);
      assert.deepEqual([unit, histogram.aggregationTemporality], ['s', CUMULATIVE]);
      assert.deepEqual([bucketCounts.length, total(bucketCounts)], [explicitBounds.length + 1, count]);
      assert.ok(bucketCounts.every(Number.isInteger) && sum > 0.3);
      assert.ok(BigInt(timeUnixNano) - BigInt(startTimeUnixNano) > 400_000_000n);
      above300ms[name] = total(bucketCounts.slice(explicitBounds.indexOf(0.3) + 1));
    }
    assertBetween(above300ms.delay, 94, longest * 1.01 - 300);
    assert.equal(above300ms.busy, 1);
    assert.ok(above300ms.timer_lateness >= 1);
  });

  it("has the stall as a root span, with its culprit under the conventions' names", () => {
    const { spans } = received['/v1/traces'].resourceSpans[0].scopeSpans[0];
    const span = spans.find(
      (each) => attributesOf(each)[conventions.ATTR_CODE_FUNCTION_NAME] === 'renderReport',
    );
    const attributes = attributesOf(span);
    assert.match(attributes[conventions.ATTR_CODE_FILE_PATH], /program\.js$/);
    assert.ok(
      attributes[conventions.ATTR_CODE_LINE_NUMBER] > 1 &&
        attributes[conventions.ATTR_CODE_COLUMN_NUMBER] > 0,
    );
    assert.deepEqual([span.parentSpanId, attributes[conventions.ATTR_THREAD_ID]], [undefined, 0]);
    assertBetween(
      Number(BigInt(span.endTimeUnixNano) - BigInt(span.startTimeUnixNano)) / 1e6,
      400,
      longest + 0.01,
    );
  });
});

async function tracedServer({ monitor, dependency, sleep, input }) {
  const api = dependency('@opentelemetry/api');
  const tracing = dependency('@opentelemetry/sdk-trace-base');
  const { AsyncLocalStorageContextManager } = dependency('@opentelemetry/context-async-hooks');
  const { HttpInstrumentation } = dependency('@opentelemetry/instrumentation-http');
  const exporter = new tracing.InMemorySpanExporter();
  // The stall's own span has no path.
  const isDropped = (attributes) =>
    attributes['url.path']?.includes('unsampled') ?? attributes['http.target']?.includes('unsampled');
  const root = { shouldSample: (...args) => ({ decision: isDropped(args[4]) ? 0 : 2 }) };
  const provider = new tracing.BasicTracerProvider({
    sampler: new tracing.ParentBasedSampler({ root }),
    spanProcessors: [new tracing.SimpleSpanProcessor(exporter)],
  });
  api.context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  new HttpInstrumentation().setTracerProvider(provider);
  if (input.traces)
    require('loopscope/opentelemetry').opentelemetry(monitor(), { tracer: provider.getTracer('test') });

  const requests = {};
  const app = dependency('express')().get('/orders/:id', async function exportOrders(request, response) {
    await sleep(Math.random() * 5);
    requests[request.params.id] = api.trace.getActiveSpan().spanContext();
    if (request.params.id.startsWith('slow')) require(input.support).burn(90);
    response.end();
  });
  const { get, listen } = require(input.support);
  const port = await listen(require('node:http').createServer(app));
  for (const slow of ['slow', 'slow-unsampled'])
    await Promise.all(['a', 'b', slow, 'c', 'd'].map((id) => get(port, `/orders/${id}`)));
  await sleep(100);
  const spans = exporter
    .getFinishedSpans()
    .filter(({ attributes }) => attributes['code.function.name'] === 'burn');
  return {
    requests,
    spans: spans.map((span) => ({
      ...span.spanContext(),
      parent: span.parentSpanContext?.spanId,
      links: span.links,
      attributes: span.attributes,
    })),
  };
}

describe('with the HTTP instrumentation', () => {
  it("makes a stall a child of its request's span, or links it where that is not sampled", async () => {
    const { requests, spans } = await inChild(tracedServer, { input: { support, traces: true } });
    const [child, linked] = spans;
    assert.deepEqual([child.traceId, child.parent], [requests.slow.traceId, requests.slow.spanId]);
    assert.equal(child.attributes['loopscope.route'], 'GET /orders/:id');
    assert.deepEqual(
      [linked.parent, linked.links[0].context.traceId],
      [undefined, requests['slow-unsampled'].traceId],
    );
  });

  it("writes a request's wait on its span, with links to the blocker's request and stall", async () => {
    const traced = ({ dependency }) => {
      const tracing = dependency('@opentelemetry/sdk-trace-base');
      const { AsyncLocalStorageContextManager } = dependency('@opentelemetry/context-async-hooks');
      const exporter = new tracing.InMemorySpanExporter();
      const provider = new tracing.BasicTracerProvider({
        spanProcessors: [new tracing.SimpleSpanProcessor(exporter)],
      });
      dependency('@opentelemetry/api').context.setGlobalContextManager(
        new AsyncLocalStorageContextManager().enable(),
      );
      new (dependency('@opentelemetry/instrumentation-http').HttpInstrumentation)().setTracerProvider(
        provider,
      );
      const loop = require('loopscope').monitor();
      const { stop } = require('loopscope/opentelemetry').opentelemetry(loop, {
        tracer: provider.getTracer('test'),
      });
      const plain = (span) => ({
        id: span.spanContext().spanId,
        attributes: span.attributes,
        links: span.links,
      });
      return { '/spans': () => stop() ?? exporter.getFinishedSpans().map(plain) };
    };
    const server = await startServer({ flags: [], setUp: traced });
    const [blocker, victim] = await times(2, server.open);
    const { answers } = await server.duringBlock(blocker, () => [victim.get('/victim')]);
    const { result: spans } = await victim.get('/spans');
    await server.stop();

    const ofPath = (path) =>
      spans.find(({ attributes }) => (attributes['url.path'] ?? attributes['http.target']) === path);
    const { attributes, links } = ofPath('/victim');
    assertQueued({ ...answers[0], queued: attributes['loopscope.wait.queued'] * 1000 });
    assert.equal(attributes['loopscope.wait.behind.route'], 'GET /block');
    const stall = spans.find((span) => span.attributes['code.function.name'] === 'holdLoop');
    assert.deepEqual(
      links.map((link) => [link.attributes['loopscope.behind'], link.context.spanId]),
      [
        ['request', ofPath('/block').id],
        ['stall', stall.id],
      ],
    );
    assert.equal(ofPath('/block').attributes['loopscope.wait.blocked'], 0);
  });

  it('logs the trace id under register', async () => {
    const running = startProgram(tracedServer, {
      input: { support },
      flags: ['--require', 'loopscope/register'],
      env: { LOOPSCOPE_CONTEXT: 'on' },
    });
    const { requests } = await running.result();
    const lines = logLines((await running.ended).stderr).filter(({ caller }) => caller?.function === 'burn');
    assert.deepEqual(
      lines.map(({ context }) => context),
      ['slow', 'slow-unsampled'].map((id) => ({
        method: 'GET',
        route: '/orders/:id',
        traceId: requests[id].traceId,
      })),
    );
  });
});
