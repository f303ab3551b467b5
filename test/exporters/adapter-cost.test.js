const assert = require('node:assert/strict');
const path = require('node:path');
const { folderWith, inChild } = require('../support/child.js');

const MB = 1024 * 1024;
const FLAGS = ['--expose-gc', '--max-old-space-size=128'];

/** Stalls in `input.script`, and times all that the loop does after each stall until the next. */
async function stallUnder({ monitor, dependency, sleep, queuedTime, report, input }) {
  const fs = require('node:fs');
  let reads = 0;
  for (const [owner, name] of [
    [fs, 'openSync'],
    [fs, 'open'],
    [fs.promises, 'open'],
    [fs, 'readFileSync'],
  ]) {
    const original = owner[name];
    owner[name] = (file, ...rest) => {
      reads += String(file).endsWith('.map');
      return original(file, ...rest);
    };
  }
  const spans = [];
  const loop = monitor({ stallThreshold: 20 });
  let provider;
  if (input.adapter === 'opentelemetry') {
    const tracing = dependency('@opentelemetry/sdk-trace-base');
    const exporter = {
      export: (batch, done) => done({ code: 0, added: spans.push(...batch.map((span) => span.attributes)) }),
      shutdown: async () => {},
    };
    provider = new tracing.BasicTracerProvider({
      spanProcessors: [new tracing.SimpleSpanProcessor(exporter)],
    });
    require('loopscope/opentelemetry').opentelemetry(loop, { tracer: provider.getTracer('test') });
  } else require(`loopscope/${input.adapter}`)[input.adapter](loop);
  const block = require(input.script);
  const mapped = () => spans.filter((span) => span['code.file.path']?.endsWith('large.ts')).length;
  await sleep(5);

  if (input.ending) {
    process.on('exit', () => report(mapped()));
    block(60);
    if (input.ending === 'exit') process.exit();
    await sleep(1);
    if (input.ending === 'shutdown') await provider.shutdown();
    return;
  }

  const heap = () => [gc(), gc(), process.memoryUsage().heapUsed][2];
  const heapBefore = heap();
  const costs = [];
  while (costs.length < 9) {
    await sleep(2);
    block(30);
    const [queued, start] = [queuedTime(), performance.now()];
    // Two turns, so that the loop has polled and delivered the stall in between.
    await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
    costs.push(performance.now() - start - (queuedTime() - queued));
  }
  while (provider && mapped() === 0) await sleep(20);
  return { costs, reads, heap: heap() - heapBefore };
}

describe('an adapter, with a 30 MB source map and a heap of 128 MB', () => {
  let script;
  before(() => {
    const map = { version: 3, sources: ['large.ts'], names: [], mappings: `AAAA${',CACA'.repeat(6 * MB)}` };
    const code =
      'module.exports = (ms) => { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms); };';
    const files = {
      'large.js': `${code}\n//# sourceMappingURL=large.map\n`,
      'large.map': JSON.stringify(map),
    };
    script = path.join(folderWith(files), 'large.js');
  });

  for (const adapter of ['prometheus', 'pressure', 'opentelemetry']) {
    it(`costs the loop and the heap little for a stall: ${adapter}`, async () => {
      const { costs, reads, heap } = await inChild(stallUnder, { input: { adapter, script }, flags: FLAGS });
      assert.equal(reads > 0, adapter === 'opentelemetry');
      // No stall may wait for the map to be parsed. The first ones also pay for compiling the adapter.
      assert.ok(costs.toSorted((a, b) => a - b)[4] < 15, costs.join());
      assert.ok(heap < MB, `${heap} bytes of heap`);
    });
  }

  for (const ending of ['exit', 'shutdown', 'nothing left to do']) {
    it(`keeps the mapped span of a stall just before ${ending}`, async () => {
      assert.equal(
        await inChild(stallUnder, { input: { adapter: 'opentelemetry', script, ending }, flags: FLAGS }),
        1,
      );
    });
  }
});
