const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { folderWith, inChild, start, startProgram } = require('../support/child.js');
const { firstCpu } = require('../support/processes.js');
const { isLinux, onLinux, onPosix } = require('../support/systems.js');

const AFTER = 200;

/** The first notice of a program that never ends. */
async function noticeOf(program, options) {
  const running = startProgram(program, { input: { hang: { after: AFTER } }, ...options });
  try {
    const [line] = await running.printed(/^\{.*\}\n/m);
    return { ...JSON.parse(line), child: running.child.pid };
  } finally {
    running.child.kill('SIGKILL');
    await running.ended;
  }
}

const names = ({ stack }) => stack.map((frame) => frame.function);

onPosix(describe)('a hang notice', () => {
  it('names an endless loop while it lasts', async () => {
    const before = Date.now();
    const notice = await noticeOf(({ monitor, input }) => {
      monitor(input);
      setImmediate(function forEver() {
        while (true);
      });
    });
    const { level, name, type, pid, threadId, phase, starvation } = notice;
    assert.deepEqual(
      { level, name, type, pid, threadId, phase, starvation },
      {
        level: 'error',
        name: 'loopscope',
        type: 'hang',
        pid: notice.child,
        threadId: 0,
        phase: 'check',
        starvation: false,
      },
    );
    assert.ok(notice.duration >= AFTER && notice.time >= before + AFTER && notice.time <= Date.now());
    assert.match(notice.msg, /^event loop stuck for \d+ ms in check$/);
    assert.equal(names(notice)[0], 'forEver');
    assert.equal(path.basename(notice.stack[0].file), 'program.js');
  });

  it('has the stack of a native call while it lasts, and says what the thread waits in', async () => {
    const notice = await noticeOf(({ monitor, inPoll, input }) => {
      const { execSync } = require('node:child_process');
      execSync('true');
      monitor(input);
      // The shell reads the test's pipe, and so ends when that closes.
      inPoll(function ask() {
        execSync('read line', { stdio: [0, 'ignore', 'ignore'] });
      });
    });
    assert.deepEqual(
      [notice.phase, notice.waitsIn, notice.starvation],
      ['poll', isLinux ? 'epoll_wait' : null, false],
    );
    // No interrupt is answered in the call.
    assert.deepEqual(notice.stack && names(notice).slice(2, 4), isLinux ? ['execSync', 'ask'] : null);
  });

  onLinux(it)('has the stack of an endless series of long built-in calls', async () => {
    const notice = await noticeOf(({ monitor, dependency, input }) => {
      const text = dependency('./stall-kit.js').largeJson();
      const parse = () => JSON.parse(text);
      setImmediate(() => {
        monitor(input);
        while (true) parse();
      });
    });
    assert.deepEqual([names(notice)[0], notice.waitsIn], ['parse', null]);
  });

  onLinux(it)('names the work, and not a brief wait that it is written in', async () => {
    const program = ({ monitor, doze, spin, input }) => {
      monitor(input);
      setImmediate(() => {
        spin(input.hang.after - 60);
        doze(120);
        spin(Infinity);
      });
    };
    const notice = await noticeOf(program, { input: { hang: { after: 10 * AFTER } } });
    assert.deepEqual([names(notice).includes('spin'), notice.waitsIn], [true, null]);
  });

  onLinux(it)('counts the time that work waited for a CPU as that of the work', async () => {
    const cpu = firstCpu();
    const hog = ['-c', cpu, 'sh', '-c', 'while :; do :; done'];
    const hogs = [1, 2, 3, 4, 5].map(() => start('taskset', hog, { timeout: 20_000 }));
    const program = ({ monitor, doze, spin, input: { cpu, hang } }) => {
      require('node:child_process').execFileSync('taskset', ['-pc', cpu, `${process.pid}`]);
      monitor({ hang });
      setImmediate(() => {
        spin(hang.after - 400);
        doze(Infinity);
      });
    };
    try {
      const notice = await noticeOf(program, { input: { cpu, hang: { after: 20 * AFTER } } });
      assert.deepEqual([names(notice).includes('spin'), notice.waitsIn], [true, null]);
    } finally {
      for (const { child } of hogs) child.kill('SIGKILL');
    }
  });

  it('names the function that took the time, and not the last one seen', async () => {
    const program = ({ monitor, spin, input }) => {
      const long = () => spin(input.hang.after - 100);
      const last = () => spin(Infinity);
      monitor(input);
      setImmediate(() => long() + last());
    };
    const notice = await noticeOf(program, { input: { hang: { after: 10 * AFTER } } });
    assert.ok(names(notice).includes('long'), JSON.stringify(notice));
  });

  it('goes to no file that has taken the number of its descriptor', async () => {
    const { stalls, data } = await inChild(async ({ monitor, doze, sleep }) => {
      const fs = require('node:fs');
      const fd = fs.openSync('log', 'w');
      const loop = monitor({ hang: { after: 20, fd } });
      // The watchdog opens a file as it starts, and would race this program for the number.
      while (fs.statSync('log').size === 0) doze(5);
      await sleep(1);
      fs.closeSync(fd);
      while (fs.openSync('data', 'a') !== fd);
      doze(150);
      await sleep(50);
      return { stalls: loop.snapshot().stalls, data: fs.readFileSync('data', 'utf8') };
    });
    assert.ok(stalls > 0);
    assert.equal(data, '');
  });

  const chains = {
    'process.nextTick': ({ monitor, input }) => {
      monitor(input);
      const again = () => process.nextTick(again);
      setTimeout(again);
    },
    promises: ({ monitor, input }) => {
      monitor(input);
      setTimeout(async () => {
        while (true) await null;
      });
    },
  };
  for (const [kind, program] of Object.entries(chains)) {
    it(`calls an endless chain of ${kind} microtask starvation`, async () => {
      const notice = await noticeOf(program, { input: { hang: { after: 5 * AFTER } } });
      assert.equal(notice.starvation, true);
      assert.match(notice.msg, /in timers: microtask starvation$/);
    });
  }

  it('does not call one endless microtask starvation', async () => {
    const notice = await noticeOf(({ monitor, input }) => {
      monitor(input);
      Promise.resolve().then(function forEver() {
        while (true);
      });
    });
    assert.deepEqual([notice.starvation, names(notice)[0]], [false, 'forEver']);
  });

  it('stays one line of JSON under a deep stack with odd names', async () => {
    const notice = await noticeOf(({ monitor, input }) => {
      monitor(input);
      const name = 'é"\\\n'.repeat(20);
      const odd = {
        [name](depth) {
          while (depth === 0);
          return odd[name](depth - 1) + 1;
        },
      };
      odd[name](500);
    });
    assert.equal(notice.phase, 'main');
    assert.equal(names(notice)[0], 'é"\\\n'.repeat(20));
  });

  it('comes from a worker with its thread id', async () => {
    const files = { 'worker.js': "require('loopscope').monitor({ hang: { after: 200 } }); while (true);" };
    const notice = await noticeOf(() => void new (require('node:worker_threads').Worker)('./worker.js'), {
      files,
    });
    assert.equal(notice.threadId, 1);
  });

  it('is written once for each hang, and never for an idle loop', async () => {
    const { notices, blocks } = await inChild(async ({ monitor, sleep, doze }) => {
      const fs = require('node:fs');
      const written = () => fs.readFileSync('log', 'utf8').split('\n').slice(0, -1).map(JSON.parse);
      monitor({ hang: { after: 150, fd: fs.openSync('log', 'w') } });
      const blocks = [];
      for (const count of [1, 2]) {
        await sleep(200);
        blocks.push(performance.now());
        while (written().length < count) doze(10);
        doze(200);
      }
      return { notices: written(), blocks };
    });
    assert.equal(notices.length, 2);
    for (const [index, { start, duration }] of notices.entries()) {
      assert.ok(start <= blocks[index] && blocks[index] <= start + duration);
    }
  });
});

