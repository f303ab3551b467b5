// Under a container's limits, and as its first process. `npm run test:x64` runs this file too, on a slow CPU.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { cli, copyOfPackage, folderWith, startNode } = require('../support/child.js');
const { asPid1, inCgroup } = require('../support/containers.js');
const { eventually, parseMetrics, request } = require('../support/metrics.js');
const { childrenOf, collectorsOf, residentMegabytes, statusOf } = require('../support/processes.js');

const MB = 1 << 20;
const REGISTER = ['--require', 'loopscope/register'];

const readJson = (...parts) => JSON.parse(fs.readFileSync(path.join(...parts), 'utf8'));

async function scrape(app) {
  const [, port] = await app.printed(/"port":(\d+)/);
  return parseMetrics((await request(`http://127.0.0.1:${port}/metrics`)).body);
}

describe('under a CPU limit', () => {
  /** It computes for `cpu` ms under `limit`, and saves what the kernel has counted meanwhile. */
  function app({ cpu, stat, limit, lifted }) {
    const fs = require('node:fs');
    const used = () => Number.parseInt(fs.readFileSync('/proc/self/schedstat', 'utf8'), 10) / 1e6;
    function throttled() {
      const [, unit, time] = /throttled_(usec|time) (\d+)/.exec(fs.readFileSync(stat, 'utf8'));
      return time / (unit === 'usec' ? 1e3 : 1e6);
    }
    function compute() {
      for (const end = used() + cpu; used() < end; ) for (let step = 0; step < 1e5; step++);
    }
    // A slow start alone must not make the loop count as saturated.
    const idle = 100 + performance.now();
    setTimeout(() => {
      const before = { at: performance.now(), used: used(), throttled: throttled() };
      fs.writeFileSync(...limit);
      compute();
      fs.writeFileSync(...lifted);
      const truth = { at: before.at, used: used() - before.used, throttled: throttled() - before.throttled };
      fs.writeFileSync('truth.json', JSON.stringify(truth));
    }, idle);
  }

  const runUnder = (share, cpu, threshold) =>
    inCgroup('cpu', async ({ enter, stat, cpuLimit }) => {
      const input = { cpu, stat, limit: cpuLimit(share), lifted: cpuLimit(8) };
      fs.writeFileSync(...input.lifted);
      const cwd = folderWith({ 'app.js': `(${app})(${JSON.stringify(input)});` });
      const options = ['--threshold', String(threshold), '--out', 'out'];
      const { code, stderr } = await cli(['run', ...options, '--', ...enter, process.execPath, 'app.js'], {
        cwd,
      });
      assert.equal(code, 0, stderr);
      const [truth, summary] = [readJson(cwd, 'truth.json'), readJson(cwd, 'out/summary.json')];
      const stall = summary.threads[0].stalls.findLast(({ start }) => start <= truth.at);
      return { truth, stall, verdict: summary.verdict };
    });

  it('a stall is put down to the limit, and not to the short code that was held back', async () => {
    const { truth, stall, verdict } = await runUnder(0.05, 150, 2000);
    assert.deepEqual([stall.diagnosis, stall.culprit], ['descheduled', null]);
    assertBetween(
      stall.causes.cpu + stall.causes.gc,
      truth.used * 0.8,
      stall.duration / 2,
      'time on the CPU',
    );
    // The kernel adds up the time for which it held back each CPU.
    const least = Math.min(truth.throttled, stall.causes.descheduled) * 0.8;
    assertBetween(stall.throttled, least, stall.causes.descheduled, 'the time throttled');
    assert.match(verdict.headline, /^The container's CPU limit blocked the event loop/);
  });

  it('code that would have blocked anyway is named, and so is the limit', async () => {
    const { stall } = await runUnder(0.2, 600, 200);
    assert.equal(stall.diagnosis, 'cpu');
    assert.ok(stall.stack.some((frame) => frame.function === 'compute'));
    assert.ok(stall.throttled > 0);
  });
});

describe('under a memory limit', () => {
  const LIMIT = 256 * MB;

  /** Each line of its input makes it take the next step. */
  function app({ members, limit }) {
    const fs = require('node:fs');
    const kept = [];
    const grow = () => kept.push(Buffer.alloc(2 << 20, 1));
    // Not from memory.stat, which the kernel can leave two seconds behind.
    function inContainer() {
      const held = (pid) =>
        /^RssAnon:\s*(\d+)/m.exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))[1] * 1024;
      return fs
        .readFileSync(members, 'utf8')
        .match(/\d+/g)
        .reduce((sum, pid) => sum + held(pid), 0);
    }
    function fill() {
      while (inContainer() < limit * 0.85) grow();
      const heapLimit = require('node:v8').getHeapStatistics().heap_size_limit;
      setInterval(() => {}, 50);
      console.log(JSON.stringify({ ...process.memoryUsage(), heapLimit }));
    }
    function hoard() {
      const cell = new Int32Array(new SharedArrayBuffer(4));
      while (!fs.existsSync('go')) Atomics.wait(cell, 0, 0, 200);
      while (kept.length * kept[0].length < 2 * limit) grow();
    }
    const steps = [fill, hoard];
    process.stdin.on('data', () => steps.shift()());
  }

  it('the figures are right, and the history and the next process explain a kill by the kernel', () =>
    inCgroup('memory', async (group) => {
      group.limitMemory(LIMIT);
      const cwd = folderWith({
        'app.js': `(${app})(${JSON.stringify({ members: group.members, limit: LIMIT })});`,
      });
      const env = { LOOPSCOPE_PORT: '0', LOOPSCOPE_DIR: 'history', LOOPSCOPE_HANG_AFTER: '3000' };
      const startApp = () => startNode([...REGISTER, 'app.js'], { cwd, env, through: group.enter });
      const first = startApp();
      await scrape(first);
      first.child.stdin.write('\n');
      const own = JSON.parse((await first.printed(/^\{"rss.*\n/))[0]);
      await eventually(async () => {
        const { sum } = await scrape(first);
        const isNear = (name, bytes) => Math.abs(sum(name) - bytes) < 16 * MB;
        return (
          isNear('process_resident_memory_bytes', residentMegabytes(first.child.pid) * MB) &&
          isNear('nodejs_external_memory_bytes', own.external) &&
          sum('nodejs_heap_size_limit_bytes') === own.heapLimit
        );
      });
      first.child.stdin.write('\n');
      await first.printed(/"type":"hang".*hoard/);
      fs.writeFileSync(path.join(cwd, 'go'), '');
      assert.equal((await first.ended).signal, 'SIGKILL');
      assert.ok(group.oomKills() > 0);
      await group.untilEmpty();

      const { stdout, stderr } = await cli(['report', '--out', 'out', 'history'], { cwd });
      const { verdict, history } = readJson(cwd, 'out/summary.json');
      assert.equal(verdict.headline, "The program was killed near the container's memory limit");
      assert.match(verdict.detail, /held in hoard/);
      assert.match(stdout + stderr, /\) was killed with \d+ MB of the container's 256 MB in use/);
      const { containerMemory } = history.events.at(-1);
      assert.equal(containerMemory.limit, LIMIT);
      assertNear(containerMemory.used, LIMIT * 0.9, LIMIT * 0.1, 'the memory in use');

      const second = startApp();
      const words = JSON.parse((await second.printed(/^.*"type":"last-words".*\n/m))[0]);
      assert.deepEqual(
        [words.level, words.caller.function, words.containerMemory],
        ['error', 'hoard', containerMemory],
      );
      second.child.stdin.end();
      await second.ended;
    }));
});

describe('as an unprivileged PID 1 on a read-only root', () => {
  /** It answers each line of its input. */
  function app() {
    const fs = require('node:fs');
    const steps = {
      block: function exportOrders() {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000);
      },
      listen: () => process.on('SIGTERM', () => process.exit(7)),
      write() {
        try {
          fs.writeFileSync('/tmp/written', '');
        } catch (error) {
          return `${process.pid} ${process.getuid()} ${error.code}`;
        }
      },
    };
    require('node:readline')
      .createInterface(process.stdin)
      .on('line', (line) => console.log(line, steps[line]?.()));
  }

  let cwd;
  before(() => {
    cwd = copyOfPackage();
    fs.writeFileSync(path.join(cwd, 'app.js'), `(${app})();`);
    fs.chmodSync(path.dirname(cwd), 0o755);
  });

  async function startContainer(flags) {
    const running = startNode([...flags, 'app.js'], {
      cwd,
      env: { LOOPSCOPE_PORT: '0' },
      through: asPid1(1000),
    });
    const ask = async (step) => {
      running.child.stdin.write(`${step}\n`);
      return (await running.printed(new RegExp(`^${step} (.*)\n`, 'm')))[1];
    };
    assert.equal(await ask('write'), '1 1000 EROFS');
    return { ...running, ask, pid: childrenOf(running.child.pid)[0] };
  }

  it('stalls are logged and served, and a collector that dies is replaced and leaves no zombie', async () => {
    const container = await startContainer(REGISTER);
    await scrape(container);
    const [collector] = collectorsOf(container.pid);
    process.kill(collector, 'SIGKILL');
    await container.ask('block');
    await container.printed(/"type":"stall".*exportOrders/);
    const { sum } = await eventually(() => scrape(container).catch(() => undefined));
    assert.ok(sum('loopscope_stalls_total') >= 1);
    const children = childrenOf(container.pid);
    assert.deepEqual([children.length, children.includes(collector)], [1, false]);

    container.child.stdin.end();
    assert.equal((await container.ended).code, 0);
  });

  it('SIGTERM does what it does without loopscope: nothing, until the program listens for it', async () => {
    for (const flags of [[], REGISTER]) {
      const container = await startContainer(flags);
      if (flags === REGISTER) await scrape(container);
      process.kill(container.pid, 'SIGTERM');
      await eventually(() => Number.parseInt(statusOf(container.pid, 'ShdPnd'), 16) === 0);
      await container.ask('lives');
      if (flags === REGISTER) assert.equal((await scrape(container)).sum('loopscope_pid'), 1);
      await container.ask('listen');
      process.kill(container.pid, 'SIGTERM');
      assert.equal((await container.ended).code, 7);
    }
  });
});
