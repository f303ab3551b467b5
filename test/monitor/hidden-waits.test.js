const assert = require('node:assert/strict');
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { Snapshot } = require('../../dist/index.js');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { inChild, startProgram } = require('../support/child.js');

const { buildForeignAddon } = require('../support/foreign/index.js');
const { stallsAt } = require('../support/stall-kit.js');
const { isLinux, onPosix, withProc } = require('../support/systems.js');

onPosix(describe)('snapshot.threadPool', () => {
  /** Holds the pool's threads in reads of a pipe, which takes no CPU, until the result is called. */
  const HOLD = `const fs = require('node:fs');
    require('node:child_process').execSync('mkfifo pipe');
    const fd = fs.openSync('pipe', 'r+');
    module.exports = (threads) => {
      const read = () => new Promise((resolve) => fs.read(fd, Buffer.alloc(1), resolve));
      const reads = Promise.all(Array.from({ length: threads }, read));
      return () => fs.writeSync(fd, Buffer.alloc(threads)) && reads;
    };`;

  it('has the wait of real work submitted at random instants, and does not turn the loop', async () => {
    const { pool, jobs, releasedAt, elapsed, iterations, during } = await inChild(
      async ({ monitor, sleep }) => {
        const { stat } = require('node:fs/promises');
        const hold = require('./hold.js');
        const loop = monitor();
        await sleep(80).then(hold(2));
        const before = loop.snapshot();
        const release = hold(2);
        const submitted = [];
        for (const end = performance.now() + 1000; performance.now() < end; await sleep(5)) {
          const began = performance.now();
          submitted.push(stat('.').then(() => ({ began, ended: performance.now() })));
        }
        const during = loop.snapshot().threadPool.waiting;
        const releasedAt = performance.now();
        await release();
        const jobs = await Promise.all(submitted);
        const { threadPool, elapsed } = loop.snapshot().since(before);
        const quiet = loop.snapshot();
        await sleep(300);
        const { iterations } = loop.snapshot().since(quiet);
        const pool = { size: threadPool.size, mean: threadPool.delay.mean, max: threadPool.delay.max };
        return { pool, jobs, releasedAt, elapsed, iterations, during };
      },
      { files: { 'hold.js': HOLD }, env: { UV_THREADPOOL_SIZE: '2' } },
    );
    // Each job got its thread between the release and its callback. It stands for the time up to the next.
    const [least, most] = [() => releasedAt, ({ ended }) => ended].map((servedAt) => {
      const waits = jobs.map((job) => servedAt(job) - job.began);
      const gaps = jobs.map(({ began }, index) => (jobs[index + 1]?.began ?? releasedAt) - began);
      const total = gaps.reduce((sum, gap, index) => sum + gap * (waits[index] - gap / 2), 0);
      return { mean: total / elapsed, max: waits[0] };
    });
    assert.equal(pool.size, 2);
    assertBetween(pool.mean, least.mean * 0.85, most.mean * 1.15, 'the mean wait');
    assertBetween(pool.max, least.max * 0.9, most.max * 1.1, 'the longest wait');
    assertBetween(during, least.max * 0.7, least.max * 1.1, 'the wait in progress');
    assert.ok(iterations <= 3, `${iterations} iterations`);
  });

  it('counts a pool without work as no wait, and finds one that a worker without a monitor fills', async () => {
    const { rested, count } = await inChild(
      async ({ monitor, sleep }) => {
        const loop = monitor();
        await sleep(20).then(require('./hold.js')(1));
        // Only a rest records so short a wait.
        while (loop.snapshot().threadPool.delay.countUpTo(0.0001) < 100) await sleep(5);
        const { elapsed, threadPool } = loop.snapshot();
        new (require('node:worker_threads').Worker)('./fill.js');
        while (loop.snapshot().threadPool.waiting < 100) await sleep(5);
        require('node:fs').writeFileSync('pipe', 'xx');
        while (loop.snapshot().threadPool.delay.max < 100) await sleep(5);
        return { rested: elapsed, count: threadPool.delay.count };
      },
      {
        files: {
          'hold.js': HOLD,
          'fill.js': `const fs = require('node:fs');
            for (const fd of [0, 1].map(() => fs.openSync('pipe', 'r+'))) fs.read(fd, Buffer.alloc(1), () => {});`,
        },
        env: { UV_THREADPOOL_SIZE: '2' },
      },
    );
    assert.ok(count <= rested + 2, `${count} counts in ${rested} ms`);
  });

  it('leaves out the time for which the whole process was stopped', async () => {
    const { child, printed, result } = startProgram(
      async ({ monitor, sleep }) => {
        const hold = require('./hold.js');
        const loop = monitor();
        const began = performance.now();
        const release = hold(2);
        while (loop.snapshot().threadPool.waiting < 100) await sleep(5);
        console.log('full');
        await require('node:events').once(process.stdin.resume(), 'end');
        await release();
        loop.stop();
        return { longest: loop.snapshot().threadPool.delay.max, lasted: performance.now() - began };
      },
      { files: { 'hold.js': HOLD }, env: { UV_THREADPOOL_SIZE: '2' } },
    );
    await printed(/full/);
    child.kill('SIGSTOP');
    await sleep(800);
    child.kill('SIGCONT');
    child.stdin.end();
    const { longest, lasted } = await result();
    assertBetween(longest, 50, lasted - 600, 'the longest wait');
  });

  withProc(it)('does not start the pool in a program that only uses the network', async () => {
    const { started, count } = await inChild(async ({ monitor, sleep, PROC }) => {
      const net = require('node:net');
      const { once } = require('node:events');
      const threads = () => require('node:fs').readdirSync(`${PROC}/self/task`).length;
      const before = threads();
      const loop = monitor();
      const server = net.createServer({ pauseOnConnect: true }).listen('socket');
      const accepted = once(server, 'connection');
      const client = net.connect('socket');
      client.on('error', () => {}).write(Buffer.alloc(8 << 20));
      const [socket] = await accepted;
      await sleep(150);
      const result = { started: threads() - before, count: loop.snapshot().threadPool.delay.count };
      for (const each of [client, socket]) each.destroy();
      server.close();
      return result;
    });
    assert.deepEqual({ started, count }, { started: 0, count: 0 });
  });

  for (const ending of [
    'process.exit(7)',
    'process.reallyExit(7)',
    "process.kill(process.pid, 'SIGWINCH'); process.exit(7)",
  ]) {
    it(`leaves ${ending} its code while the pool is full`, async () => {
      const { code, signal, stderr } = await startProgram(
        ({ monitor, input }) => {
          monitor();
          for (let job = 0; job < 8; job++)
            require('node:crypto').pbkdf2('a', 'b', 60_000, 64, 'sha512', () => {});
          setTimeout(new Function(input), 30);
        },
        { input: ending },
      ).ended;
      assert.deepEqual({ code, signal, stderr }, { code: 7, signal: null, stderr: '' });
    });
  }
});

