const assert = require('node:assert/strict');
const { assertBetween } = require('../support/bounds.js');
const { copyOfPackage, inChild, startProgram } = require('../support/child.js');
const { withProc } = require('../support/systems.js');

describe('a monitored program', () => {
  it('ends without stop(), with its own exit code and no further iteration', async () => {
    const { code, stdout } = await startProgram(({ monitor }) => {
      const loop = monitor({ hang: { after: 60_000 } });
      for (const name of ['phase', 'timer', 'stall']) loop.on(name, () => {});
      process.exitCode = 7;
      process.on('exit', () => console.log(loop.snapshot().iterations));
    }).ended;
    assert.deepEqual({ code, stdout }, { code: 7, stdout: '0\n' });
  });

  it('keeps the exit code and message of an uncaught exception', async () => {
    const { code, stderr } = await startProgram(({ monitor }) => {
      monitor().on('stall', () => {});
      setTimeout(() => {
        throw new Error('its own');
      });
    }).ended;
    assert.equal(code, 1);
    assert.match(stderr, /Error: its own/);
  });

  it('survives the termination of 100 monitored workers, whatever they are doing', async function () {
    this.timeout(240_000);
    const worker = `const { parentPort, workerData } = require('node:worker_threads');
      const loop = require('loopscope').monitor({ stallThreshold: 1 });
      for (const name of ['phase', 'timer', 'stall']) loop.on(name, () => {});
      const ready = () => parentPort.postMessage(0);
      [
        () => { ready(); for (;;); },
        () => { setInterval(() => {}, 1); setTimeout(ready, 2); },
        () => { ready(); (function turn() { setImmediate(turn); })(); },
        () => { loop.on('phase', () => { ready(); for (;;); }); setTimeout(() => {}, 1000); },
        () => { ready(); for (;;) require('loopscope').monitor().on('stall', () => {}).stop(); },
        () => { ready(); for (;;) loop.on('timer', ready).off('timer', ready); },
      ][workerData % 6]();`;
    const terminated = await inChild(
      async ({ monitor }) => {
        const { once } = require('node:events');
        const { Worker } = require('node:worker_threads');
        monitor().on('stall', () => {});
        let terminated = 0;
        const churn = async () => {
          for (let count = 0; count < 50; count++) {
            const worker = new Worker('./worker.js', { workerData: count });
            await once(worker, 'message');
            await worker.terminate();
            terminated++;
          }
        };
        await Promise.all([churn(), churn()]);
        return terminated;
      },
      { files: { 'worker.js': worker }, timeout: 230_000 },
    );
    assert.equal(terminated, 100);
  });

  it('exits cleanly by process.exit() while a monitored worker is alive', async () => {
    const worker = `require('loopscope').monitor({ stallThreshold: 1 }).on('stall', () => {});
      require('node:worker_threads').parentPort.postMessage(0);
      for (;;);`;
    const { code, signal, stderr } = await startProgram(
      ({ monitor }) => {
        monitor().on('stall', () => {});
        new (require('node:worker_threads').Worker)('./worker.js').on('message', () => process.exit(3));
      },
      { files: { 'worker.js': worker } },
    ).ended;
    assert.deepEqual({ code, signal, stderr }, { code: 3, signal: null, stderr: '' });
  });

  it("measures a worker's loop apart from the main thread's", async () => {
    const worker = `const { monitor, currentPhase } = require('loopscope');
      const { parentPort } = require('node:worker_threads');
      const loop = monitor();
      setTimeout(() => {
        const start = performance.now();
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
        const [took, phase] = [performance.now() - start, currentPhase()];
        setImmediate(() => parentPort.postMessage({ took, phase, json: loop.snapshot().toJSON() }));
      }, 5);`;
    const { took, phase, timers, mainTimers, mainWait } = await inChild(
      async ({ monitor, Snapshot }) => {
        const loop = monitor();
        const worker = new (require('node:worker_threads').Worker)('./worker.js');
        const [{ took, phase, json }] = await require('node:events').once(worker, 'message');
        const { timerLateness, waitTime } = loop.snapshot();
        const timers = Snapshot.fromJSON(json).phases.timers.max;
        return { took, phase, timers, mainTimers: timerLateness.count, mainWait: waitTime };
      },
      { files: { 'worker.js': worker } },
    );
    assert.deepEqual({ phase, mainTimers }, { phase: 'timers', mainTimers: 0 });
    assert.ok(timers >= took - 0.01 && mainWait > took / 2);
  });

  withProc(it)('has no handle, thread, descriptor or memory left after 1,000 starts and stops', async () => {
    const [before, after] = await inChild(
      async ({ monitor, sleep, turn, PROC }) => {
        const { existsSync, readdirSync, readlinkSync } = require('node:fs');
        // TSan opens its log at the first race that it finds in Node itself.
        const isLog = (link) => existsSync(link) && /reports\/tsan\.\d+$/.test(readlinkSync(link));
        const cycle = async (times) => {
          for (let count = 0; count < times; count++) {
            const loop = monitor({ hang: { after: 60_000 } });
            for (const name of ['phase', 'timer', 'stall']) loop.on(name, () => {});
            if (count % 2) await turn();
            if (count % 50 === 0) await sleep(1);
            loop.stop();
          }
          await sleep(1);
          // Buffers are freed by another thread after the first collection, and for sure by the next.
          for (let count = 0; count < 3; count++) gc();
          const { heapUsed, arrayBuffers } = process.memoryUsage();
          const counts = {
            threads: readdirSync(`${PROC}/self/task`).length,
            descriptors: readdirSync(`${PROC}/self/fd`).filter((fd) => !isLog(`${PROC}/self/fd/${fd}`))
              .length,
            listeners: process.listenerCount('exit') + process.listenerCount('beforeExit'),
          };
          return { counts, handles: process.report.getReport().libuv.length, bytes: heapUsed + arrayBuffers };
        };
        return [await cycle(50), await cycle(1000)];
      },
      { flags: ['--expose-gc'] },
    );
    for (const [name, count] of Object.entries(after.counts))
      assert.ok(count <= before.counts[name], `${name}: ${before.counts[name]}, then ${count}`);
    // V8's delayed tasks have a timer each, and come and go. One monitor has six handles.
    assert.ok(after.handles - before.handles < 6);
    // One monitor's buffers alone are nearly 1 MB.
    assert.ok(after.bytes - before.bytes < 1e6, `${after.bytes - before.bytes} bytes were left`);
  });

  it('has flat memory over a million iterations that nobody reads', async () => {
    const { grew, iterations } = await inChild(
      async ({ monitor }) => {
        const loop = monitor();
        const usedAfter = async (left) => {
          await new Promise(function step(done) {
            left-- ? setImmediate(step, done) : done();
          });
          gc();
          const { heapUsed, external } = process.memoryUsage();
          return heapUsed + external;
        };
        const before = await usedAfter(50_000);
        return { grew: (await usedAfter(1e6)) - before, iterations: loop.snapshot().iterations };
      },
      { flags: ['--expose-gc'] },
    );
    assert.ok(iterations >= 1e6);
    assert.ok(grew < 200_000, `it grew by ${grew} bytes`);
  });

  withProc(it)('has a watchdog thread only while a stall listener or `hang` needs one', async () => {
    const added = await inChild(({ monitor, PROC }) => {
      const threads = () => require('node:fs').readdirSync(`${PROC}/self/task`).length;
      const before = threads();
      // A joined thread can linger in /proc for a moment.
      const settlesAt = (count) => {
        for (const end = Date.now() + 5000; threads() - before !== count && Date.now() < end; );
        return threads() - before;
      };
      const loop = monitor().on('phase', () => {});
      const added = [settlesAt(0)];
      loop.on('stall', () => {});
      added.push(settlesAt(1));
      loop.removeAllListeners();
      added.push(settlesAt(0));
      monitor({ hang: {} });
      return [...added, settlesAt(1)];
    });
    assert.deepEqual(added, [0, 1, 0, 1]);
  });
});

