// `loopscope attach` on processes that are started here, each with an inspector port of its own.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { cli, folderWith, start, startCli, startNode } = require('../support/child.js');
const { isLinux } = require('../support/systems.js');

const YAMA = '/proc/sys/kernel/yama/ptrace_scope';
// Such a system lets the command read no memory but its children's.
const FORCE = fs.existsSync(YAMA) && Number(fs.readFileSync(YAMA, 'utf8')) > 0 ? ['--force'] : [];

// It answers each line with the state that attach must leave as it was.
const ANSWERS = `let asked = 0;
process.stdin.on('data', (line) => {
  if (/block/.test(line)) (function priceOrders() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400); })();
  const recording = require('fs').readdirSync('/proc/self/fd').some((fd) => {
    try { return /loopscope-.*thread/.test(require('fs').readlinkSync('/proc/self/fd/' + fd)); } catch {}
  });
  console.log(++asked, JSON.stringify({ inspector: require('inspector').url() !== undefined, recording }));
});
require('fs').writeSync(1, 'ready\\n');`;

const openFilesOf = (pid) =>
  fs.readdirSync(`/proc/${pid}/fd`).map((fd) => {
    try {
      return fs.readlinkSync(`/proc/${pid}/fd/${fd}`);
    } catch {
      return 'closed meanwhile';
    }
  });

/** A socket takes several turns of the loop to close, and a question may be answered in any of them. */
async function agentStopsIn(pid) {
  while (openFilesOf(pid).some((file) => /loopscope-.*thread/.test(file))) await sleep(20);
}

/** The rows of the TCP sockets that a process holds. */
function socketsOf(pid) {
  const held = openFilesOf(pid);
  const rows = fs.readFileSync('/proc/net/tcp', 'utf8').split('\n');
  return rows.filter((row) => held.includes(`socket:[${row.trim().split(/\s+/)[9]}]`)).join('\n');
}

