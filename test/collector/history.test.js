// The history that loopscope/register keeps, from real processes.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { constants, gunzipSync } = require('node:zlib');
const { assertBetween } = require('../support/bounds.js');
const { cli, folderWith, startNode } = require('../support/child.js');
const { eventually, logLines, request } = require('../support/metrics.js');
const { collectorsOf } = require('../support/processes.js');
const { pageData } = require('../support/recorded.js');
const { withProc } = require('../support/systems.js');

const APP = `const cell = new Int32Array(new SharedArrayBuffer(4));
const server = require('http').createServer(function work(request, response) {
  Atomics.wait(cell, 0, 0, 200); /* SECRET in the source */
  response.end();
}).listen(0, '127.0.0.1', () => console.log('on', server.address().port));
console.log('into', JSON.parse(process.env.LOOPSCOPE_INHERITED).root.file);
process.stdin.on('data', function obey(code) {
  if (code != 'hang') process.exit(+code);
  while (!require('fs').existsSync('recover')) Atomics.wait(cell, 0, 0, 500);
});`;

/** All that the parts hold so far. */
const textIn = (folder) =>
  (fs.existsSync(folder) ? fs.readdirSync(folder) : [])
    .filter((name) => name.endsWith('.gz'))
    .map((name) =>
      gunzipSync(fs.readFileSync(path.join(folder, name)), { finishFlush: constants.Z_SYNC_FLUSH }),
    )
    .join('');
const stallsOf = ({ threads }, name) =>
  threads.flatMap(({ stalls, origin }) =>
    stalls.filter(({ caller }) => caller?.function === name).map((stall) => ({ ...stall, origin })),
  );
const eventsOf = ({ history }) => history.events.map(({ pid, type, exitCode }) => [pid, type, exitCode]);

