// Under loopscope/register, whatever dies or fills up, the log and the metrics stay true.
const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { cliPath, folderWith, start } = require('../support/child.js');
const {
  eventually,
  logLines,
  occupyPort,
  parseMetrics,
  request,
  startRegistered,
} = require('../support/metrics.js');
const { childrenOf, collectorsOf } = require('../support/processes.js');
const { PROC, SLEEPING, onLinux, withProc } = require('../support/systems.js');

const block = (ms) => `Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${ms});`;
// Well above what a busy machine does to a trivial program.
const THRESHOLD = { LOOPSCOPE_STALL_THRESHOLD: '150' };
const WORK = `function work() { ${block(170)} }`;
/** Stalls as often as each line on stdin says. */
const ON_DEMAND = `${WORK}
  process.stdin.on('data', async (count) => {
    for (let left = +count; left > 0; left--) await require('timers/promises').setTimeout(1).then(work);
    setTimeout(console.log, 1, 'done', +count);
  });
  console.log('root', JSON.parse(process.env.LOOPSCOPE_INHERITED).root.file);`;
const REGISTER = ['--require', 'loopscope/register'];

const stallsIn = (stderr) => logLines(stderr).filter(({ caller }) => caller?.function === 'work');

async function freePort() {
  const { port, release } = await occupyPort();
  await release();
  const scrape = () => request(`http://127.0.0.1:${port}/metrics`).then(({ body }) => parseMetrics(body));
  const until = (holds) =>
    eventually(() =>
      scrape().then(
        (metrics) => holds(metrics) && metrics,
        () => false,
      ),
    );
  return { env: { ...THRESHOLD, LOOPSCOPE_PORT: String(port) }, until };
}

/** The stalls in which each process slept, which are those that the tests make. */
const countsIn = ({ select }) =>
  Object.fromEntries(
    select('loopscope_stalls_total', { cause: SLEEPING }).map(({ labels, value }) => [labels.process, value]),
  );

