const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { divideByCause } = require('../../build-lib/analysis/causes.js');
const { assertBetween } = require('../support/bounds.js');
const { inChild, start, startProgram } = require('../support/child.js');
const { firstCpu } = require('../support/processes.js');
const { stallsAt } = require('../support/stall-kit.js');
const { PROC, SLEEPING, isLinux, withProc } = require('../support/systems.js');

const GAP = 700;

/** `used` includes the collector's share, and is counted in the kernel's ticks. */
function assertCpu({ causes }, used) {
  assertBetween(causes.cpu, used - causes.gc - 25, used + 25, 'time on the CPU');
}

withProc(describe)('the cause of a stall', () => {
  it('is cpu for a spin, and sync-wait for Atomics.wait', async () => {
    const { spun, used, waited } = await inChild(async ({ dependency, doze }) => {
      const { stallOf, burn } = dependency('./stall-kit.js');
      let used;
      const spun = await stallOf(() => {
        used = burn(120);
      });
      return { spun, used, waited: await stallOf(() => doze(300)) };
    });
    assertCpu(spun, used);
    assert.ok(spun.causes.cpu > spun.causes['sync-wait'] + spun.causes.suspended);
    assert.equal(waited.cause, SLEEPING);
  });

  it('shows the share of a large garbage collection', async () => {
    const { stall, took } = await inChild(
      async ({ dependency, doze }) => {
        globalThis.kept = Array.from({ length: 500_000 }, () => ({ list: [] }));
        let took;
        const stall = await dependency('./stall-kit.js').stallOf(() => {
          const began = performance.now();
          gc();
          took = performance.now() - began;
          doze(100);
        });
        return { stall, took };
      },
      { flags: ['--expose-gc'] },
    );
    const { gc, cpu, descheduled } = stall.causes;
    assert.ok(gc > cpu, JSON.stringify(stall.causes));
    assertBetween(gc, took * 0.8 - descheduled, stall.duration - 99, 'time collecting');
  });

  it('is descheduled while other processes hog the CPU that the loop is pinned to', async () => {
    const cpu = firstCpu();
    const hog = ['-c', cpu, 'sh', '-c', 'read go; while :; do :; done'];
    const hogs = [1, 2, 3].map(() => start('taskset', hog, { timeout: 10_000 }));
    const running = startProgram(
      async ({ dependency, spin, input }) => {
        const { stallOf, burn } = dependency('./stall-kit.js');
        require('node:child_process').execFileSync('taskset', ['-pc', input, `${process.pid}`]);
        console.log('pinned');
        let used;
        const stall = await stallOf(() => {
          used = burn(100);
        });
        const brief = await stallOf(() => spin(250), { stallThreshold: 240 });
        return { stall, used, brief };
      },
      { input: cpu },
    );
    try {
      await running.printed(/pinned/);
      for (const { child } of hogs) child.stdin.end('\n');
      const { stall, used, brief } = await running.result();
      assert.equal(stall.cause, isLinux ? 'descheduled' : 'unknown');
      assertCpu(stall, used);
      assert.notEqual(stall.culprit, null);
      if (isLinux) assert.equal(brief.culprit, null, 'code that would have made no stall is not blamed');
    } finally {
      for (const { child } of hogs) child.kill('SIGKILL');
    }
  });
});

describe("time that is on none of the kernel's clocks", () => {
  const lostTo = (seen) => {
    const times = {
      cpu: 4,
      gc: 0,
      gcCpu: 0,
      runQueue: 0,
      throttled: 0,
      suspended: 0,
      runnable: 0,
      asleep: 0,
    };
    const { causes } = divideByCause({
      start: 0,
      duration: 64,
      watchedFrom: 0,
      times: { ...times, ...seen },
    });
    return Object.keys(causes).find((cause) => causes[cause] === 60);
  };

  it("is a hypervisor's if the thread never slept, and else a synchronous wait", () => {
    assert.deepEqual([{ sleeps: 0 }, { sleeps: 1 }, { sleeps: 0, asleep: 20 }, {}].map(lostTo), [
      'descheduled',
      ...Array(3).fill('sync-wait'),
    ]);
  });
});

withProc(describe)('a process that is stopped and continued', () => {
  async function suspend(state) {
    const running = startProgram(
      async ({ monitor, inPoll, input }) => {
        const fs = require('node:fs');
        const stalls = [];
        const hang = { after: input.gap - 50, fd: fs.openSync('hangs', 'w') };
        const loop = monitor({ hang }).on('stall', (stall) => stalls.push(stall));
        const told = require('node:events').once(process.stdin, 'data');
        await inPoll(() => {});
        const began = performance.now();
        if (input.state === 'working') {
          process.kill(process.pid, 'SIGSTOP');
          for (const end = Date.now() + 5; Date.now() < end; );
        } else {
          fs.writeSync(1, 'ready\n');
        }
        if (input.state === 'collecting') while (!fs.existsSync('continued')) gc();
        await told;
        process.stdin.destroy();
        loop.stop();
        const { waitTime: wait, gc: pauses } = loop.snapshot();
        const collected = Object.values(pauses).reduce((total, { sum }) => total + sum, 0);
        const lasted = performance.now() - began;
        return { stalls, began, hangs: fs.readFileSync('hangs', 'utf8'), wait, collected, lasted };
      },
      { input: { state, gap: GAP }, flags: ['--expose-gc'] },
    );
    const { child } = running;
    const until = async (file, pattern) => {
      while (!pattern.test(fs.readFileSync(`${PROC}/${child.pid}/${file}`, 'utf8'))) await sleep(5);
    };
    if (state !== 'working') {
      await running.printed(/ready/);
      if (state === 'idle') await until('status', /State:\s+S/);
      await sleep(50);
      child.kill('SIGSTOP');
    }
    await until('status', /State:\s+T/);
    await sleep(GAP);
    fs.writeFileSync(path.join(running.cwd, 'continued'), '');
    child.kill('SIGCONT');
    child.stdin.end('go');
    return running.result();
  }

  it('while idle has waited, and has a stall that is suspended and blames no code', async () => {
    const { stalls, hangs, wait } = await suspend('idle');
    assert.ok(wait >= GAP - 2, `it waited for ${wait} ms`);
    const long = stalls.filter(({ duration }) => duration >= GAP * 0.8);
    assert.deepEqual(
      [long.map(({ cause, culprit }) => [cause, culprit]), hangs],
      [[['suspended', null]], ''],
    );
  });

  it('while working has a stall that is suspended, with no culprit and no hang', async () => {
    const { stalls, began, hangs } = await suspend('working');
    const [{ cause, causes, culprit }] = stallsAt(stalls, began);
    assert.deepEqual({ cause, culprit, hangs }, { cause: 'suspended', culprit: null, hangs: '' });
    assert.ok(causes.suspended > GAP * 0.8);
  });

  it('in a garbage collection does not count the time as a pause of the collector', async () => {
    const { collected, lasted } = await suspend('collecting');
    assertBetween(collected, 1, lasted - GAP * 0.8, 'time collecting');
  });
});
