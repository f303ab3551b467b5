const assert = require('node:assert/strict');
const { inChild } = require('../support/child.js');
const { withStacks } = require('../support/stall-kit.js');
const { isLinux, onLinux } = require('../support/systems.js');

withStacks('blame', () => {
  it('goes to a slow callback, not to the function that scheduled it', async () => {
    const stall = await inChild(({ dependency }) => {
      function slow() {
        for (const end = Date.now() + 200; Date.now() < end; );
      }
      return dependency('./stall-kit.js').stallOf(function scheduler() {
        process.nextTick(slow);
      });
    });
    assert.equal(stall.culprit.function, 'slow');
  });

  it('never goes to the harmless task after one that blocks in a native call', async () => {
    const stalls = await inChild(async ({ dependency }) => {
      const { stallOf, largeJson } = dependency('./stall-kit.js');
      const text = largeJson();
      function harmless() {
        for (let step = 0; step < 1000; step++);
      }
      const stalls = [];
      for (const schedule of [process.nextTick, queueMicrotask]) {
        const stall = await stallOf(function blocker() {
          schedule(harmless);
          JSON.parse(text);
        });
        stalls.push(stall);
      }
      return stalls;
    });
    // An interrupt may be answered only when the blocker has returned.
    for (const { culprit } of stalls) if (isLinux || culprit) assert.equal(culprit.function, 'blocker');
  });

  it('never goes to the function that is entered after each of many short native calls', async () => {
    const stall = await inChild(
      ({ dependency }) => {
        const text = JSON.stringify(Array.from({ length: 200 }, (_, id) => ({ id })));
        const keep = (rows) => rows.length;
        const harmless = (rows) => keep(rows);
        return dependency('./stall-kit.js').stallOf(function parseLines() {
          for (const end = Date.now() + 200; Date.now() < end; ) harmless(JSON.parse(text));
        });
      },
      { flags: ['--no-turbo-inlining', '--no-maglev'] },
    );
    assert.equal(stall.culprit.function, 'parseLines');
  });

  // V8 does not tell an interrupt which functions it has inlined.
  onLinux(it)(
    'stays with a loop of native calls when V8 has inlined the harmless loop after each',
    async () => {
      const stall = await inChild(({ dependency }) => {
        const [short, long] = [1, 400].map((length) => JSON.stringify(Array.from({ length }, () => ({}))));
        function harmless(rows) {
          let count = 0;
          for (let index = 0; index < Math.min(3, rows.length); index++) count++;
          return count;
        }
        function parseLines(text, duration) {
          let count = 0;
          for (const end = Date.now() + duration; Date.now() < end; ) count += harmless(JSON.parse(text));
          return count;
        }
        for (let round = 0; round < 20; round++) parseLines(short, 5);
        return dependency('./stall-kit.js').stallOf(() => parseLines(long, 250));
      });
      assert.deepEqual([stall.culprit.function, stall.exact], ['parseLines', true]);
    },
  );

  it('goes to a function that awaits in a long loop', async () => {
    const stall = await inChild(({ dependency }) =>
      dependency('./stall-kit.js').stallOf(async function drain() {
        for (const end = Date.now() + 400; Date.now() < end; await null) {
          for (let step = 0; step < 2000; step++);
        }
      }),
    );
    assert.equal(stall.culprit.function, 'drain');
  });

  it('goes to the caller of WebAssembly, and to code in another context', async () => {
    const names = await inChild(async ({ dependency }) => {
      const { stallOf } = dependency('./stall-kit.js');
      // Exports count(n), a loop of n steps.
      const bytes =
        '0061736d0100000001050160017f000302010007090105636f756e7400000a10010e000340200041016b22000d000b0b';
      const { count } = (await WebAssembly.instantiate(Buffer.from(bytes, 'hex'))).instance.exports;
      function runModule() {
        for (const end = Date.now() + 150; Date.now() < end; ) count(1e7);
      }
      const code = '(function sandboxed() { for (const end = Date.now() + 150; Date.now() < end; ); })';
      const sandboxed = require('node:vm').runInNewContext(code, { Date }, 'sandbox.js');
      const options = { hang: { after: 100 } };
      return [await stallOf(runModule, options), await stallOf(sandboxed, options)].map(
        ({ culprit }) => culprit.function,
      );
    });
    assert.deepEqual(names, ['runModule', 'sandboxed']);
  });

  it("goes to the user's code that has a good part of a time that is mostly Node's", async () => {
    const { culprit, exact } = await inChild(({ dependency }) => {
      const rows = new (require('node:events').EventEmitter)().setMaxListeners(0);
      // Like a stream's plumbing, it has Node's frames and none of the application's.
      const plumbing = Array.prototype.includes.bind(Array(1e6).fill('other'), 'absent');
      let calls = 0;
      for (const began = process.cpuUsage(); process.cpuUsage(began).user < 40_000; calls++) plumbing();
      // It takes half as much of the CPU as the plumbing before it.
      let last = process.cpuUsage();
      function enrich() {
        const [{ user }, began] = [process.cpuUsage(last), process.cpuUsage()];
        while (process.cpuUsage(began).user < user / 2) for (let step = 0; step < 1e4; step++);
        last = process.cpuUsage();
      }
      const round = [...Array(calls).fill(plumbing), enrich];
      for (const step of Array(6).fill(round).flat()) rows.on('row', step);
      return dependency('./stall-kit.js').stallOf(rows.emit.bind(rows, 'row'));
    });
    assert.deepEqual([culprit?.function, exact], ['enrich', false]);
  });

  it('goes to the package that many small functions share, not to a larger one beside them', async () => {
    const steps = Array.from({ length: 6 }, () => '(cell) => Atomics.wait(cell, 0, 0, 35)');
    const { culprit, exact } = await inChild(
      async ({ dependency }) => {
        const { stallOf } = dependency('./stall-kit.js');
        const cell = new Int32Array(new SharedArrayBuffer(4));
        const steps = [...require('renderer'), () => Atomics.wait(cell, 0, 0, 90)];
        return stallOf(() => {
          for (const step of steps) process.nextTick(step, cell);
        });
      },
      { files: { 'node_modules/renderer/index.js': `module.exports = [${steps}];` } },
    );
    assert.match(culprit.file, /renderer/);
    assert.equal(exact, false);
  });

  it('goes to nobody when the listener came only at the end', async () => {
    const stall = await inChild(({ monitor, doze, report }) => {
      const loop = monitor({ stallThreshold: 400 });
      doze(400);
      loop.once('stall', report);
      doze(1);
      loop.stop();
    });
    assert.deepEqual([stall.culprit, stall.cause], [null, 'unknown']);
  });
});
