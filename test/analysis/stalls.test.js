const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { analyseStall } = require('../../build-lib/analysis/stall.js');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { inChild, startProgram } = require('../support/child.js');
const { functionsIn, stallsAt, withStacks } = require('../support/stall-kit.js');
const { isLinux } = require('../support/systems.js');

const sum = (times) => Object.values(times).reduce((total, time) => total + time, 0);

describe('a stall', () => {
  it('is reported once for a long stretch in any phase, before the loop polls again', async () => {
    const { stalls, blocks, counted } = await inChild(async ({ monitor, doze, sleep, inPoll }) => {
      const stalls = [];
      const blocks = {};
      const loop = monitor().on('stall', (stall) => stalls.push(stall));
      const block = (phase) => {
        blocks[phase] = { at: performance.now(), took: doze(60) };
      };
      const closing = () =>
        new Promise((resolve) => {
          const { port1 } = new MessageChannel();
          port1.on('close', () => resolve(block('close'))).close();
        });
      const steps = {
        main: () => block('main'),
        timers: () => sleep(1).then(() => block('timers')),
        poll: () => inPoll(() => block('poll')),
        check: () => new Promise((resolve) => setImmediate(() => resolve(block('check')))),
        close: closing,
      };
      for (const [phase, step] of Object.entries(steps)) {
        await step();
        blocks[phase].heard = await inPoll(() => stalls.length);
      }
      loop.stop();
      return { stalls, blocks, counted: loop.snapshot().stalls };
    });
    assert.equal(counted, stalls.length);
    for (const [phase, { at, took, heard }] of Object.entries(blocks)) {
      const [stall, ...others] = stallsAt(stalls.slice(0, heard), at);
      assert.deepEqual(others, []);
      assertBetween(stall.phases[phase], took - 0.1, stall.duration + 1e-6, phase);
      assert.equal(stall.phases[stall.phase], Math.max(...Object.values(stall.phases)));
      assertNear(sum(stall.phases), stall.duration, 1e-6, 'the phases');
      assertNear(sum(stall.causes), stall.duration, 1e-6, 'the causes');
    }
  });

  it('adds up short callbacks of several phases, and leaves out the wait before them', async () => {
    const { stalls, asleep, at } = await inChild(async ({ monitor, doze, sleep, turn }) => {
      const stalls = [];
      const loop = monitor().on('stall', (stall) => stalls.push(stall));
      await turn();
      const asleep = performance.now();
      await sleep(200);
      const at = await new Promise((resolve) =>
        setImmediate(() => {
          setTimeout(() => resolve(performance.now(), doze(30)));
          doze(30);
        }),
      );
      await sleep(1);
      loop.stop();
      return { stalls, asleep, at };
    });
    const [{ start, phases }] = stallsAt(stalls, at);
    assert.ok(phases.check >= 29.9 && phases.timers >= 29.9);
    assert.ok(start >= asleep + 199);
  });

  it('is reported only to the monitors whose threshold it reaches', async () => {
    const heard = await inChild(({ monitor, doze }) => {
      const heard = [];
      const loops = [20, 30_000].map((stallThreshold) =>
        monitor({ stallThreshold }).on('stall', () => heard.push(stallThreshold)),
      );
      doze(30);
      for (const loop of loops) loop.stop();
      return heard;
    });
    assert.deepEqual(heard, [20]);
  });

  const endings = {
    'the main script is the whole program': ['main', 'block()'],
    'the last timer blocks': ['timers', 'setTimeout(block)'],
    'process.exit() follows': ['check', 'setImmediate(() => process.exit(void block()))'],
    'an exception follows': ['timers', 'setTimeout(() => { block(); throw new Error("the end"); })'],
    'an exit listener blocks': ['exit', 'process.on("exit", block)'],
  };
  for (const [ending, [phase, code]] of Object.entries(endings)) {
    it(`is delivered when ${ending}`, async () => {
      const { stdout } = await startProgram(
        ({ monitor, doze, input }) => {
          let at = Infinity;
          monitor().on('stall', ({ start, duration, phases }) => {
            if (start <= at && at <= start + duration)
              require('node:fs').writeSync(1, JSON.stringify(phases));
          });
          new Function('block', input)(() => {
            at = performance.now();
            doze(60);
          });
        },
        { input: code },
      ).ended;
      assert.ok(JSON.parse(stdout)[phase] >= 59.9, stdout);
    });
  }

  it('is never made by its own slow listener', async () => {
    const { stalls, listened } = await inChild(async ({ monitor, doze, sleep }) => {
      const stalls = [];
      let listened;
      const loop = monitor().on('stall', (stall) => {
        if (stalls.push(stall) === 1) listened = performance.now() + doze(80) / 2;
      });
      doze(60);
      await sleep(100);
      loop.stop();
      return { stalls, listened };
    });
    assert.ok(stalls.length > 0);
    assert.deepEqual(stallsAt(stalls, listened), []);
  });
});

