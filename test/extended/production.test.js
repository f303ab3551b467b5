// loopscope/register with the real PM2, Piscina, tinypool and Go's pprof, and with large inputs.
const assert = require('node:assert/strict');
const { buildForeignAddon } = require('../support/foreign/index.js');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { folderWith, root, start, startNode } = require('../support/child.js');
const {
  eventually,
  logLines,
  occupyPort,
  parseMetrics,
  request,
  startRegistered,
} = require('../support/metrics.js');

const busy = (ms) => `for (const end = Date.now() + ${ms}; Date.now() < end; );`;
/** A block that is the code's own fault however busy the machine is. */
const block = (ms) => `Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${ms});`;
const tool = (name) => JSON.stringify(path.join(__dirname, 'node_modules', name));
const THRESHOLD = { LOOPSCOPE_STALL_THRESHOLD: '150' };
const SLOW_DEPENDENCY = { 'node_modules/slow/index.js': block(400) };

describe('loopscope/register in production', () => {
  for (const [name, create] of Object.entries({
    Piscina: `new (require(${tool('piscina')}).Piscina)(options)`,
    tinypool: `new (require(${tool('tinypool/dist/index.js')}).Tinypool)(options)`,
  })) {
    it(`is silent about an idle ${name} pool, and names a slow task`, async () => {
      const app = startRegistered(
        {
          'app.js': `const options = { filename: __dirname + '/task.js', minThreads: 2, maxThreads: 2 };
            const pool = ${create};
            Promise.all([pool.run(false), pool.run(false)]).then(() => console.log('ready'));
            process.stdin.on('data', () => pool.run(true)).on('end', () => process.exit());`,
          'task.js': `module.exports = function slowTask(slow) { if (slow) ${block(700)} };`,
        },
        {
          env: {
            LOOPSCOPE_STALL_THRESHOLD: '300',
            LOOPSCOPE_PORT: '0',
            LOOPSCOPE_HANG_AFTER: '500',
            NODE_NO_WARNINGS: '1',
          },
        },
      );
      await app.printed(/ready/);
      await sleep(1200);
      const { select } = await app.scrapeUntil(({ threads }) => threads().length === 3);
      assert.deepEqual(
        select('loopscope_unresponsive_seconds').map(({ value }) => value),
        [0, 0, 0],
      );
      app.child.stdin.write('\n');
      await app.printed(/"type":"stall"/);
      app.child.stdin.end();
      const lines = logLines((await app.ended).stderr).slice(1);
      assert.deepEqual(
        lines.map(({ type, caller, threadId }) => [type, caller?.function, threadId > 0]),
        [
          ['hang', 'slowTask', true],
          ['stall', 'slowTask', true],
        ],
      );
    });
  }

  it('logs a long wait for the thread pool, with what fills it', async () => {
    const app = startRegistered(
      {
        'app.js': `for (let count = 0; count < 400; count++) require('crypto').pbkdf2('a', 'b', 200000, 64, 'sha512', () => {});`,
      },
      { env: { UV_THREADPOOL_SIZE: '1' } },
    );
    const [line] = await app.printed(/^.*"thread-pool".*\n/m).finally(() => app.child.kill('SIGKILL'));
    const { msg, wait, size, work, advice } = JSON.parse(line);
    assert.match(msg, /^Work waited .* for the thread pool, behind crypto$/);
    assert.deepEqual([wait >= 1000, size, work.crypto > 0.9], [true, 1, true]);
    assert.match(advice, /UV_THREADPOOL_SIZE/);
  });

  it("does not take an addon's work in the pool for a lookup, whatever its request's memory held before", async () => {
    const app = startRegistered(
      { 'app.js': `require(${JSON.stringify(buildForeignAddon())}).holdPool(30000);` },
      { env: { UV_THREADPOOL_SIZE: '1' } },
    );
    const [line] = await app.printed(/^.*"thread-pool".*\n/m).finally(() => app.child.kill('SIGKILL'));
    assert.deepEqual(JSON.parse(line).work, { other: 1 });
  });

  it('logs a suspension as such, and blames no code', async () => {
    const app = startRegistered(
      { 'app.js': `setTimeout(console.log, 200, 'idle'); process.stdin.resume();` },
      { env: { ...THRESHOLD, LOOPSCOPE_HANG_AFTER: '500' } },
    );
    await app.printed(/idle/);
    await sleep(100);
    app.child.kill('SIGSTOP');
    await sleep(1200);
    app.child.kill('SIGCONT');
    await sleep(100);
    app.child.stdin.end();
    const lines = logLines((await app.ended).stderr);
    assert.deepEqual(
      lines.map(({ cause, caller, culprit }) => [cause, caller, culprit]),
      [['suspended', null, null]],
    );
    assert.match(lines[0].msg, /^The process was suspended for 1\.\d+ s/);
  });

  it('maps a hang and a stall through a 30 MB source map, at no cost to the loop or its heap', async () => {
    const app = startRegistered(
      {
        'app.js': `const work = () => { ${block(400)} ended = unqueuedTime(); };
let ended;
const { queuedTime } = require(${JSON.stringify(require.resolve('../support/kit.js'))});
const unqueuedTime = () => performance.now() - queuedTime();
const sleep = require('timers/promises').setTimeout, turn = require('timers/promises').setImmediate;
const heap = () => (gc(), process.memoryUsage().heapUsed);
(async () => {
  await sleep(100);
  const before = heap(), costs = [];
  for (let count = 0; count < 5; count++) {
    await sleep(50).then(work);
    await turn(); await turn();
    costs.push(unqueuedTime() - ended);
  }
  await sleep(300);
  console.log(JSON.stringify({ cost: costs.sort((a, b) => a - b)[2], bytes: heap() - before }));
})();
//# sourceMappingURL=app.js.map`,
        'app.js.map': JSON.stringify({
          version: 3,
          sources: ['app.ts'],
          names: [],
          mappings: `AAyCA;${'AAAA,'.repeat(6e6)}AAAA`,
        }),
      },
      {
        flags: ['--max-old-space-size=128', '--expose-gc', '-r', 'loopscope/register'],
        env: { ...THRESHOLD, LOOPSCOPE_HANG_AFTER: '200' },
      },
    );
    const { code, stdout, stderr } = await app.ended;
    const { cost, bytes } = JSON.parse(stdout);
    assert.ok(code === 0 && cost < 1 && bytes < 2 ** 20, stdout);
    assert.deepEqual(
      logLines(stderr)
        .slice(0, 2)
        .map(({ type, caller, stack }) => [type, path.basename(caller.file), caller.line, stack[0].line]),
      [
        ['hang', 'app.ts', 42, 42],
        ['stall', 'app.ts', 42, 42],
      ],
    );
  });

  it('logs no loading under tsx, and names the original line', async () => {
    const cwd = folderWith({
      ...SLOW_DEPENDENCY,
      'app.ts': `import 'slow';\ntype Unused = number;\nsetTimeout(function later(): void {\n${block(300)}\n}, 100);`,
    });
    const env = { NODE_OPTIONS: '--require loopscope/register', LOOPSCOPE_STALL_THRESHOLD: '250' };
    const { stderr } = await startNode([path.join(root, 'node_modules/tsx/dist/cli.mjs'), 'app.ts'], {
      cwd,
      env,
    }).ended;
    assert.deepEqual(
      logLines(stderr).map(({ caller }) => [caller?.function, caller?.line]),
      [['later', 4]],
    );
  });

  it('lets a program that waits for a debugger run to its end', async () => {
    const app = startRegistered(
      { 'app.js': `setTimeout(function work() { ${block(300)} console.log('done'); }, 10);` },
      { flags: ['--inspect-brk=127.0.0.1:0', '-r', 'loopscope/register'], env: THRESHOLD },
    );
    const [url] = await app.printed(/ws:\S+/);
    const socket = new (require('ws'))(url);
    await require('node:events').once(socket, 'open');
    const call = (method) => socket.send(JSON.stringify({ id: 1, method }));
    let pauses = 0;
    socket.on('message', (text) => {
      if (JSON.parse(text).method === 'Debugger.paused' && ++pauses) call('Debugger.resume');
    });
    call('Debugger.enable');
    call('Runtime.runIfWaitingForDebugger');
    await app.printed(/Waiting for the debugger to disconnect/);
    socket.close();
    const { code, stdout, stderr } = await app.ended;
    assert.deepEqual([code, stdout, pauses, stderr.match(/Debugger listening/g).length], [0, 'done\n', 1, 1]);
    assert.match(stderr, /"caller":\{"function":"work"/);
  });

  it("serves a profile that Go's pprof reads, by function and by route", async function () {
    if (spawnSync('go', ['version']).error) this.skip();
    const app = startRegistered(
      {
        'app.js': `const server = require('http').createServer(function manyCuts(_, response) { ${busy(10)} response.end(); });
          server.listen(0, '127.0.0.1', () => console.log('on', server.address().port));`,
      },
      { env: { LOOPSCOPE_PORT: '0', LOOPSCOPE_CONTEXT: 'on' } },
    );
    try {
      const [, port] = await app.printed(/on (\d+)\n/);
      for (let count = 0; count < 100; count++) await request(`http://127.0.0.1:${port}/orders`);
      await sleep(1200);
      const url = new URL('/profile', await app.url()).href;
      const pprof = async (...flags) => {
        const env = { PPROF_TMPDIR: app.cwd, no_proxy: '127.0.0.1' };
        const { code, stdout, stderr } = await start('go', ['tool', 'pprof', ...flags, url], { env }).ended;
        assert.equal(code, 0, stderr);
        return stdout;
      };
      assert.match(await pprof('-top', '-nodecount=1', '-lines'), /manyCuts .*app\.js:1/);
      assert.match(await pprof('-tags'), /route: Total .*\n.*: GET \/orders\n/);
    } finally {
      app.child.kill();
    }
  });

  describe('under PM2 in cluster mode', () => {
    let cwd;
    let env;
    let port;
    const bin = (name) => path.join(__dirname, 'node_modules/pm2/bin', name);
    const pm2 = async (args, from = cwd) => {
      const { code, stdout, stderr } = await startNode([bin('pm2'), ...args], { cwd: from, env }).ended;
      assert.equal(code, 0, stdout + stderr);
    };
    const pids = () =>
      request(`http://127.0.0.1:${port}/metrics`).then(
        ({ body }) =>
          Object.fromEntries(
            parseMetrics(body)
              .select('loopscope_pid')
              .map(({ labels, value }) => [labels.process, value]),
          ),
        () => ({}),
      );
    const untilServed = (count) =>
      eventually(() => pids().then((found) => Object.keys(found).length === count && found));

    beforeEach(async () => {
      const taken = await occupyPort();
      await taken.release();
      port = taken.port;
      cwd = folderWith({
        ...SLOW_DEPENDENCY,
        'app.js': `require('slow'); process.on('SIGUSR2', function handler() { ${block(400)} }); console.log('loaded'); setInterval(() => {}, 1000);`,
        'ecosystem.config.js': `module.exports = { apps: [{
          script: 'app.js', exec_mode: 'cluster', instances: 3, merge_logs: true,
          node_args: ['--require', require.resolve('loopscope/register')],
          env: { LOOPSCOPE_PORT: ${port}, LOOPSCOPE_STALL_THRESHOLD: 300 },
        }] };`,
        // With this file there, PM2 does not take this for its first start, and reports nothing.
        'home/touch': '0',
      });
      env = {
        PM2_HOME: path.join(cwd, 'home'),
        PM2_DISCRETE_MODE: 'true',
        PM2_DISABLE_VERSION_CHECK: 'true',
        PM2_NO_INTERACTION: 'true',
      };
    });

    it("serves all instances on one port, also when any one goes, and writes to the application's log", async () => {
      const read = (file) => fs.readFileSync(path.join(cwd, 'home', file), 'utf8');
      try {
        // The daemon may have been started anywhere.
        await pm2(['ping'], path.parse(cwd).root);
        await pm2(['start', 'ecosystem.config.js']);
        const all = await untilServed(3);
        assert.deepEqual(Object.keys(all).sort(), ['worker-1', 'worker-2', 'worker-3']);
        await eventually(() => read('logs/app-out.log').match(/loaded/g)?.length === 3);
        process.kill(all['worker-2'], 'SIGUSR2');
        const lines = logLines(await eventually(() => read('logs/app-error.log')));
        assert.deepEqual(
          lines.map(({ pid, caller }) => [pid, caller?.function]),
          [[all['worker-2'], 'handler']],
        );
        assert.doesNotMatch(read('pm2.log'), /"loopscope"/);

        await pm2(['reload', 'app']);
        const isNew = (pid) => !Object.values(all).includes(pid);
        await eventually(async () => Object.values(await untilServed(3)).every(isNew));
        const { select, sum } = parseMetrics((await request(`http://127.0.0.1:${port}/metrics`)).body);
        assert.deepEqual(
          select('loopscope_elapsed_seconds_total')
            .map(({ labels }) => labels.process)
            .sort(),
          ['worker-1', 'worker-2', 'worker-3'],
        );
        assert.ok(
          sum('loopscope_stalled_by_kind_seconds_total', { process: 'worker-2', stall_kind: 'block' }) >=
            0.39,
        );
        for (const [id, left] of [
          [0, 2],
          [1, 1],
        ]) {
          await pm2(['stop', String(id)]);
          await untilServed(left);
        }
        assert.doesNotMatch(read('logs/app-error.log'), /"warning"/);
      } finally {
        await pm2(['kill']);
      }
    });

    it("writes to the container's output under pm2-runtime", async () => {
      const runtime = startNode([bin('pm2-runtime'), 'ecosystem.config.js'], { cwd, env });
      try {
        const all = await untilServed(3);
        await runtime.printed(/(loaded.*){3}/s);
        process.kill(all['worker-1'], 'SIGUSR2');
        await runtime.printed(/"caller":\{"function":"handler"/);
      } finally {
        runtime.child.kill('SIGINT');
        await runtime.ended;
      }
    });
  });
});
