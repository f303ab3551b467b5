const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { cli, folderWith, startNode } = require('../../support/child.js');
const { eventually, logLines, parseMetrics, request } = require('../../support/metrics.js');

// The sleep must have most of its callback, in which the first answer can take an emulated CPU 2 s.
const APP = `const cell = new Int32Array(new SharedArrayBuffer(4));
const server = require('http').createServer(function work(request, response) {
  Atomics.wait(cell, 0, 0, 5000);
  response.end();
}).listen(0, '127.0.0.1', () => console.log('on', server.address().port));
process.stdin.on('data', function obey(code) {
  if (code == 'hang') Atomics.wait(cell, 0, 0); else process.exit(+code);
});`;

describe('loopscope/register on Windows', () => {
  let cwd, running;
  beforeEach(() => {
    cwd = folderWith({ 'app.js': APP, 'temp/.keep': '' });
    running = [];
  });
  afterEach(() => Promise.all(running.map(({ child, ended }) => child.kill() && ended)));

  // With a forward slash, as Git's shell can leave it.
  const options = (env) => ({ cwd, env: { TEMP: `${cwd}/temp`, ...env } });

  async function launch(env) {
    const app = startNode(['app.js'], options({ NODE_OPTIONS: '--require loopscope/register', ...env }));
    running.push(app);
    const [, port] = await app.printed(/on (\d+)/);
    return { ...app, pid: app.child.pid, stall: () => request(`http://127.0.0.1:${port}/orders/7`) };
  }

  it('logs a block with its route, serves metrics and a report, and removes its recording at exit', async () => {
    const app = await launch({ LOOPSCOPE_PORT: '0' });
    const [, port] = await app.printed(/"port":(\d+)/);
    await app.stall();
    await app.printed(/"type":"stall".*"caller":\{"function":"work"/);
    const metrics = parseMetrics((await request(`http://127.0.0.1:${port}/metrics`)).body);
    assert.equal(metrics.sum('loopscope_pid'), app.pid);
    assert.ok(metrics.sum('loopscope_stalls_total') >= 1);
    await eventually(
      async () => /"work"/.test((await request(`http://127.0.0.1:${port}/report`)).body),
      100_000,
    );

    app.child.stdin.write('0');
    const { code, stderr } = await app.ended;
    const lines = logLines(stderr);
    const { caller, context } = lines.find(
      (line) => line.type === 'stall' && line.caller?.function === 'work',
    );
    assert.deepEqual([code, caller.line, context.route], [0, 3, '/orders/:id']);
    assert.deepEqual(
      lines.filter(({ type }) => type === 'warning'),
      [],
    );
    assert.deepEqual(
      lines.filter(({ cause }) => cause === 'suspended'),
      [],
    );
    // A collector that takes over 2 s to end, as it does here, leaves its history for a later start to remove.
    const left = () => fs.readdirSync(path.join(cwd, 'temp/loopscope-user-'), { recursive: true });
    await eventually(() => left().length <= 1);
  });

  it('keeps a history, in which the next process and report find a hang that was killed', async () => {
    const env = { LOOPSCOPE_DIR: 'año 1\\histoire d’été' };
    const first = await launch(env);
    await first.stall();
    // Or the hang could be the end of that stall.
    await first.printed(/"type":"stall".*"caller":\{"function":"work"/);
    first.child.stdin.write('hang');
    await first.printed(/"type":"hang".*"obey"/);
    first.child.kill();
    await first.ended;
    const second = await launch(env);
    await second.printed(/"type":"last-words".*"obey"/);
    second.child.stdin.write('3');
    assert.equal((await second.ended).code, 3);

    const { code, stderr } = await cli(['report', '--since', '1h', env.LOOPSCOPE_DIR], options());
    assert.equal(code, 0, stderr);
    const { history, threads } = JSON.parse(fs.readFileSync(path.join(cwd, 'loopscope-report/summary.json')));
    assert.deepEqual(
      history.events.slice(0, 3).map(({ pid, type }) => [pid, type]),
      [
        [first.pid, 'start'],
        [first.pid, 'killed'],
        [second.pid, 'restart'],
      ],
    );
    const stallOf = (name) =>
      threads.flatMap(({ stalls }) => stalls).find(({ caller }) => caller?.function === name);
    assert.deepEqual([stallOf('work').context.route, stallOf('obey').unfinished], ['/orders/:id', true]);
  });
});
