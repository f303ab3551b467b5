const assert = require('node:assert/strict');
const { assertNested, record } = require('../support/recorded.js');

const BUILD = `const webpack = require(${JSON.stringify(require.resolve('webpack'))});
const entry = ${JSON.stringify(require.resolve('express'))};
webpack.Compiler; // A getter, which loads most of webpack.
setTimeout(() => webpack({ mode: 'development', target: 'node', entry }, (error) => { if (error) throw error; }), 100);
new (require('worker_threads').Worker)('setTimeout(() => {}, 50)', { eval: true });`;

describe("a webpack build in DevTools' engine", () => {
  let run;
  let Trace;

  before(async () => {
    run = await record(BUILD, ['--profile']);
    // This module also supplies the browser globals that the engine needs.
    await import('@paulirish/trace_engine/analyze-trace.mjs');
    Trace = await import('@paulirish/trace_engine');
  });

  async function parse(events) {
    const model = Trace.TraceModel.Model.createWithAllHandlers();
    await model.parse(events);
    return model.parsedTrace().data;
  }

  it('has every track by name, and every slice on it', async () => {
    assertNested(run.events);
    const data = await parse(run.events);
    assert.ok(data.Meta.traceIsGeneric);
    const threads = Trace.Handlers.Threads.threadsInTrace(data);
    for (const name of ['main thread: event loop', 'main thread: stalls', 'worker 1: event loop']) {
      const { tid, entries } =
        threads.find((thread) => thread.name === name) ?? assert.fail(`no track ${name}`);
      const slices = (events) => events.filter((event) => event.ph === 'X' && event.tid === tid).length;
      assert.ok(slices(entries) > 0);
      assert.equal(slices(entries), slices(run.events));
    }
  });

  it('has a CPU profile with the time of the whole thread', async () => {
    const [{ profile, snapshot }] = run.summary.threads;
    const { CPUProfileDataModel } = await import(
      '@paulirish/trace_engine/models/cpu_profile/CPUProfileDataModel.js'
    );
    const model = new CPUProfileDataModel(JSON.parse(run.read(profile)));
    assert.ok(model.profileHead.total > snapshot.elapsed * 0.8);
    assert.ok(
      model.nodes().some(({ functionName, url }) => functionName === 'seal' && url.includes('webpack')),
    );
  });

  it('tells the loading of webpack from its work', () => {
    const { culprits } = run.summary;
    assert.ok(
      culprits.some(({ diagnosis, phase }) => diagnosis === 'loading' && phase === 'main'),
      JSON.stringify(culprits),
    );
  });
});