onPosix(describe)('a hang notice that nobody reads', () => {
  const hangThrice = async ({ monitor, doze, inPoll }) => {
    const loop = monitor({ hang: { after: 20, fd: 3 } });
    for (let hang = 0; hang < 3; hang++) await inPoll(() => doze(60));
    loop.stop();
    return loop.snapshot().stalls;
  };

  function openPipe() {
    const fifo = path.join(folderWith(), 'fifo');
    execFileSync('mkfifo', [fifo]);
    const { O_RDONLY, O_WRONLY, O_NONBLOCK } = fs.constants;
    const reader = fs.openSync(fifo, O_RDONLY | O_NONBLOCK);
    const filler = fs.openSync(fifo, O_WRONLY | O_NONBLOCK);
    assert.throws(() => {
      while (true) fs.writeSync(filler, Buffer.alloc(4096));
    }, /EAGAIN/);
    return { reader, blocking: fs.openSync(fifo, O_WRONLY), nonBlocking: filler };
  }

  for (const [state, end] of [
    ['full', 'blocking'],
    ['full', 'nonBlocking'],
    ['closed', 'blocking'],
  ]) {
    it(`neither blocks nor kills the process when a ${end} pipe is ${state}`, async () => {
      const { reader, ...writers } = openPipe();
      if (state === 'closed') fs.closeSync(reader);
      assert.ok((await inChild(hangThrice, { stdio: ['ignore', 'pipe', 'pipe', writers[end]] })) >= 3);
      for (const fd of [...Object.values(writers), ...(state === 'full' ? [reader] : [])]) fs.closeSync(fd);
    });
  }
});