describe('loopscope attach', () => {
  if (!isLinux) return;
  const started = [];
  after(() => {
    for (const { child } of started) child.kill('SIGKILL');
  });

  async function startTarget(source = '', flags = ['--inspect-port=0'], options = {}) {
    const cwd = folderWith({ 'app.js': `${ANSWERS}\n${source}`, ...options.files });
    const running = startNode([...flags, 'app.js'], { cwd, ...options });
    started.push(running);
    await running.printed(/ready/);
    let asked = 0;
    const ask = async (line = '') => {
      running.child.stdin.write(`${line}\n`);
      return JSON.parse((await running.printed(new RegExp(`^${++asked} (.*)\n`, 'm')))[1]);
    };
    return { ...running, cwd, ask, pid: String(running.child.pid) };
  }

  async function attachTo({ pid, cwd }, flags = [], options = {}) {
    const running = startCli(['attach', ...FORCE, ...flags, pid], { cwd, ...options });
    await running.printed(/attached to process/);
    return running;
  }

  const summaryIn = ({ cwd }) => JSON.parse(fs.readFileSync(path.join(cwd, 'out/summary.json')));

  // Attach gives a process a second to start, so the cases wait side by side.
  function together(cases) {
    const results = {};
    before(() => {
      for (const [name, run] of Object.entries(cases)) {
        results[name] = run();
        results[name].catch(() => {});
      }
    });
    for (const name of Object.keys(cases)) it(name, () => results[name]);
  }

  describe('on a Node process of its user', () => {
    together({
      async 'names a block, closes the inspector at once, leaves on Ctrl-C, and can come again'() {
        const target = await startTarget("process.on('SIGUSR2', () => {}).on('SIGINT', () => {});");
        for (const gate of [[], ['--fail-on-stall']]) {
          const attached = await attachTo(target, ['--out', 'out', ...gate]);
          assert.deepEqual(await target.ask('block'), { inspector: false, recording: true });
          attached.child.kill('SIGINT');
          const { code, stderr } = await attached.ended;
          assert.equal(code, gate.length, stderr);
          assert.match(stderr, /priceOrders \(app\.js:3\): \d+ ms\n.* in poll/);
          assert.deepEqual(await target.ask(), { inspector: false, recording: false });
        }
        const summary = summaryIn(target);
        assert.deepEqual(summary.exit, { code: null, signal: null });
        await cli(['report', 'out'], { cwd: target.cwd });
        assert.deepEqual(summaryIn(target), summary);
        target.child.stdin.end();
        assert.equal((await target.ended).code, 0);
      },

      async 'lists what was alive before it came, and measures an interval of then'() {
        const target = await startTarget(`let wanted = Infinity, beats = 0;
          process.stdin.once('data', () => { wanted = beats + 3; });
          setInterval(function heartbeat() { if (++beats === wanted) console.log('it beats'); }, 20);`);
        const attached = await attachTo(target, ['--out', 'out']);
        await target.ask();
        await target.printed(/it beats/);
        attached.child.kill('SIGINT');
        assert.match(
          (await attached.ended).stderr,
          /Alive at the end:\n {2}1 timer \(heartbeat, every 20.0 ms\)/,
        );
        assert.ok(summaryIn(target).threads[0].timers.find(({ name }) => name === 'heartbeat').runs > 0);
      },

      async 'names the code of a process that was stuck before it came, and is gone once that recovers'() {
        const target = await startTarget(`setTimeout(function stuck() {
          const cell = new Int32Array(new SharedArrayBuffer(4));
          while (!require('fs').existsSync('out/summary.json')) Atomics.wait(cell, 0, 0, 50);
        });`);
        const attached = await attachTo(target, ['--duration', '0.3', '--out', 'out']);
        assert.equal(socketsOf(target.pid), '');
        const { code } = await attached.ended;
        const { verdict, threads } = summaryIn(target);
        const [stall] = threads[0].stalls;
        assert.deepEqual(
          [code, verdict.status, stall.culprit.function, stall.phase],
          [0, 'hung', 'stuck', 'timers'],
        );
        await agentStopsIn(target.pid);
        assert.deepEqual(await target.ask(), { inspector: false, recording: false });
      },

      async 'stops by itself if the command is killed, and leaves no file'() {
        const [target, TMPDIR] = [await startTarget(), folderWith()];
        const attached = await attachTo(target, [], { env: { TMPDIR } });
        while (fs.readdirSync(TMPDIR, { recursive: true }).length > 1) await sleep(20);
        attached.child.kill('SIGKILL');
        await agentStopsIn(target.pid);
        assert.deepEqual(await target.ask(), { inspector: false, recording: false });
        assert.deepEqual(fs.readdirSync(TMPDIR), []);
      },

      async 'needs no --force for a title, and tells a second command of the first'() {
        const target = await startTarget("process.title = 'shop';");
        const first = await attachTo(target);
        const second = await cli(['attach', ...FORCE, target.pid]);
        assert.equal(second.code, 2);
        assert.match(second.stderr, /another "loopscope attach" is measuring it/);
        await target.ask('block');
        first.child.kill('SIGINT');
        assert.match((await first.ended).stderr, /priceOrders \(app\.js:3\)/);
        target.child.stdin.end();
        assert.equal((await target.ended).code, 0);
      },

      async 'reads along with one under register, workers included, and sends it no signal'() {
        const source = `process.on('SIGUSR1', () => console.log('signalled'));
          new (require('worker_threads').Worker)('./job.js').unref();`;
        const job = `setTimeout(function resize() {
          require('fs').writeSync(1, 'stuck\\n');
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000);
        });`;
        const target = await startTarget(source, ['-r', 'loopscope/register'], { files: { 'job.js': job } });
        await target.printed(/"type":"hang".*resize/);
        const attached = await attachTo(target, ['--out', 'out']);
        await target.ask('block');
        await target.printed(/"type":"stall".*priceOrders/);
        attached.child.kill('SIGINT');
        await attached.ended;
        const summary = summaryIn(target);
        const [main, worker] = summary.threads;
        assert.ok(main.stalls.some(({ culprit }) => culprit?.function === 'priceOrders'));
        const { culprit, unfinished, duration } = worker.stalls.at(-1);
        assert.deepEqual([culprit.function, unfinished, duration >= 2000], ['resize', true, true]);
        await cli(['report', 'out'], { cwd: target.cwd });
        assert.deepEqual(summaryIn(target), summary);
        target.child.stdin.end();
        assert.doesNotMatch((await target.ended).stdout, /signalled/);
      },

      async 'says why the agent cannot start, and leaves the process as it was'() {
        const target = await startTarget('', ['--inspect-port=0', '--no-addons']);
        const { code, stderr } = await cli(['attach', ...FORCE, target.pid]);
        assert.equal(code, 2);
        assert.match(stderr, /is not measured: .*Leave out --no-addons/);
        assert.deepEqual(await target.ask(), { inspector: false, recording: false });
        target.child.stdin.end();
        assert.equal((await target.ended).code, 0);
      },

      async 'leaves an open inspector open, and reports when the process ends'() {
        const target = await startTarget('', ['--inspect=0']);
        const [, port] = await target.printed(/ws:\/\/127\.0\.0\.1:(\d+)/);
        assert.match((await cli(['attach', target.pid])).stderr, /name it with --port/);
        const attached = await attachTo(target, ['--port', port]);
        assert.deepEqual(await target.ask(), { inspector: true, recording: true });
        target.child.stdin.end();
        assert.equal((await target.ended).code, 0);
        assert.match((await attached.ended).stderr, /has ended\n.*utilization/s);
      },
    });
  });

  async function assertRefused(target, reason, flags = FORCE) {
    const { code, stderr } = await cli(['attach', '--duration', '1', ...flags, target.pid]);
    assert.deepEqual([code, stderr.split('\n').length], [2, 2], stderr);
    assert.match(stderr, reason);
    target.child.stdin.end();
    const ended = await target.ended;
    assert.deepEqual([ended.code, ended.stdout, ended.stderr], [0, 'ready\n', '']);
  }

  describe('refuses, and sends no signal to,', () => {
    together({
      async 'a shell that is named node and handles the signal'() {
        const shell = path.join(folderWith(), 'node');
        fs.copyFileSync('/bin/sh', shell);
        const running = start(shell, ['-c', 'trap "echo signalled" USR1; echo ready; read line; true']);
        await running.printed(/ready/);
        await assertRefused({ ...running, pid: String(running.child.pid) }, /it is not Node/, ['--force']);
      },

      async 'a program that adds a SIGUSR1 listener while it starts'() {
        const source = `for (const name of ['SIGHUP', 'SIGINT', 'SIGTERM', 'SIGUSR2', 'SIGWINCH']) process.on(name, () => {});
          setTimeout(() => process.on('SIGUSR1', () => console.log('signalled')), 100);`;
        await assertRefused(await startTarget(source), /SIGUSR1 listener of its own/, []);
      },

      async 'a program that would die of the signal'() {
        const source = "process.on('SIGUSR1', () => {}).removeAllListeners('SIGUSR1');";
        await assertRefused(await startTarget(source), /does not handle SIGUSR1/, ['--force']);
      },

      async 'a program whose inspector would open beyond loopback'() {
        const options = { env: { NODE_OPTIONS: '--inspect_port "0.0.0.0:0"' } };
        await assertRefused(await startTarget('', [], options), /would open on 0\.0\.0\.0/, ['--force']);
      },

      ...(process.allowedNodeEnvironmentFlags.has('--disable-sigusr1') && {
        async 'a Node with --disable-sigusr1'() {
          const target = await startTarget('', ['--inspect-port=0', '--disable-sigusr1']);
          await assertRefused(target, /does not handle SIGUSR1/, ['--force']);
        },
      }),

      async 'a program whose title hides an inspector beyond loopback'() {
        const target = await startTarget("process.title = 'shop';", ['--inspect-port=0.0.0.0:0']);
        await assertRefused(
          target,
          FORCE.length > 0 ? /"shop", has replaced/ : /would open on 0\.0\.0\.0/,
          [],
        );
      },

      async "a program whose port is another's, which it leaves alone"() {
        let connections = 0;
        const server = net.createServer((socket) => socket.destroy(void connections++)).unref();
        await once(server.listen(0, '127.0.0.1'), 'listening');
        const target = await startTarget('', [`--inspect-port=${server.address().port}`]);
        await assertRefused(target, /is taken by another process/);
        server.close();
        assert.equal(connections, 0);
      },
    });
  });

  it('takes no process id that stands for a group, or for nothing', async () => {
    const gone = startNode(['-e', '']);
    await gone.ended;
    for (const [args, message] of [
      [['0'], /must be a whole number above 0/],
      [['--', '-1'], /must be a whole number above 0/],
      [[], /expected one process id/],
      [[String(gone.child.pid)], /no such process/],
    ]) {
      const { code, stderr } = await cli(['attach', ...args]);
      assert.equal(code, 2);
      assert.match(stderr, message);
    }
  });
});
