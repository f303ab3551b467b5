const assert = require('node:assert/strict');
const { inChild } = require('./child.js');
const { parseMetrics } = require('./metrics.js');

async function scrapeTwice({ monitor, dependency, doze, input: { library, order, lagGauges, openMetrics } }) {
  const client = dependency(library);
  const registry = new client.Registry(openMetrics ? client.Registry.OPENMETRICS_CONTENT_TYPE : undefined);
  registry.setDefaultLabels({ app: 'shop' });
  const loop = monitor();
  const blocked = doze(60);
  const steps = {
    defaults: () => client.collectDefaultMetrics({ register: registry }),
    loopscope: () => require('loopscope/prometheus').prometheus(loop, { registry, lagGauges }),
  };
  const started = Object.fromEntries(order.map((step) => [step, steps[step]()]));
  const p99 = () => registry.getSingleMetricAsString('nodejs_eventloop_lag_p99_seconds');
  const single = await p99();
  const texts = [await registry.metrics(), await registry.metrics()];
  registry.resetMetrics();
  const json = await registry.getMetricsAsJSON();
  const merged = await (client.Registry.aggregate ?? client.AggregatorRegistry.aggregate)([
    json,
    json,
  ]).metrics();
  started.loopscope.stop();
  return { texts, merged, blocked, single, singleAfterStop: await p99() };
}

/** What must hold with the registry of either Prometheus client. */
module.exports = function registryCases(library) {
  describe(`with a registry of ${library}`, () => {
    for (const input of [
      { order: ['defaults', 'loopscope'], lagGauges: false, openMetrics: true },
      { order: ['defaults', 'loopscope'], lagGauges: true },
      { order: ['loopscope', 'defaults'], lagGauges: true },
    ]) {
      it(`stands beside the default metrics: ${JSON.stringify(input)}`, async () => {
        const { texts, merged, blocked, single, singleAfterStop } = await inChild(scrapeTwice, {
          input: { library, ...input },
        });
        for (const text of texts) {
          const { sum, select } = parseMetrics(text);
          const types = text.match(/^# TYPE \w+/gm);
          assert.equal(new Set(types).size, types.length);
          assert.ok(sum('process_resident_memory_bytes') > 0);
          assert.ok(sum('loopscope_phase_seconds_total', { phase: 'main', app: 'shop' }) * 1000 >= blocked);
          assert.equal(select('nodejs_eventloop_lag_max_seconds').length, 1);
          assert.equal(
            sum('loopscope_delay_seconds_bucket', { le: '+Inf' }),
            sum('loopscope_delay_seconds_count'),
          );
        }
        for (const text of [...texts, single])
          assert.equal(text.includes('Recent event loop delay'), input.lagGauges);
        assert.match(singleAfterStop, /The 99th percentile of the recorded/);
        if (input.lagGauges) {
          assert.ok(parseMetrics(texts[1]).sum('nodejs_eventloop_lag_max_seconds') * 1000 >= blocked);
        }
        assert.ok(parseMetrics(merged).sum('loopscope_delay_seconds_count') >= 2 * (blocked - 21));
      });
    }
  });
};