withProc(describe)('the history of loopscope/register', () => {
  let cwd, running;
  beforeEach(() => {
    cwd = folderWith({ 'app.js': APP, 'tmp/.keep': '' });
    running = [];
  });
  afterEach(() => Promise.all(running.map(({ child, ended }) => child.kill('SIGKILL') && ended)));

  const options = (env) => ({
    cwd,
    env: { TMPDIR: path.join(cwd, 'tmp'), LOOPSCOPE_STALL_THRESHOLD: '150', ...env },
  });

  async function launch(env) {
    const app = startNode(['--require', 'loopscope/register', 'app.js', '--password=SECRET'], options(env));
    running.push(app);
    const [, port] = await app.printed(/on (\d+)/);
    const stall = () =>
      request(`http://127.0.0.1:${port}/orders/7?token=SECRET`, { headers: { cookie: 'SECRET' } });
    return { ...app, pid: app.child.pid, stall };
  }

  async function summaryOf(...args) {
    const { code, stderr } = await cli(['report', ...args], options());
    assert.equal(code, 0, stderr);
    return JSON.parse(fs.readFileSync(path.join(cwd, 'loopscope-report/summary.json')));
  }

  it('has a hang that was killed with its collector, the restart and its exit code, and no secret', async () => {
    const env = { LOOPSCOPE_DIR: 'año 1/histoire d’été' };
    const folder = path.join(cwd, env.LOOPSCOPE_DIR);
    const first = await launch(env);
    const askedAt = Date.now();
    await first.stall();
    const answeredAt = Date.now();
    first.child.stdin.write('hang');
    await eventually(() => /"type":"hang".*\["obey".*\n[\s\S]*"type":"counters".*\n/.test(textIn(folder)));
    first.child.kill('SIGSTOP');
    for (const pid of [...collectorsOf(first.pid), first.pid]) process.kill(pid, 'SIGKILL');
    await first.ended;
    const second = await launch(env);
    second.child.stdin.write('3');
    await second.ended;
    await eventually(() => textIn(folder).includes('"exitCode":3'));

    const summary = await summaryOf(folder);
    assert.deepEqual(eventsOf(summary), [
      [first.pid, 'start', undefined],
      [first.pid, 'killed', undefined],
      [second.pid, 'restart', undefined],
      [second.pid, 'exit', 3],
    ]);
    const [[work], [hang]] = ['work', 'obey'].map((name) => stallsOf(summary, name));
    assert.deepEqual([work.context.route, hang.unfinished], ['/orders/:id', true]);
    const { routes } = summary.threads.find(({ pid }) => pid === first.pid);
    assert.equal(routes.find(({ route }) => route === 'GET /orders/:id').requests, 1);
    // The middle, since each of three clocks is read to the millisecond.
    assertBetween(
      Date.parse(summary.startedAt) + work.origin + work.start + work.duration / 2,
      askedAt,
      answeredAt + 100,
    );
    assert.doesNotMatch(textIn(folder), /SECRET/);
  });

  it('has one start, one exit and each stall of a process whose recording is removed as it runs', async () => {
    const folder = path.join(cwd, 'history');
    const app = await launch({ LOOPSCOPE_DIR: folder });
    const recording = path.dirname((await app.printed(/into (.*)\n/))[1]);
    let stalls = 0;
    const stallUntilMoved = () =>
      eventually(() => app.stall().then(() => ++stalls && fs.existsSync(recording)));
    app.child.stdin.write('hang');
    await eventually(() => /"type":"hang".*\["obey"/.test(textIn(folder)));
    fs.rmSync(recording, { recursive: true });
    await eventually(() => collectorsOf(app.pid).length === 0);
    fs.writeFileSync(path.join(cwd, 'recover'), '');
    await stallUntilMoved();
    await eventually(() => textIn(folder).match(/"type":"stall"/g)?.length > stalls);
    fs.rmSync(recording, { recursive: true });
    await stallUntilMoved();
    app.child.stdin.write('3');
    const { stderr } = await app.ended;
    await eventually(() => textIn(folder).includes('"exitCode":3'));

    const summary = await summaryOf(folder);
    assert.deepEqual(eventsOf(summary), [
      [app.pid, 'start', undefined],
      [app.pid, 'exit', 3],
    ]);
    assert.equal(stallsOf(summary, 'work').length, stalls);
    assert.deepEqual(
      stallsOf(summary, 'obey').map(({ unfinished }) => unfinished),
      [false],
    );
    assert.doesNotMatch(stderr, /last-words/);
  });

  it('is private by default, outlives a kill with no collector, and goes at the next clean exit', async () => {
    const env = { LOOPSCOPE_STALL_THRESHOLD: '60000' };
    const killed = await launch(env);
    // The second shows that the first is over.
    await killed.stall();
    await killed.stall();
    assert.deepEqual(collectorsOf(killed.pid), []);
    killed.child.kill('SIGKILL');
    await killed.ended;
    const { stdout } = await cli(['report', '--list'], options());
    const [folder] = stdout.split('\n').filter((line) => line.startsWith(cwd + path.sep));
    const summary = await summaryOf(folder);
    assert.deepEqual(eventsOf(summary).at(-1), [killed.pid, 'killed', undefined]);
    assert.ok(summary.threads[0].delay.max >= 195);

    const next = await launch();
    await next.stall();
    await eventually(() => textIn(folder).includes(`"pid":${killed.pid},`));
    assert.equal(fs.statSync(path.dirname(folder)).mode & 0o777, 0o700);
    next.child.stdin.write('0');
    await next.ended;
    assert.deepEqual(fs.readdirSync(path.dirname(folder)), []);
  });

  it('shows the time in which its folder could not be written, which costs no log line', async () => {
    fs.writeFileSync(path.join(cwd, 'history'), '');
    const app = await launch({ LOOPSCOPE_DIR: 'history' });
    await app.printed(/The history has a gap/);
    await app.stall();
    await app.printed(/"function":"work"/);
    fs.rmSync(path.join(cwd, 'history'));
    await eventually(() =>
      /"type":"gap"[\s\S]*"type":"counters".*\n/.test(textIn(path.join(cwd, 'history'))),
    );
    app.child.stdin.write('0');
    const { code, stderr } = await app.ended;
    assert.deepEqual([code, logLines(stderr).filter(({ type }) => type === 'warning').length], [0, 1]);
    const summary = await summaryOf('history');
    assert.match(summary.missing.gaps[0].reason, /^ENOTDIR: not a directory$/);
    assert.ok(summary.missing.stalls + stallsOf(summary, 'work').length >= 1);
    assert.ok(summary.threads[0].delay.max >= 195);
  });

  it('is served as a page while it lives, to this machine only', async () => {
    const app = await launch({ LOOPSCOPE_PORT: '0', LOOPSCOPE_PROFILE: 'public' });
    const [, port] = await app.printed(/"port":(\d+)/);
    const url = `http://127.0.0.1:${port}/report`;
    await app.stall();
    await app.printed(/"function":"work"/);
    const page = await eventually(async () => {
      const { status, body } = await request(`${url}?since=10m`);
      return status === 200 && stallsOf(pageData(body), 'work').length > 0 && pageData(body);
    });
    assert.deepEqual(eventsOf(page), [[app.pid, 'start', undefined]]);
    const refused = [
      await request(url, { headers: { host: 'shop.example' } }),
      await request(`${url}?at=noon`),
    ];
    assert.deepEqual(
      refused.map(({ status }) => status),
      [403, 400],
    );
    app.child.stdin.write('0');
    await once(app.child, 'exit');
  });
});