for (const stacks of ['sampler', 'interrupts'])
  describe(`while stacks are being taken by ${stacks}`, () => {
    const env = { LOOPSCOPE_STACKS: stacks };

    it('a monitor can stop, and the next one starts afresh', async () => {
      const stalls = await inChild(
        ({ monitor }) => {
          const { pbkdf2Sync } = require('node:crypto');
          let stalls = 0;
          for (let round = 0; round < 100; round++) {
            const loop = monitor({ stallThreshold: 0.5 }).on('stall', () => stalls++);
            for (const end = performance.now() + 1 + (round % 3); performance.now() < end; ) {
              pbkdf2Sync('a', 'b', 1000, 32, 'sha256');
            }
            loop.stop();
          }
          return stalls;
        },
        { env },
      );
      assert.equal(stalls, 100);
    });

    it('process.exit() ends the process with its own code', async () => {
      const { code, signal, stderr } = await startProgram(
        ({ monitor }) => {
          monitor({ stallThreshold: 1, hang: { after: 5, fd: 1 } }).on('stall', () => {});
          process.on('exit', () => require('node:crypto').pbkdf2Sync('a', 'b', 50_000, 32, 'sha256'));
          require('node:crypto').pbkdf2Sync('a', 'b', 50_000, 32, 'sha256');
          process.exit(7);
        },
        { env },
      ).ended;
      assert.deepEqual({ code, signal, stderr }, { code: 7, signal: null, stderr: '' });
    });

    const files = {
      'worker.js': `
      const { parentPort, workerData } = require('node:worker_threads');
      const { pbkdf2Sync } = require('node:crypto');
      const hang = { after: 4, fd: workerData.fd };
      require('loopscope').monitor({ stallThreshold: 1, hang }).on('stall', () => {});
      const blockers = [
        () => { while (true); },
        () => { while (true) pbkdf2Sync('a', 'b', 20_000, 32, 'sha256'); },
        () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0),
        async () => { while (true) await null; },
      ];
      setImmediate(() => {
        parentPort.postMessage('blocking');
        blockers[workerData.index % blockers.length]();
      });`,
    };
    const blockWorkers = async ({ sleep, input }) => {
      const { Worker } = require('node:worker_threads');
      const fd = require('node:fs').openSync('log', 'w');
      const codes = [];
      for (let index = 0; index < input.workers; index++) {
        const worker = new Worker('./worker.js', { workerData: { index, fd } });
        await require('node:events').once(worker, 'message');
        await sleep(5 + index);
        if (!input.exit) codes.push(await worker.terminate());
      }
      return input.exit ? process.exit(7) : codes;
    };

    it('blocked workers can be terminated', async () => {
      assert.deepEqual(
        await inChild(blockWorkers, { files, env, input: { workers: 12 } }),
        Array(12).fill(1),
      );
    });

    it('the process can exit over blocked workers', async () => {
      const running = startProgram(blockWorkers, { files, env, input: { workers: 4, exit: true } });
      const { code, signal, stderr } = await running.ended;
      assert.deepEqual({ code, signal, stderr }, { code: 7, signal: null, stderr: '' });
    });
  });
