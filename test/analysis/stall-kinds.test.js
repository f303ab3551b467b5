const assert = require('node:assert/strict');
const { assertBetween } = require('../support/bounds.js');
const { folderWith, inChild, startNode } = require('../support/child.js');
const { withStacks } = require('../support/stall-kit.js');
const { isLinux } = require('../support/systems.js');

const LIBRARY = {
  'load.js': "module.exports = () => import('slow-to-load');",
  'node_modules/slow-lib/index.js': `const cell = new Int32Array(new SharedArrayBuffer(4));
    exports.work = function libraryWork(ms) { Atomics.wait(cell, 0, 0, ms); };`,
  'node_modules/slow-to-load/index.js': 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 120);',
  'node_modules/slow-to-load/too.js': 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 120);',
};

withStacks("a stall's caller", () => {
  it("is the user's own function under the library that blocks, and leads its text", async () => {
    const { stall, text } = await inChild(
      async ({ dependency }) => {
        const { work } = require('slow-lib');
        const stall = await dependency('./stall-kit.js').stallOf(function exportOrders() {
          work(80);
        });
        return { stall, text: String(stall) };
      },
      { files: LIBRARY },
    );
    assert.deepEqual(
      [stall.caller.function, stall.culprit.function, stall.waitsIn],
      ['exportOrders', 'libraryWork', isLinux ? 'futex' : null],
    );
    assert.match(text, / in exportOrders \(.*program\.js:\d+:\d+\) via slow-lib libraryWork$/);
  });
});

withStacks("a stall's kind", () => {
  const many = async ({ monitor, doze, sleep, input: { schedule, long } }) => {
    const { port1, port2 } = new MessageChannel();
    const tasks = Array.from({ length: 100 }, () => () => doze(2));
    if (long)
      tasks[40] = function longOne() {
        doze(250);
      };
    port1.on('message', (index) => tasks[index]());
    const schedulers = {
      timers: (task) => setTimeout(task),
      // An older libuv runs a timer again in the same pass if it has come due by then.
      'timers that are overdue after a microtask': (task, index) => {
        if (index === 0) setTimeout(() => queueMicrotask(() => doze(40) && setTimeout(() => {})));
        setTimeout(task, 20);
      },
      immediates: (task) => setImmediate(task),
      messages: (_, index) => port2.postMessage(index),
    };
    await sleep(1);
    const loop = monitor({ stallThreshold: 150 });
    const heard = require('node:events').once(loop, 'stall');
    tasks.forEach(schedulers[schedule]);
    doze(2);
    const [stall] = await heard;
    port1.close();
    return stall;
  };

  for (const schedule of ['timers', 'timers that are overdue after a microtask', 'immediates', 'messages']) {
    it(`is overload, with no culprit, for many short ${schedule}`, async () => {
      const { kind, culprit, callbacks, longestCallback } = await inChild(many, { input: { schedule } });
      assert.deepEqual([kind, culprit], ['overload', null]);
      assertBetween(callbacks, 98, 105, 'callbacks');
      assertBetween(longestCallback, 2, 150, 'the longest');
    });
  }

  it('is block for one long callback among them, which is then the culprit', async () => {
    const { kind, caller, stack, longestCallback, duration } = await inChild(many, {
      input: { schedule: 'timers', long: true },
    });
    assert.deepEqual(
      [kind, caller.function, stack.some((frame) => frame.function === 'longOne')],
      ['block', 'doze', true],
    );
    assertBetween(longestCallback, 250, duration - 190, 'the longest');
  });

  for (const stacks of ['memory', 'interrupts']) {
    it(`is block for a chain of ticks and promises, which are one callback, with stacks from ${stacks}`, async () => {
      const chain = ({ monitor, report }) => {
        monitor({ stallThreshold: 100 }).on('stall', (stall) => began && report(stall));
        let began = false;
        setTimeout(async () => {
          began = true;
          for (const end = Date.now() + 150; Date.now() < end; ) await new Promise(process.nextTick);
        }, 5);
      };
      assert.equal((await inChild(chain, { env: { LOOPSCOPE_STACKS: stacks } })).kind, 'block');
    });
  }

  it('is expected inside loop.expect(), which returns or throws what its function does', async () => {
    const { stalls, result, error } = await inChild(async ({ monitor, doze, dependency }) => {
      const { stallOf } = dependency('./stall-kit.js');
      const loop = monitor();
      const cell = new Int32Array(new SharedArrayBuffer(4));
      let [result, error] = [];
      const stalls = [
        await stallOf(
          () => {
            result = loop.expect(() => doze(120) && 'done');
          },
          { stallThreshold: 100 },
        ),
        await stallOf(
          function unexpected() {
            try {
              loop.expect(() => doze(200).no.such);
            } catch (thrown) {
              error = thrown.name;
            }
            Atomics.wait(cell, 0, 0, 120);
          },
          { stallThreshold: 100 },
        ),
      ];
      return { stalls, result, error };
    });
    assert.deepEqual([result, error, stalls[0].kind], ['done', 'TypeError', 'expected']);
    assert.deepEqual([stalls[1].kind, stalls[1].culprit.function], ['block', 'unexpected']);
  });

  const kindOf = (code) =>
    inChild(
      ({ monitor, report, doze, input }) => {
        monitor({ stallThreshold: 100 }).once('stall', ({ kind }) => report(kind));
        require('node:vm').compileFunction(input, ['require', 'doze'], { filename: __filename })(
          require,
          doze,
        );
      },
      { files: LIBRARY, input: code },
    );

  it('is loading for modules at start-up', async () =>
    assert.equal(await kindOf("require('slow-to-load')"), 'loading'));

  it("is block for the main script's own work, even beside loading", async () =>
    assert.equal(await kindOf("require('slow-to-load'); doze(130)"), 'block'));

  for (const [what, longer] of Object.entries({
    loading: "require('slow-to-load'); require('slow-to-load/too.js');",
    'an expected block': 'setTimeout(() => loop.expect(() => doze(240))); doze(3);',
  })) {
    it(`is block, with its culprit, for a timer in one stretch with ${what} that is longer`, async () => {
      const files = {
        ...LIBRARY,
        'preload.js': `const { doze, report } = require(${JSON.stringify(require.resolve('../support/kit.js'))});
          Object.assign(globalThis, { doze, loop: require('loopscope').monitor({ stallThreshold: 100 }).once('stall', report) });`,
        'app.mjs': "await null; await import('./work.cjs');",
        'work.cjs': `setTimeout(function warmUp() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150); });
          ${longer}`,
      };
      const { stdout } = await startNode(['--require', './preload.js', 'app.mjs'], { cwd: folderWith(files) })
        .ended;
      const { kind, culprit, blocks, duration } = JSON.parse(stdout.replace('RESULT', '')).value;
      assert.deepEqual([kind, culprit?.function], ['block', 'warmUp']);
      assert.ok(blocks.find((block) => block.kind === 'block').duration < duration - 200);
    });
  }

  it('is block for a slow require inside a request', async () => {
    const code = `const http = require('node:http');
      const server = http.createServer((_, response) => response.end(String(require('slow-to-load'))));
      server.listen(0, '127.0.0.1', () =>
        http.get({ host: '127.0.0.1', port: server.address().port, agent: false }, (response) => server.close() && response.resume()));`;
    assert.equal(await kindOf(code), 'block');
  });

  it('is block for a slow import() inside an early request, and loading before any', async () => {
    const code = (when) => `const http = require('node:http');
      const load = require('./load.js');
      const server = http.createServer((_, response) => load().then(() => response.end()));
      server.listen(0, '127.0.0.1', async () => {
        if ('${when}' === 'before') await load();
        http.get({ host: '127.0.0.1', port: server.address().port, agent: false }, (response) => server.close() && response.resume());
      });`;
    assert.deepEqual([await kindOf(code('inside')), await kindOf(code('before'))], ['block', 'loading']);
  });
});