withProc(describe)('under loopscope/register', () => {
  const running = [];
  const launch = (source, env, options) => {
    const app = startRegistered({ 'app.js': source }, { env: { ...THRESHOLD, ...env }, ...options });
    running.push(app);
    return app;
  };
  const stall = (app, count) => {
    app.child.stdin.write(`${count}\n`);
    return app.printed(new RegExp(`done ${count}`));
  };
  afterEach(() => Promise.all(running.splice(0).map(({ child, ended }) => child.stdin.end() && ended)));

  it('with no port there is no collector until a stall, and nothing is left at the end', async () => {
    const app = launch(ON_DEMAND, { LOOPSCOPE_STALL_THRESHOLD: '160' });
    const [, file] = await app.printed(/root (.*)\n/);
    assert.deepEqual(childrenOf(app.child.pid), []);
    assert.equal(fs.statSync(path.join(file, '../..')).mode & 0o777, 0o700);
    await stall(app, 1);
    await app.printed(/"type":"stall"/);
    const [collector] = collectorsOf(app.child.pid);
    app.child.stdin.end();
    await app.ended;
    assert.deepEqual([`${PROC}/${collector}`, path.dirname(file)].filter(fs.existsSync), []);
  });

  it('the survivors keep their names and counts when the process that serves the port is killed', async () => {
    const { env, until } = await freePort();
    const apps = [];
    for (const count of [1, 3, 2]) {
      apps.push(launch(ON_DEMAND, env));
      await until(({ threads }) => threads().length === apps.length);
      await stall(apps.at(-1), count);
    }
    const expected = { main: 1, 'child-1': 3, 'child-2': 2 };
    const before = await until((metrics) => countsIn(metrics)['child-2'] === 2);
    assert.deepEqual(countsIn(before), expected);
    apps[0].child.kill('SIGKILL');
    await apps[0].ended;
    const after = await until(({ threads }) => threads().length === 2);
    assert.deepEqual(countsIn(after), expected);
    assert.equal(after.sum('loopscope_pid', { process: 'child-2' }), apps[2].child.pid);
    for (const { name, labels, value } of before.samples.filter(({ name }) =>
      /^loopscope_.*_(total|bucket)$/.test(name),
    ))
      assert.ok(after.sum(name, labels) >= value, `${name} ${JSON.stringify(labels)} fell`);
  });

  it('a collector that is killed is started again, on the same port and with the same counts', async () => {
    const app = launch(ON_DEMAND, { LOOPSCOPE_PORT: '0' });
    await stall(app, 1);
    await app.scrapeUntil((metrics) => countsIn(metrics).main === 1);
    process.kill(collectorsOf(app.child.pid)[0], 'SIGKILL');
    await stall(app, 2);
    await eventually(() =>
      app.scrape().then(
        (metrics) => countsIn(metrics).main === 3,
        () => false,
      ),
    );
    app.child.stdin.end();
    const { stderr } = await app.ended;
    assert.equal(stallsIn(stderr).length, 3);
    assert.match(stderr, /until the collector runs again: it was killed by signal 9/);
  });

  it('a process is still the main one after process.execve', async function () {
    if (!process.execve) this.skip();
    const { env, until } = await freePort();
    const source = `if (process.argv[2]) { ${ON_DEMAND} } else process.stdin.once('data', () =>
      process.execve(process.execPath, [process.execPath, ...process.execArgv, __filename, 'again']));`;
    const app = launch(source, { ...env, NODE_NO_WARNINGS: '1' });
    await until(({ threads }) => threads().length === 1);
    app.child.stdin.write('\n');
    await app.printed(/root/);
    await stall(app, 1);
    const metrics = await until((metrics) => countsIn(metrics).main === 1);
    assert.deepEqual(metrics.threads('loopscope_elapsed_seconds_total'), ['main/main']);
  });

  for (const signal of ['SIGTERM', 'SIGKILL']) {
    it(`the stalls that got no line are counted in one after ${signal}`, async () => {
      // SIGKILL leaves no time to write a stall that has only just ended, so the metrics must show it first.
      const port = signal === 'SIGKILL' ? await freePort() : undefined;
      const app = launch(ON_DEMAND, { ...port?.env, LOOPSCOPE_LOG_LIMIT: '1' });
      await stall(app, 1);
      await app.printed(/"type":"stall"/);
      await stall(app, 2);
      await port?.until((metrics) => countsIn(metrics).main === 3);
      app.child.kill(signal);
      const ended = await app.ended;
      const { type, stalls } = logLines(ended.stderr).at(-1);
      assert.deepEqual(
        [ended.signal, type, stalls + stallsIn(ended.stderr).length],
        [signal, 'suppressed', 3],
      );
    });
  }

  it("a child's lines go to the application's log, and not to the stderr that its parent reads", async () => {
    const source = `${WORK}
      if (process.argv[2]) setTimeout(() => { work(); console.error('data'); }, 1);
      else require('child_process').exec('"$NODE" app.js child', (_, __, stderr) => console.log(stderr));`;
    const env = { NODE_OPTIONS: REGISTER.join(' '), NODE: process.execPath };
    const app = launch(source, env, { flags: [] });
    const { stdout, stderr } = await app.ended;
    assert.equal(stdout, 'data\n\n');
    assert.deepEqual(
      stallsIn(stderr).map(({ pid }) => pid === app.child.pid),
      [false],
    );
  });

  async function assertWholeLinesOnSlowPipe(...launcher) {
    const source = `${WORK}
      let rounds = 0;
      (function round() {
        work();
        for (let line = 0; line < 1000; line++) console.error(JSON.stringify({ padding: 'x'.repeat(200) }));
        if (++rounds < 4) setTimeout(round, 20);
      })();`;
    const command = ['-c', '"$@" 2>&1 | cat', 'sh', ...launcher, process.execPath, ...REGISTER, 'app.js'];
    const { child, ended } = start('sh', command, { cwd: folderWith({ 'app.js': source }), env: THRESHOLD });
    child.stdout.on('data', () => {
      child.stdout.pause();
      setTimeout(() => child.stdout.resume(), 30);
    });
    const { stdout } = await ended;
    assert.deepEqual(
      [logLines(stdout).filter(({ padding }) => padding).length, stallsIn(stdout).length],
      [4000, 4],
    );
  }

  it("no line lands inside one of the application's on a slow pipe", () => assertWholeLinesOnSlowPipe());

  it('a stall is logged after the folder of the recording has been removed', async () => {
    const app = launch(ON_DEMAND);
    const [, file] = await app.printed(/root (.*)\n/);
    fs.rmSync(path.dirname(file), { recursive: true });
    await stall(app, 2);
    app.child.stdin.end();
    assert.equal(stallsIn((await app.ended).stderr).length, 2);
  });

  it('stalls that are only published still name their request', async () => {
    const source = `${WORK}
      require('diagnostics_channel').subscribe('loopscope:stall', ({ context }) => context && console.log(context.route));
      const server = require('http').createServer((_, response) => { work(); response.end(); server.close(); });
      server.listen(0, '127.0.0.1', () => require('http').get({ ...server.address(), path: '/orders', agent: false }));`;
    const { stdout, stderr } = await launch(source, { LOOPSCOPE_LOG_LIMIT: '0', LOOPSCOPE_CONTEXT: 'on' })
      .ended;
    assert.deepEqual([stdout, stderr], ['/orders\n', '']);
  });

  onLinux(describe)('as root, in namespaces of its own,', () => {
    before(function () {
      if (
        process.geteuid() !== 0 ||
        spawnSync('unshare', ['--mount', '--pid', '--fork', 'true']).status !== 0
      )
        this.skip();
    });

    it("no line lands inside one of the application's with no /proc", () =>
      assertWholeLinesOnSlowPipe(
        'unshare',
        '--mount',
        'sh',
        '-c',
        'mount -t tmpfs none /proc && exec "$@"',
        'sh',
      ));

    /** With a /dev/shm of this size, and no other temporary folder to write to. */
    const confined = (size, command, files, env, flags = []) => {
      const mounts = `mount -t tmpfs -o size=${size} none /dev/shm && mount --bind /tmp /tmp && mount -o remount,ro,bind /tmp`;
      const args = [
        '--mount',
        ...flags,
        'sh',
        '-c',
        `${mounts} && cd "$PWD" && ${command}`,
        process.execPath,
        cliPath,
      ];
      const app = start('unshare', args, {
        cwd: folderWith(files),
        env: { ...THRESHOLD, TMPDIR: '/tmp', ...env },
      });
      running.push(app);
      return app;
    };
    const FILL = `try { require('fs').writeFileSync('/dev/shm/filler', Buffer.alloc(16 * 2 ** 20)); } catch {}`;

    it('a cluster is served with no writable folder but /dev/shm, and a worker with no room is missed aloud', async () => {
      const { env, until } = await freePort();
      const source = `const cluster = require('cluster');
        if (cluster.isPrimary) {
          cluster.fork();
          process.stdin.on('data', () => {
            require('fs').writeFileSync('/dev/shm/filler', Buffer.alloc(8 * 2 ** 20));
            cluster.fork();
          }).on('end', () => process.exit());
        }`;
      const app = confined('16m', 'exec "$0" -r loopscope/register app.js', { 'app.js': source }, env);
      const whole = await until(({ threads }) => threads().length === 2);
      assert.equal(whole.sum('loopscope_missing_processes'), 0);
      app.child.stdin.write('\n');
      await until(({ sum }) => sum('loopscope_missing_processes') === 1);
      await app.printed(/\/dev\/shm\/.* is nearly full/);
    });

    it('run counts the stalls that a full folder loses, and fails its gate', async () => {
      // Long names make long records, which outgrow the room that a thread has set aside.
      const source = `${FILL}
        const names = Array.from({ length: 60 }, (_, index) => 'f' + index + 'x'.repeat(1000));
        const nest = (inner, name) => '(function ' + name + '() { ' + inner + '(); })';
        const deep = eval(names.reduce(nest, '(() => { ${block(60)} })'));
        process.kill(process.ppid, 'SIGSTOP');
        let left = 8;
        (function again() { if (left-- > 0) setTimeout(again, 1, deep()); else setTimeout(() => process.kill(process.ppid, 'SIGCONT'), 200); })();`;
      const { code, stderr } = await confined(
        '12m',
        'TMPDIR=/dev/shm "$0" "$1" run --budget stalls=100 app.js',
        {
          'app.js': source,
        },
      ).ended;
      assert.equal(code, 1, stderr);
      assert.match(stderr, /lost/i);
    });

    it('the count of stalls that got no line is written before a SIGTERM ends the container', async () => {
      const command = '"$0" -r loopscope/register app.js; exit';
      const source = `${WORK} let left = 3;
        (function again() {
          if (left-- > 0) setTimeout(() => setTimeout(again, 1, work()), 1);
          else require('child_process').exec('sleep 0.1; kill ' + process.pid + '; sleep 5');
        })();`;
      const app = confined('16m', command, { 'app.js': source }, { LOOPSCOPE_LOG_LIMIT: '1' }, [
        '--pid',
        '--fork',
        '--mount-proc',
      ]);
      assert.match((await app.ended).stderr, /"type":"suppressed".*"stalls":2/);
    });

    it('a stall is logged after the program has changed its user', async () => {
      const source = `${WORK} process.setuid(65534); setTimeout(work, 1);`;
      const { stderr } = await confined('16m', 'exec "$0" -r loopscope/register app.js', { 'app.js': source })
        .ended;
      assert.equal(stallsIn(stderr).length, 1, stderr);
    });
  });
});