describe('snapshot.gc', () => {
  it('has every pause that PerformanceObserver has, by kind', async () => {
    const { ours, theirs, queued } = await inChild(
      async ({ monitor, sleep, queuedTime }) => {
        const { constants, PerformanceObserver } = require('node:perf_hooks');
        const entries = [];
        new PerformanceObserver((list) => entries.push(...list.getEntries())).observe({ type: 'gc' });
        const [start, queuedBefore] = [performance.now(), queuedTime()];
        const loop = monitor();
        globalThis.kept = Array.from({ length: 400_000 }, () => ({ list: [] }));
        gc();
        loop.stop();
        const [end, queued] = [performance.now(), queuedTime() - queuedBefore];
        await sleep(20);
        const seen = (kind) => {
          const pauses = entries.filter(
            ({ detail, startTime }) => detail.kind === kind && startTime > start && startTime < end,
          );
          return { count: pauses.length, sum: pauses.reduce((sum, { duration }) => sum + duration, 0) };
        };
        const theirs = {
          minor: seen(constants.NODE_PERFORMANCE_GC_MINOR),
          major: seen(constants.NODE_PERFORMANCE_GC_MAJOR),
        };
        return { ours: loop.snapshot(), theirs, queued };
      },
      { flags: ['--expose-gc'] },
    );
    for (const [kind, { count, sum }] of Object.entries(theirs)) {
      const pauses = Snapshot.fromJSON(ours).gc[kind];
      assert.ok(count > 0 && pauses.count === count, `${pauses.count} ${kind} pauses against ${count}`);
      assertNear(pauses.sum, sum, sum * 0.05 + Math.max(4, queued), `the ${kind} pauses`);
    }
  });

  it('is null, like threadPool, in a snapshot that was stored without it', () => {
    const snapshot = Snapshot.fromJSON(fs.readFileSync(require.resolve('../support/snapshot-v1.json')));
    assert.deepEqual([snapshot.gc, snapshot.threadPool, snapshot.iterations > 0], [null, null, true]);
  });
});