withStacks('the culprit of a stall', () => {
  it('prints in one line with its place, and survives JSON', async () => {
    const running = startProgram(async ({ dependency }) => {
      const stall = await dependency('./stall-kit.js').stallOf(function crunch() {
        for (const end = Date.now() + 250; Date.now() < end; ) /^(a+)+$/.test(`${'a'.repeat(22)}!`);
      });
      const { isDeepStrictEqual, inspect } = require('node:util');
      const survives = isDeepStrictEqual(JSON.parse(JSON.stringify(stall)), { ...stall });
      return { stall, survives, text: `${stall}`, inspected: inspect(stall) };
    });
    const { stall, survives, text, inspected } = await running.result();
    const file = path.join(running.cwd, 'program.js');
    assert.ok(survives);
    assert.deepEqual([stall.culprit.function, stall.culprit.file, stall.exact], ['crunch', file, true]);
    const line = fs.readFileSync(file, 'utf8').split('\n')[stall.culprit.line - 1];
    assert.match(line.slice(stall.culprit.column - 1), /^test\b/);
    assert.match(text, /^Stall of [\d.]+ m?s \(timers, [\w-]+\) in crunch \(.*program\.js:\d+:\d+\)$/);
    assert.equal(inspected, text);
  });

  it('is where most of the time went, not the first or the last function seen', async () => {
    const stall = await inChild(({ dependency }) => {
      const cell = new Int32Array(new SharedArrayBuffer(4));
      const first = () => Atomics.wait(cell, 0, 0, 70);
      const longest = () => Atomics.wait(cell, 0, 0, 350);
      const last = () => Atomics.wait(cell, 0, 0, 70);
      return dependency('./stall-kit.js').stallOf(() => [first(), longest(), last()]);
    });
    assert.equal(stall.culprit.function, 'longest');
    assertNear(sum(stall.samples.map(({ duration }) => duration)), stall.duration, 1e-6, 'the samples');
  });

  it('is the caller when its callees share the time', async () => {
    const stall = await inChild(({ dependency }) => {
      const cell = new Int32Array(new SharedArrayBuffer(4));
      const waits = [
        () => Atomics.wait(cell, 0, 0, 60),
        () => Atomics.wait(cell, 0, 0, 60),
        () => Atomics.wait(cell, 0, 0, 60),
        () => Atomics.wait(cell, 0, 0, 60),
      ];
      return dependency('./stall-kit.js').stallOf(function caller() {
        for (const wait of waits) wait();
      });
    });
    // An interrupt cannot tell nameless functions apart that are called from one place.
    assert.deepEqual([stall.culprit.function, stall.exact], isLinux ? ['caller', true] : ['', false]);
  });

  describe('from interrupts', () => {
    const options = {
      env: { LOOPSCOPE_STACKS: 'interrupts' },
      flags: ['--no-turbo-inlining', '--no-maglev'],
    };

    it('is not exact after a native call, and never the function that came next, however it is written', async () => {
      const stalls = await inChild(async ({ dependency }) => {
        const { stallOf } = dependency('./stall-kit.js');
        const numbers = Float64Array.from({ length: 1e6 }, Math.random);
        const forms = [
          'function (rows) {}',
          '(rows) => 0',
          'rows => 0',
          'async rows => 0',
          'async (rows) => 0',
        ];
        const stalls = [];
        for (const form of forms) {
          const innocent = require('node:vm').runInThisContext(`(${form})`, '/srv/innocent.js');
          const stall = await stallOf(function load() {
            innocent(numbers.toSorted());
          });
          stalls.push(stall);
        }
        return stalls;
      }, options);
      for (const { culprit, exact, samples } of stalls) {
        assert.deepEqual([culprit.function, exact], ['load', false]);
        assert.ok(samples.some(({ late }) => late));
        assert.ok(samples.every(({ stack }) => stack.every(({ file }) => !file.includes('innocent'))));
      }
    });

    it('is a callback that loops over long native calls', async () => {
      const { culprit } = await inChild(({ dependency }) => {
        const numbers = Float64Array.from({ length: 1e5 }, Math.random);
        return dependency('./stall-kit.js').stallOf(() =>
          process.nextTick(function rank() {
            for (const end = Date.now() + 150; Date.now() < end; ) numbers.toSorted();
          }),
        );
      }, options);
      assert.equal(culprit.function, 'rank');
    });

    it('is not the code that was seen before a native call which has not returned', () => {
      const place = { function: 'harmless', file: '/srv/app.js', line: 1, column: 1 };
      const stack = [{ ...place, placed: true, original: place }];
      const raw = { start: 0, duration: 2000, watchedFrom: 0, phases: [2000], callbacks: 1, expected: 0 };
      const culpritAfter = (weight) =>
        analyseStall(
          { ...raw, times: null, blocks: [], unfinished: true },
          { threshold: 50, samples: () => [{ time: weight, weight, state: 'any', stack }] },
        ).culprit;
      assert.deepEqual([culpritAfter(20), culpritAfter(1900)], [null, place]);
    });
  });

  it('keeps the call into Node that blocked in its samples', async () => {
    const stalls = await inChild(async ({ dependency }) => {
      const { stallOf } = dependency('./stall-kit.js');
      const { execSync, spawn } = require('node:child_process');
      const { pbkdf2Sync } = require('node:crypto');
      const { readFileSync } = require('node:fs');
      execSync('mkfifo slow');
      return {
        execSync: await stallOf(function caller() {
          execSync('sleep 0.2');
        }),
        pbkdf2Sync: await stallOf(function caller() {
          pbkdf2Sync('a', 'b', 600_000, 64, 'sha512');
        }),
        readFileSync: await stallOf(function caller() {
          spawn('sh', ['-c', 'sleep 0.2; echo done > slow']);
          readFileSync('slow');
        }),
      };
    });
    for (const [call, stall] of Object.entries(stalls)) {
      assert.equal(stall.culprit.function, 'caller', call);
      assert.ok(functionsIn(stall).includes(call), call);
    }
  });
});
