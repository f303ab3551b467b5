const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const FakeTimers = require('@sinonjs/fake-timers');
const { IncidentLog } = require('../../build-lib/collector/log/incidents.js');
const { folderWith, root, start } = require('../support/child.js');
const { logLines, occupyPort, request, startRegistered } = require('../support/metrics.js');

const SLOW = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);';
// Uses real CPU time however busy the machine is, or nobody would be to blame. The collector's start takes some of it.
const BUSY =
  'for (const end = Date.now() + 201, cpu = process.cpuUsage(); Date.now() < end || process.cpuUsage(cpu).user < 2e5; );';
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
        // On a busy machine, that much CPU time takes long enough for a hang.
        { flags, env: { ...THRESHOLD, LOOPSCOPE_HANG_AFTER: 'off', NODE_OPTIONS } },
      );
      assert.deepEqual([code, lines.length], [7, 1]);
      const [{ level, type, pid, phase, cause, causes, caller, culprit, stack, duration, time, msg }] = lines;
      assert.deepEqual([level, type, pid, phase], ['warn', 'stall', +stdout, 'timers']);
      assert.equal(causes[cause], Math.max(...Object.values(causes)));
      assert.deepEqual([culprit.function, path.basename(culprit.file), culprit.line], [name, 'app.js', 1]);
      assert.deepEqual(
        [caller, stack.find((frame) => frame.function === name)?.file],
        [culprit, culprit.file],
      );
      const { kind, callbacks, longestCallback, waitsIn } = lines[0];
      assert.deepEqual([kind, callbacks >= 1, longestCallback >= 199, waitsIn], ['block', true, true, null]);
      assert.ok(duration >= 199 && Math.abs(time - Date.now()) < 60_000);
      assert.match(msg, /^Stall of .*app\.js:1:/);
    });
  }

  for (const [entry, imports] of Object.entries({
    'app.cjs': "require('slow');",
    'app.mjs': "import 'slow/index.mjs';",
  })) {
    it(`counts the loading of ${entry} but logs neither a stall nor a hang for it`, async () => {
      const app = startRegistered(
        {
          [entry]: `${imports} process.stdin.on('data', function later() { ${BUSY} }); console.log('loaded');`,
          'node_modules/slow/index.mjs': `import './index.js'; ${SLOW}`,
          'node_modules/slow/index.js': SLOW,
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
      assert.ok(
        lines
          .filter(({ type }) => type === 'hang')
          .every(({ stack }) => stack.every(({ file }) => !file.includes('slow'))),
      );
    });
  }

  for (const [when, source] of Object.entries({
    'in a timer': 'setTimeout(function forever() { for (;;); }, 20);',
    'at start-up': '(function forever() { for (;;); })();',
  })) {
    it(`reports a hang ${when} while it lasts`, async () => {
      const env = { LOOPSCOPE_HANG_AFTER: '60' };
      const { child, printed } = startRegistered({ 'app.js': source }, { env });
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

  it('names each new caller and the worst stall past the limit, and folds repeats into counts', async () => {
    const app = async ({ doze, sleep }) => {
      const minor = (ms) => doze(ms);
      const other = (ms) => doze(ms);
      const steps = [
        [minor, 60],
        [minor, 60],
        [minor, 60],
        [other, 60],
        [minor, 400],
        [minor, 500],
      ];
      for (const [work, ms] of steps) await sleep(5).then(() => work(ms));
    };
    const inline = `const doze = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);`;
    const { lines } = await run(
      {
        'app.js': `(${app})({ doze: require('doze'), sleep: require('node:timers/promises').setTimeout });`,
        'node_modules/doze/index.js': `${inline} module.exports = doze;`,
      },
      { env: { LOOPSCOPE_LOG_LIMIT: '1' } },
    );
    const named = lines.filter(({ caller }) => caller);
    assert.deepEqual(
      named.slice(-2).map(({ caller, duration }) => [caller.function, duration >= 399]),
      [
        ['other', false],
        ['minor', true],
      ],
    );
    assert.match(named[0].msg, /in minor \(.*app\.js:\d+:\d+\) via doze/);
    const { type, longest, callers, msg } = lines.at(-1);
    assert.deepEqual([type, longest >= 499, callers[0].caller.function], ['suppressed', true, 'minor']);
    assert.equal(callers[0].stalls, 6 - named.length);
    assert.match(msg, /The worst: Stall of .* in minor/);
  });

  it('logs each blocker of one stall, with its own time', async () => {
    const source = `function first() { ${SLOW} }
      function second() { ${SLOW} ${SLOW} }
      setTimeout(() => { setImmediate(first); setImmediate(second); }, 10);`;
    const { lines } = await run({ 'app.js': source }, { env: THRESHOLD });
    const [longer, shorter] = lines;
    assert.deepEqual(
      lines.map(({ caller, stallDuration }) => [caller.function, stallDuration]),
      [
        ['second', longer.stallDuration],
        ['first', longer.stallDuration],
      ],
    );
    assert.ok(longer.duration >= 399 && shorter.duration >= 199);
    assert.ok(longer.duration + shorter.duration <= longer.stallDuration + 0.01);
  });

  it('logs again in the next minute, and keeps every line under 4096 bytes', () => {
    const clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout'] });
    const lines = [];
    try {
      const text = '\u0001'.repeat(5000);
      const frame = { function: text, file: `/${text}`, line: 1, column: 1 };
      const context = { method: 'GET', route: text };
      const stall = {
        duration: 60,
        longestCallback: 60,
        phase: 'poll',
        cause: 'cpu',
        blocks: [],
        phases: {},
        causes: {},
        caller: frame,
        culprit: frame,
        context,
      };
      const log = new IncidentLog(
        { threadId: 1, name: text },
        { logLimit: 1, stallThreshold: 50 },
        (line) => lines.push(line) > 0,
      );
      for (const wait of [0, 0, 60_000]) {
        clock.tick(wait);
        log.addStall({ ...stall, stack: Array(64).fill(frame) });
      }
    } finally {
      clock.uninstall();
    }
    assert.deepEqual(
      lines.map((line) => JSON.parse(line).type),
      ['stall', 'suppressed', 'stall'],
    );
    assert.ok(lines.every((line) => Buffer.byteLength(line) < 4095));
  });

  it('logs neither a stall nor a hang that is expected', async () => {
    const app = async ({ doze, sleep }) => {
      const loop = require('loopscope').monitor();
      await sleep(20).then(() => loop.expect(() => doze(250)));
      await sleep(20);
    };
    const { lines } = await run({ 'app.js': app }, { env: { ...THRESHOLD, LOOPSCOPE_HANG_AFTER: '160' } });
    assert.deepEqual(lines, []);
  });

  for (const [way, ending, code] of [
    ['the end of the program', '', 0],
    ['process.exit()', 'process.exit(3);', 3],
    ['an uncaught exception', "throw new Error('last');", 1],
  ]) {
    it(`logs a stall that comes just before ${way}`, async () => {
      const ended = await startRegistered({ 'app.js': `(function last() { ${SLOW} ${ending} })();` }).ended;
      const lines = ended.stderr.match(/^\{"level".*/gm).map(JSON.parse);
      assert.deepEqual([ended.code, lines.map(({ caller }) => caller.function)], [code, ['last']]);
    });
  }

  it("logs a worker's stall with its name, and publishes stalls on the channel", async () => {
    const app = ({ doze }) => {
      const { Worker, isMainThread } = require('node:worker_threads');
      if (isMainThread) return new Worker(__filename, { name: 'resizer' });
      require('node:diagnostics_channel').subscribe('loopscope:stall', ({ duration }) =>
        require('node:fs').writeSync(1, `${duration >= 199}`),
      );
      setTimeout(() => doze(200), 10);
    };
    const { lines, stdout } = await run({ 'app.js': app }, { env: THRESHOLD });
    const name = 'threadName' in require('node:worker_threads') ? 'resizer' : undefined;
    assert.deepEqual([stdout, lines.map(({ threadName }) => threadName)], ['true', [name]]);
    if (name) assert.match(lines[0].msg, /on worker "resizer"$/);
  });

  it('logs the stalls of workers that each load it, in a process that does not', async () => {
    const cwd = folderWith({
      'app.js': `const { Worker } = require('node:worker_threads');
        for (const _ of [1, 2]) new Worker('./worker.js', { execArgv: ['-r', 'loopscope/register'] });`,
      'worker.js': `setTimeout(function slow() { ${SLOW} }, 150);`,
    });
    const { stderr } = await start(process.execPath, ['app.js'], { cwd, env: THRESHOLD }).ended;
    const slow = logLines(stderr).filter(({ caller }) => caller?.function === 'slow');
    assert.equal(new Set(slow.map(({ threadId }) => threadId)).size, 2, stderr);
  });

  it('logs the request that a stall was for, unless LOOPSCOPE_CONTEXT is off', async () => {
    const app = ({ doze }) => {
      const http = require('node:http');
      const server = http.createServer((_, response) => {
        doze(200);
        response.end();
        server.close();
      });
      server.listen(0, '127.0.0.1', () => {
        const { port } = server.address();
        http.get({ host: '127.0.0.1', port, path: '/orders?token=1', agent: false }, (got) => got.resume());
      });
    };
    const [on, off] = await Promise.all(
      ['on', 'off'].map((LOOPSCOPE_CONTEXT) =>
        run({ 'app.js': app }, { env: { ...THRESHOLD, LOOPSCOPE_CONTEXT } }),
      ),
    );
    assert.deepEqual(on.lines.at(-1).context, { method: 'GET', route: '/orders' });
    assert.equal(off.lines.at(-1).context, undefined);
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
      if (cluster.isWorker) return new Worker(__filename);
      const worker = cluster.fork().on('exit', (code) => console.log('ran', code));
      process.stdin.on('end', () => worker.disconnect()).resume();
    };
    const assertWarns = async (pattern, env, flags) => {
      const app = startRegistered({ 'app.js': family }, { env: { ...NO_STALLS, ...env }, flags });
      await app.printed(pattern);
      app.child.stdin.end();
      const { code, stdout, stderr } = await app.ended;
      const lines = logLines(stderr);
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

  it("does not change where the application's linked modules are found", async () => {
    const { stdout } = await run({ 'app.js': "console.log(require.resolve('loopscope'));" });
    assert.equal(stdout.trim(), path.join(root, 'dist/index.js'));
  });

  it('leaves the port to the application under npm start', async () => {
    const cwd = folderWith({
      'package.json': '{ "scripts": { "start": "node app.js" } }',
      'app.js': 'console.log(process.pid); process.stdin.resume();',
    });
    const env = { NODE_OPTIONS: '--import loopscope/register', LOOPSCOPE_PORT: '0', ...NO_STALLS };
    const npm = start('npm', ['start', '--silent'], { cwd, env });
    await npm.printed(/listening/);
    npm.child.stdin.end();
    const { stdout, stderr } = await npm.ended;
    assert.deepEqual(
      logLines(stderr).map(({ type, pid }) => [type, pid]),
      [['listening', +stdout]],
    );
  });
});