describe('a worker that waits for work in Atomics.wait', () => {
  const files = {
    'worker.js': `const { parentPort, workerData: cell } = require('node:worker_threads');
      const stalls = [];
      const fd = require('node:fs').openSync('hangs', 'w');
      const loop = require('loopscope').monitor({ stallThreshold: 100, hang: { after: 280, fd } });
      let readyAt = Infinity;
      loop.on('stall', ({ start, duration, culprit }) => start > readyAt && stalls.push({ duration, name: culprit?.function }));
      const slowTask = () => Atomics.wait(cell, 1, 0, 150);
      readyAt = performance.now();
      parentPort.postMessage('ready');
      Atomics.wait(cell, 0, 0);
      slowTask();
      parentPort.postMessage('done');
      Atomics.wait(cell, 0, 1);
      parentPort.postMessage({ stalls, wait: loop.snapshot().waitTime });`,
  };

  it('is idle then, and its task between two waits is a stall', async () => {
    const { stalls, wait, hangs } = await inChild(
      async ({ sleep }) => {
        const { once } = require('node:events');
        const cell = new Int32Array(new SharedArrayBuffer(8));
        const worker = new (require('node:worker_threads').Worker)('./worker.js', { workerData: cell });
        for (const step of [1, 2]) {
          await once(worker, 'message');
          await sleep(350);
          Atomics.store(cell, 0, step);
          Atomics.notify(cell, 0);
        }
        const [result] = await once(worker, 'message');
        return { ...result, hangs: require('node:fs').readFileSync('hangs', 'utf8') };
      },
      { files },
    );
    assert.deepEqual([stalls.map(({ name }) => name), hangs], [['slowTask'], '']);
    assert.ok(wait > 600, `it waited for ${wait} ms`);
  });

  for (const [waiter, file, expected] of [
    ['its own code', 'lock.js', ['takeLock']],
    ["a pool's package", 'node_modules/pool.js', []],
  ]) {
    it(`has ${expected.length} stalls if ${waiter} waits while a timer is pending`, async () => {
      const files = {
        [file]:
          "exports.takeLock = function takeLock(cell) { require('worker_threads').parentPort.postMessage(''); Atomics.wait(cell, 0, 0); };",
        'worker.js': `const { parentPort, workerData: cell } = require('node:worker_threads');
          const stalls = [];
          require('loopscope').monitor({ stallThreshold: 150 }).on('stall', ({ culprit }) => stalls.push(culprit?.function));
          setTimeout(require('./${file}').takeLock, 1, cell);
          setTimeout(() => setTimeout(() => parentPort.postMessage(stalls), 5), 100);`,
      };
      const stalls = await inChild(
        async ({ sleep }) => {
          const { once } = require('node:events');
          const cell = new Int32Array(new SharedArrayBuffer(4));
          const worker = new (require('node:worker_threads').Worker)('./worker.js', { workerData: cell });
          await once(worker, 'message');
          await sleep(250);
          Atomics.store(cell, 0, 1);
          Atomics.notify(cell, 0);
          return (await once(worker, 'message'))[0];
        },
        { files },
      );
      assert.deepEqual(stalls, expected);
    });
  }
});