describe('two monitors', () => {
  // Stops one, in either order, and gives what each saw of a block before and a block after that.
  async function sideBySide({ monitor, doze, sleep, inPoll, input: { second, stopFirst } }) {
    if (second === 'loopscope, reset')
      for (const key of Object.keys(require.cache)) delete require.cache[key];
    const loops = [monitor(), require(second.split(',')[0]).monitor()];
    const stalls = [[], []];
    for (const [index, loop] of loops.entries()) loop.on('stall', (stall) => stalls[index].push(stall));
    const [stopped, running] = stopFirst ? [0, 1] : [1, 0];
    const early = await sleep(5).then(() => doze(60));
    await inPoll(() => loops[stopped].stop());
    const late = await sleep(5).then(() => doze(90));
    await inPoll(() => loops[running].stop());
    const phase = await sleep(1).then(() => require('loopscope').currentPhase() ?? null);
    const seenBy = (index) => {
      const { timerLateness, phases } = loops[index].snapshot();
      const blocks = stalls[index].filter((stall) => stall.phases.timers >= early - 0.01).length;
      return { blocks, timers: timerLateness.count, time: phases.timers.sum };
    };
    return { early, late, phase, stopped: seenBy(stopped), running: seenBy(running) };
  }

  let copy;
  before(() => {
    copy = copyOfPackage();
  });

  for (const [name, second] of [
    ['of one package', () => 'loopscope'],
    ['of two copies of the package', () => copy],
    ["across a reset of the module cache, as by Jest's resetModules", () => 'loopscope, reset'],
  ]) {
    for (const stopFirst of [true, false]) {
      it(`${name} are each right when the ${stopFirst ? 'first' : 'second'} stops`, async () => {
        const { early, late, phase, stopped, running } = await inChild(sideBySide, {
          input: { second: second(), stopFirst },
        });
        assert.deepEqual([stopped.timers, stopped.blocks, running.timers, phase], [1, 1, 2, null]);
        assertBetween(stopped.time, early - 0.01, early + late - 1, 'timers of the stopped one');
        assert.ok(running.time >= early + late - 0.02);
      });
    }
  }

  it('each count from their own start, with their own threshold', async () => {
    const { first, second, took, between } = await inChild(async ({ monitor, doze, inPoll }) => {
      const first = monitor({ stallThreshold: 20 });
      const took = doze(100);
      const between = performance.now();
      const second = monitor({ stallThreshold: 10_000, timers: false });
      await inPoll(() => doze(30));
      await inPoll(() => {});
      const seen = (loop) => {
        const { start, stalls, phases, timerLateness } = loop.snapshot();
        return { start, stalls, main: phases.main.sum, timers: timerLateness !== null };
      };
      return { second: seen(second), first: seen(first), took, between };
    });
    assert.ok(first.start < between && second.start >= between - 0.01);
    assert.ok(first.main - second.main >= took - 0.01);
    assert.ok(first.stalls >= 2);
    assert.deepEqual([second.stalls, first.timers, second.timers], [0, true, false]);
  });
});

