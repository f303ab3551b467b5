const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { folderWith, root, start } = require('./support/child.js');
const { logLines, occupyPort, request, startRegistered } = require('./support/metrics.js');

const SLOW = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);';
// Uses real CPU time however busy the machine is, or nobody would be to blame.
const BUSY =
  'for (const end = Date.now() + 201, cpu = process.cpuUsage(); Date.now() < end || process.cpuUsage(cpu).user < 1e5; );';
// Well above what a busy machine does to a trivial program.
const THRESHOLD = { LOOPSCOPE_STALL_THRESHOLD: '150' };
const NO_STALLS = { LOOPSCOPE_STALL_THRESHOLD: '30000' };

async function run(files, options) {
  const { stderr, ...rest } = await startRegistered(files, options).ended;
  return { ...rest, lines: logLines(stderr) };
}

describe('loopscope/register', () => {
  for (const [way, { flags = [], NODE_OPTIONS }] of Object.entries({
    '--import': { flags: ['--import', 'loopscope/register'] },
    '--require': { flags: ['--require', 'loopscope/register'] },
    'NODE_OPTIONS and a flag at once': {
      flags: ['-r', 'loopscope/register'],
      NODE_OPTIONS: '--import=loopscope/register',
    },
  })) {
    it(`logs a stall as one line of JSON, with ${way}`, async () => {
      const name = 'a "b"\n{c}';
      const { code, stdout, lines } = await run(
        {
          'app.js': `const named = { ${JSON.stringify(name)}() { ${BUSY} } };
            setTimeout(Object.values(named)[0], 20); console.log(process.pid); process.exitCode = 7;`,
        },
        { flags, env: { ...THRESHOLD, NODE_OPTIONS } },
      );
      assert.deepEqual([code, lines.length], [7, 1]);
      const [{ level, type, pid, phase, cause, causes, culprit, duration, time, msg }] = lines;
      assert.deepEqual([level, type, pid, phase], ['warn', 'stall', +stdout, 'timers']);
      assert.equal(causes[cause], Math.max(...Object.values(causes)));
      assert.deepEqual([culprit.function, path.basename(culprit.file), culprit.line], [name, 'app.js', 1]);
      assert.ok(duration >= 199 && Math.abs(time - Date.now()) < 60_000);
      assert.match(msg, /^Stall of .*app\.js:1:/);
    });
  }

  for (const [entry, imports] of Object.entries({
    'app.cjs': "require('./slow.cjs');",
    'app.mjs': "import './slow.mjs';",
  })) {
    it(`counts the loading of ${entry} but logs neither a stall nor a hang for it`, async () => {
      const app = startRegistered(
        {
          [entry]: `${imports} process.stdin.on('data', function later() { ${BUSY} }); console.log('loaded');`,
          'slow.mjs': `import './slow.cjs'; ${SLOW}`,
          'slow.cjs': SLOW,
        },
        { env: { ...THRESHOLD, LOOPSCOPE_HANG_AFTER: '160', LOOPSCOPE_PORT: '0' } },
      );
      await app.printed(/loaded/);
      await app.scrapeUntil(({ sum }) => sum('loopscope_stalls_total') >= 1);
      await app.scrape();
      app.child.stdin.end('\n');
      const lines = logLines((await app.ended).stderr);
      assert.deepEqual(
        lines.filter(({ type }) => type === 'stall').map(({ culprit }) => culprit.function),
        ['later'],
      );
      assert.ok(lines.filter(({ type }) => type === 'hang').every(({ iteration }) => iteration > 1));
    });
  }

  for (const [when, source] of Object.entries({
    'in a timer': 'setTimeout(function forever() { for (;;); }, 20);',
    'at start-up': '(function forever() { for (;;); })();',
  })) {
    it(`reports a hang ${when} while it lasts`, async () => {
      const env = { LOOPSCOPE_HANG_AFTER: '60' };
      const { child, printed } = startRegistered(
        { 'app.js': source },
        { env, flags: ['-r', 'loopscope/register'] },
      );
      const [line] = await printed(/^.*"type":"hang".*\n/m).finally(() => child.kill());
      assert.equal(JSON.parse(line).stack[0].function, 'forever');
    });
  }

  it('limits stalls and hangs, and says how many it left out', async () => {
    const app = async ({ doze, sleep, inPoll }) => {
      await sleep(20);
      for (let count = 0; count < 5; count++) await inPoll(() => doze(200));
    };
    const env = { ...THRESHOLD, LOOPSCOPE_HANG_AFTER: '100', LOOPSCOPE_LOG_LIMIT: '2' };
    const { lines } = await run({ 'app.js': app }, { env });
    assert.deepEqual(
      lines.map(({ type }) => type),
      ['hang', 'stall', 'hang', 'stall', 'suppressed'],
    );
    assert.deepEqual([lines[4].stalls, lines[4].hangs, lines[4].longest >= 199], [3, 3, true]);
  });

  it('logs again in the next minute', async () => {
    const app = async ({ doze, sleep, inPoll }) => {
      const now = performance.now.bind(performance);
      await sleep(20);
      for (const skipped of [0, 0, 60_000]) {
        await inPoll(() => {
          performance.now = () => now() + skipped;
          doze(160);
        });
      }
    };
    const { lines } = await run({ 'app.js': app }, { env: { ...THRESHOLD, LOOPSCOPE_LOG_LIMIT: '1' } });
    assert.deepEqual(
      lines.map(({ type, stalls }) => stalls ?? type),
      ['stall', 1, 'stall'],
    );
  });

  it('runs on when nobody reads its stderr', async () => {
    const app = async ({ doze, sleep }) => {
      const { writeSync } = require('node:fs');
      try {
        for (;;) writeSync(2, 'x'.repeat(512));
      } catch (error) {
        console.log(error.code);
      }
      await sleep(20).then(() => doze(60));
    };
    const { child, printed } = startRegistered({ 'app.js': app });
    child.stderr.pause();
    const exited = require('node:events').once(child, 'exit');
    await printed(/EAGAIN/);
    assert.deepEqual(await exited, [0, null]);
  });

  it('serves /metrics on loopback without keeping the process alive or its loop awake', async () => {
    const source = async ({ sleep }) => {
      const loop = require('loopscope').monitor();
      await require('node:events').once(process.stdin.resume(), 'end');
      await sleep(20);
      const before = loop.snapshot();
      await sleep(300);
      console.log(loop.snapshot().since(before).iterations);
    };
    const env = { LOOPSCOPE_PORT: '0', LOOPSCOPE_TIMERS: 'off', LOOPSCOPE_LAG_GAUGES: 'on', ...NO_STALLS };
    const app = startRegistered({ 'app.js': source }, { env });
    const url = await app.url();
    const { select } = await app.scrapeUntil(({ threads }) => threads().length === 1);
    assert.equal(select('loopscope_pid', { process: 'main', thread: 'main' })[0].value, app.child.pid);
    assert.equal(select('nodejs_eventloop_lag_p99_seconds').length, 1);
    assert.equal(select('loopscope_timer_lateness_seconds_count').length, 0);
    assert.match((await request(`${url}?a=b`)).headers['content-type'], /^text\/plain; version=0\.0\.4/);
    assert.equal((await request(new URL('/', url))).status, 404);
    assert.equal((await request(url, { method: 'POST' })).status, 405);

    const lingering = require('node:net').connect(new URL(url).port, '127.0.0.1');
    await require('node:events').once(
      lingering.on('error', () => {}),
      'connect',
    );
    app.child.stdin.end();
    const { code, stdout, stderr } = await app.ended;
    lingering.destroy();
    assert.equal(code, 0);
    assert.ok(+stdout <= 3, `${stdout} iterations`);
    assert.equal(logLines(stderr)[0].host, '127.0.0.1');
  });

  describe('gives one warning, and the application runs on', () => {
    const family = () => {
      const cluster = require('node:cluster');
      const { Worker, isMainThread } = require('node:worker_threads');
      if (!isMainThread) return;
      if (cluster.isPrimary) cluster.fork().on('exit', (code) => console.log('ran', code));
      else new Worker(__filename).on('exit', () => cluster.worker.disconnect());
    };
    const assertWarns = async (pattern, env, flags) => {
      const { code, stdout, lines } = await run(
        { 'app.js': family },
        { env: { ...NO_STALLS, ...env }, flags },
      );
      assert.deepEqual([code, stdout, lines.map(({ type }) => type)], [0, 'ran 0\n', ['warning']]);
      assert.match(lines[0].msg, pattern);
    };

    for (const [name, value] of Object.entries({
      LOOPSCOPE_HANG_AFTER: '2s',
      LOOPSCOPE_PORT: '70000',
      LOOPSCOPE_TIMERS: 'constructor',
    })) {
      it(`for ${name}=${value}`, () =>
        assertWarns(new RegExp(`${name} must be .*'${value}'`), { [name]: value }));
    }

    it('for a taken port', async () => {
      const { port, release } = await occupyPort();
      await assertWarns(/EADDRINUSE/, { LOOPSCOPE_PORT: String(port) }).finally(release);
    });

    it('for a missing addon', () => {
      const copy = folderWith();
      fs.cpSync(path.join(root, 'dist'), path.join(copy, 'dist'), { recursive: true });
      fs.symlinkSync(path.join(root, 'node_modules'), path.join(copy, 'node_modules'), 'junction');
      return assertWarns(/is not measured/, {}, ['-r', path.join(copy, 'dist/register.js')]);
    });
  });

  for (const flag of ['--import', '--require']) {
    it(`does no harm to a child that inherits ${flag} in a folder without the package`, async () => {
      const app = () => {
        const { spawnSync } = require('node:child_process');
        const cwd = require('node:path').parse(__dirname).root;
        const { status, output } = spawnSync(process.execPath, ['-p', '6 * 7'], { cwd, encoding: 'utf8' });
        console.log(JSON.stringify([status, ...output]));
      };
      const env = {
        NODE_OPTIONS: `--no-warnings ${flag} loopscope/register`,
        LOOPSCOPE_PORT: '0',
        ...NO_STALLS,
      };
      const { stdout } = await run({ 'app.js': app }, { env, flags: [] });
      assert.deepEqual(JSON.parse(stdout), [0, null, '42\n', '']);
    });
  }

  it('warns a child whose parent, which had the port, has gone', async () => {
    const env = { LOOPSCOPE_PORT: '0', ...NO_STALLS };
    const parent = await run({ 'app.js': 'console.log(process.env.LOOPSCOPE_INHERITED);' }, { env });
    const { code, lines } = await run(
      { 'app.js': '' },
      { env: { ...env, LOOPSCOPE_INHERITED: parent.stdout } },
    );
    assert.deepEqual([code, lines.length], [0, 1]);
    assert.match(lines[0].msg, /parent process that had it cannot be reached/);
  });

  it("does not change where the application's linked modules are found", async () => {
    const { stdout } = await run({ 'app.js': "console.log(require.resolve('loopscope'));" });
    assert.equal(stdout.trim(), path.join(root, 'dist/index.js'));
  });

  it('leaves the port to the application under npm start', async () => {
    const cwd = folderWith({
      'package.json': '{ "scripts": { "start": "node app.js" } }',
      'app.js': 'console.log(process.pid);',
    });
    const env = { NODE_OPTIONS: '--import loopscope/register', LOOPSCOPE_PORT: '0', ...NO_STALLS };
    const { stdout, stderr } = await start('npm', ['start', '--silent'], { cwd, env }).ended;
    assert.deepEqual(
      logLines(stderr).map(({ type, pid }) => [type, pid]),
      [['listening', +stdout]],
    );
  });
});