describe('the wait', () => {
  let addon;
  before(() => {
    addon = buildForeignAddon();
  });

  it('of a loop that its host drives is the time that the host sleeps', async () => {
    const { stalls, blockedAt, waitTime, elapsed } = await inChild(
      ({ monitor, doze, input }) => {
        const stalls = [];
        let blockedAt;
        const loop = monitor({ stallThreshold: 100 }).on('stall', (stall) => stalls.push(stall));
        const far = setTimeout(() => {}, 10_000);
        setTimeout(() => {
          blockedAt = performance.now();
          doze(150);
        }, 250);
        require(input).drive(750);
        clearTimeout(far);
        loop.stop();
        return { ...loop.snapshot(), stalls, blockedAt };
      },
      { input: addon },
    );
    assert.deepEqual(stallsAt(stalls, blockedAt), stalls);
    assert.equal(stalls[0].phase, 'timers');
    assertBetween(waitTime, 400, elapsed - 150, 'the wait');
  });

  it("includes Node's for V8's background tasks, after the loop has ended", async () => {
    const { busy, phases } = await inChild(async ({ monitor, report, queuedTime }) => {
      const server = require('node:http').createServer((_, response) => response.end());
      await require('node:events').once(server.listen(0, '127.0.0.1'), 'listening');
      // Its parser is WebAssembly, which V8 goes on compiling.
      await (await fetch(`http://127.0.0.1:${server.address().port}`)).text();
      server.close().closeAllConnections();
      const queued = queuedTime();
      const loop = monitor();
      process.once('beforeExit', () => {
        const { busyTime, phases } = loop.snapshot();
        report({
          busy: busyTime - (queuedTime() - queued),
          phases: Object.entries(phases).map(([name, { sum }]) => [name, sum]),
        });
      });
    });
    assert.ok(busy < 25, `${phases}`);
  });

  for (const [phase, schedule] of Object.entries({
    check: 'setImmediate(start)',
    close: "new MessageChannel().port1.on('close', start).close()",
  })) {
    it(`follows the last iteration also if the monitor starts in its ${phase} phase`, async () => {
      const { iterations, waitTime } = await inChild(
        ({ monitor, report, input }) => {
          new Function('start', input)(() => {
            const loop = monitor();
            process.once('beforeExit', () => report({ ...loop.snapshot() }));
          });
        },
        { input: schedule },
      );
      assert.deepEqual([iterations, waitTime > 0], [0, true]);
    });
  }

  it('ends when one of those tasks resolves a promise', async () => {
    const longest = await inChild(({ monitor, doze, report }) => {
      const loop = monitor();
      const empty = new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]);
      setImmediate(() => WebAssembly.compile(empty).then(() => doze(80)));
      process.on('exit', () => report(loop.snapshot().delay.max));
    });
    assert.ok(longest >= 80, `${longest} ms`);
  });

  it('is no longer than the time that passed, whatever libuv counts', async () => {
    const { stalls, blockedAt } = await inChild(
      async ({ monitor, doze, sleep, input }) => {
        const stalls = [];
        monitor().on('stall', (stall) => stalls.push(stall));
        await sleep(5);
        require(input).addIdleTime(5000);
        await sleep(5);
        const blockedAt = performance.now();
        doze(80);
        await sleep(5);
        return { stalls, blockedAt };
      },
      { input: addon },
    );
    assert.equal(stallsAt(stalls, blockedAt).length, 1);
  });
});

// A sanitizer's own frames bury the inspector's under the wait.
(process.env.TSAN_OPTIONS ? describe.skip : onPosix(describe))('a pause in a debugger', () => {
  it('is suspended, and neither a hang nor the fault of its line', async () => {
    const files = {
      'debugger.js': `const session = new (require('node:inspector').Session)();
        const { parentPort } = require('node:worker_threads');
        session.connectToMainThread();
        session.on('Debugger.paused', () => setTimeout(() => session.post('Debugger.resume'), 500));
        session.post('Debugger.enable', () => parentPort.postMessage('attached'));
        setInterval(() => {}, 1000);`,
    };
    const { stall, hangs } = await inChild(
      async ({ dependency }) => {
        const fs = require('node:fs');
        const worker = new (require('node:worker_threads').Worker)('./debugger.js');
        await require('node:events').once(worker, 'message');
        const options = { stallThreshold: 50, hang: { after: 300, fd: fs.openSync('hangs', 'w') } };
        const stall = await dependency('./stall-kit.js').stallOf(
          require('node:vm').runInThisContext('() => { debugger; }', '/srv/app.js'),
          options,
        );
        await worker.terminate();
        return { stall, hangs: fs.readFileSync('hangs', 'utf8') };
      },
      { files },
    );
    assert.equal(stall.cause, isLinux ? 'suspended' : 'unknown');
    if (isLinux) assert.deepEqual([stall.culprit, hangs], [null, '']);
  });
});