describe('a stopped monitor', () => {
  it('keeps its last snapshot, with the stretch it stopped in, and hears no more', async () => {
    const { same, took, busy, heard, phase } = await inChild(
      async ({ monitor, currentPhase, doze, sleep }) => {
        let heard = 0;
        const loop = monitor();
        const took = doze(20);
        loop[Symbol.dispose]();
        const last = JSON.stringify(loop.snapshot());
        for (const name of ['phase', 'timer', 'stall']) loop.on(name, () => heard++);
        await sleep(5).then(() => doze(60));
        loop.stop();
        const same = last === JSON.stringify(loop.snapshot());
        return { same, took, busy: loop.snapshot().busy.max, heard, phase: currentPhase() ?? null };
      },
    );
    assert.deepEqual({ same, heard, phase }, { same: true, heard: 0, phase: null });
    assert.ok(busy >= took - 0.01);
  });

  for (const name of ['phase', 'timer', 'stall']) {
    it(`can be stopped, and another started, inside a ${name} listener`, async () => {
      const { calls, took, seen } = await inChild(
        async ({ monitor, doze, sleep, inPoll, input }) => {
          let calls = 0;
          let next;
          const loop = monitor().on(input, () => {
            calls++;
            loop.stop();
            next = monitor();
          });
          await sleep(1).then(() => doze(55));
          await sleep(5);
          const took = await inPoll(() => doze(20));
          await sleep(1);
          return { calls, took, seen: next.snapshot().phases.poll.max };
        },
        { input: name },
      );
      assert.equal(calls, 1);
      assert.ok(seen >= took - 0.01);
    });
  }
});