withStacks("a stall's context", () => {
  it('is the store of the code that blocks, and never that of the work around it', async () => {
    const contexts = await inChild(async ({ monitor, dependency, sleep, doze, turn, inPoll }) => {
      const { stallsAt, largeJson } = dependency('./stall-kit.js');
      const context = new (require('node:async_hooks').AsyncLocalStorage)();
      const text = largeJson();
      const stalls = [];
      monitor({ context, stallThreshold: 20 }).on('stall', (stall) => stalls.push(stall));
      const instants = [];
      const mark = () => instants.push(performance.now());
      const blocks = [
        () => mark() && doze(200),
        async () => {
          await null;
          mark();
          JSON.parse(text);
        },
        () => {
          mark();
          doze(200);
          context.run({ id: 'inner' }, () => {});
        },
        () => context.exit(() => mark() && doze(200)),
      ];
      for (const [id, block] of blocks.entries()) {
        await sleep(5);
        const other = () => context.run({ id: 'other' }, () => turn().then(() => [].length));
        await Promise.all([other(), context.run({ id }, () => turn().then(block)), other()]);
      }
      await inPoll(() => {});
      return instants.map((instant) => stallsAt(stalls, instant)[0].context ?? null);
    });
    assert.deepEqual(contexts, [{ id: 0 }, { id: 1 }, { id: 2 }, null]);
  });

  it('is left out of the JSON if it is circular, and is not kept once the stall is over', async () => {
    const { json, kept } = await inChild(
      async ({ monitor, doze, inPoll }) => {
        const context = new (require('node:async_hooks').AsyncLocalStorage)();
        let json;
        monitor({ context }).on('stall', (stall) => {
          if (stall.context) json = JSON.stringify(stall);
        });
        const reference = ((store) => {
          store.self = store;
          context.run(store, () => doze(80));
          return new WeakRef(store);
        })({});
        await inPoll(() => {});
        gc();
        return { json, kept: reference.deref() !== undefined };
      },
      { flags: ['--expose-gc'] },
    );
    assert.deepEqual(['context' in JSON.parse(json), kept], [false, false]);
  });
});
