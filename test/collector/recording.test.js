// The recording that --out saves, and `loopscope report`.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { gunzipSync, gzipSync, constants } = require('node:zlib');
const { transformSync } = require('esbuild');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { cli, folderWith } = require('../support/child.js');
const { computeFor } = require('../support/compute.js');
const { busyFor, record, startRecording } = require('../support/recorded.js');
const { isLinux } = require('../support/systems.js');

const FILE = 'recording.jsonl.gz';
const SAMPLE = fs.readFileSync(path.join(__dirname, '../support/recording-v1.jsonl'), 'utf8');

async function report(cwd, ...args) {
  const ended = await cli(['report', ...args], { cwd });
  const summary = () => JSON.parse(fs.readFileSync(path.join(cwd, 'out/summary.json')));
  return { ...ended, summary };
}
const reportOn = (bytes, ...flags) => report(folderWith({ [`out/${FILE}`]: bytes }), 'out', ...flags);

describe('a saved recording', () => {
  it('gives the same text and files again, once the sources and their maps are gone', async () => {
    const source = `import { Worker } from 'node:worker_threads';
      function priceOrders(): void {
        ${computeFor(200)}
      }
      setTimeout(priceOrders, 10);
      setTimeout(() => new Worker('setTimeout(() => {}, 50)', { eval: true }), 20);`;
    const options = { loader: 'ts', format: 'cjs', minify: true, sourcemap: true, sourcefile: 'shop.ts' };
    const { code, map } = transformSync(source, options);
    const files = { 'app.js': `${code}//# sourceMappingURL=app.map`, 'app.map': map, 'shop.ts': source };
    const { cwd, out, stderr } = await record(files, ['--profile']);
    assert.match(stderr, / \(shop\.ts:3\).*\n.*\n +3 \| for \(const since/);
    if (isLinux) assert.match(stderr, /priceOrders \(shop\.ts:3\)/);

    for (const name of Object.keys(files)) fs.rmSync(path.join(cwd, name));
    const again = await report(cwd, 'out', '--out', 'again');
    assert.equal(again.code, 0);
    assert.equal(again.stderr.split('Report:')[0], stderr.split('Report:')[0]);
    const names = fs.readdirSync(out).filter((name) => name !== FILE);
    assert.equal(names.length, 5);
    for (const name of names)
      assert.ok(
        fs.readFileSync(path.join(cwd, 'again', name)).equals(fs.readFileSync(path.join(out, name))),
        name,
      );
  });

  it('has the stalls and the hang so far after loopscope and the program are killed', async () => {
    const running = startRecording(
      `function earlier() { ${busyFor(150)} }
      function stuck() { for (;;); }
      setTimeout(() => setTimeout(stuck, 20, earlier()));
      console.log(process.env.LOOPSCOPE_RUN, process.cwd());`,
      [],
      { detached: true },
    );
    const [, settings, cwd] = await running.printed(/^({.*}) (.*)\n/);
    const file = path.join(cwd, 'out', FILE);
    const saved = () =>
      fs.existsSync(file) ? gunzipSync(fs.readFileSync(file), { finishFlush: constants.Z_SYNC_FLUSH }) : '';
    while (!/"hang".*"stuck".*\n(.*\n){5}/.test(saved()) && running.child.signalCode === null)
      await sleep(50);
    process.kill(-running.child.pid, 'SIGKILL');
    await running.ended;
    for (const folder of JSON.parse(settings).folders) fs.rmdirSync(folder);

    const { code, stderr, summary } = await report(cwd, 'out', '--fail-on-stall');
    assert.equal(code, 1);
    assert.match(stderr, /^loopscope: .* gives only the first .*: it breaks off before the end of the run\n/);
    const stalls = summary().threads[0].stalls.filter(({ culprit }) => culprit);
    assert.deepEqual(
      stalls.map(({ culprit, unfinished }) => [culprit.function, unfinished]),
      [
        ['earlier', false],
        ['stuck', true],
      ],
    );
    assert.equal(stalls[1].causes['sync-wait'] < stalls[1].duration / 4, true);
  });

  it('opens in version 1, also with a BOM, CRLF and an unknown entry, and is held to a budget', async () => {
    const edited = `\uFEFF${SAMPLE.replace('\n', '\n{"type":"later"}\n').replaceAll('\n', '\r\n').trimEnd()}`;
    const [plain, strict] = await Promise.all([
      reportOn(gzipSync(SAMPLE)),
      reportOn(gzipSync(edited), '--budget', 'delay.max=50'),
    ]);
    assert.deepEqual([plain.code, strict.code], [0, 1]);
    assert.match(strict.stderr, /delay\.max is .* over its limit .*\n {2}priceOrders \(app\.js:1\)/);
    assert.deepEqual(strict.summary(), plain.summary());
    const { verdict, exit, culprits, threads } = plain.summary();
    assert.deepEqual([verdict.status, exit.code, culprits[0].count], ['blocked', 0, 1]);
    assert.match(culprits[0].source, /^function priceOrders/);
    assertBetween(threads[0].delay.max, 80, 100);
  });

  it("has a hypervisor's share of the busy time as waiting for a CPU, and not as unknown", async () => {
    const rowsWith = async (fields) => {
      const { summary } = await reportOn(gzipSync(SAMPLE.replace('"type":"exit"', `$&${fields}`)));
      const timeOf = (row) => summary().threads[0].topFunctions.find(({ name }) => name === row).time;
      return ['(unknown)', '(waiting for a CPU)'].map(timeOf);
    };
    const [[unknown, waiting], stolen] = await Promise.all(['', ',"stolenShare":0.1'].map(rowsWith));
    // The sample is busy for 15 ms outside its one block.
    assertNear(unknown - stolen[0], 1.5, 0.05, 'the time that is no longer unknown');
    assertNear(stolen[1] - waiting, 1.5, 0.05, 'the added wait');
  });

  it('is read up to its damage, which is named', async () => {
    const at = SAMPLE.indexOf('\n', SAMPLE.indexOf('"type":"source"')) + 1;
    const [head, tail] = [SAMPLE.slice(0, at), SAMPLE.slice(at)];
    const cases = [
      [gzipSync(SAMPLE).subarray(0, -30), /it breaks off/],
      [gzipSync(`${head}garbage\n${tail}`), /damaged at line \d+ \(it is not a JSON object\)/],
      [gzipSync(head + tail.replace('"stack":0', '"stack":99')), /\(samples\[\d+\]\.stack must be an index/],
      [
        gzipSync(head + tail.replace(/"waitTime":[\d.]+/, '"waitTime":"1"')),
        /change\.waitTime must be a number/,
      ],
      [gzipSync(SAMPLE + SAMPLE), /more follows its end/],
    ];
    await Promise.all(
      cases.map(async ([bytes, flaw]) => {
        const { code, stderr, summary } = await reportOn(bytes);
        assert.equal(code, 0, stderr);
        assert.match(stderr.split('\n')[0], flaw);
        assert.equal(summary().culprits[0].caller.function, 'priceOrders');
      }),
    );
  });

  it('is refused in one line if it is missing, foreign, newer or has nothing left', async () => {
    const cases = [
      [report(folderWith(), '.'), /no such file; "loopscope run --out" saves one/],
      [report(folderWith()), /expected one folder/],
      [reportOn(''), /not a recording of loopscope/],
      [reportOn('{"format":"loopscope.summary"}'), /not a recording of loopscope/],
      [reportOn(gzipSync('a,b\n1,2\n')), /not a recording of loopscope/],
      [reportOn(gzipSync(SAMPLE.replace('"version":1', '"version":2'))), /version 2.*upgrade loopscope/],
      [reportOn(gzipSync(SAMPLE.split('\n')[0])), /breaks off/],
      [
        cli(['run', '--out', '.', 'a.js'], { cwd: folderWith({ 'a.js': '', [FILE]: 'mine' }) }),
        /not written by loopscope/,
      ],
    ];
    for (const [ended, message] of cases) {
      const { code, stderr } = await ended;
      assert.deepEqual([code, stderr.split('\n').length], [2, 2], stderr);
      assert.match(stderr, message);
    }
  });

  it('is whole even if the program removes the folder midway', async () => {
    const { cwd, summary } = await record(`const fs = require('fs');
      const waiting = setInterval(() => {
        if (!fs.existsSync('out/${FILE}')) return;
        fs.rmSync('out', { recursive: true });
        clearInterval(waiting);
      }, 20);`);
    assert.deepEqual((await report(cwd, 'out')).summary(), summary);
  });
});

describe('a recorded server', () => {
  it('has its busy time by route and by function, and the route of a stall', async () => {
    const { summary } = await record(`const http = require('http');
      const work = (ms) => { for (const from = process.cpuUsage(); process.cpuUsage(from).user < ms * 1000; ); };
      const server = http.createServer(function handle(request, response) {
        work(request.url === '/heavy' ? 300 : 10);
        response.end();
      });
      server.listen(0, '127.0.0.1', async () => {
        for (const path of ['/heavy', ...Array(8).fill('/light?page=1')])
          await new Promise((done) => http.get({ host: '127.0.0.1', port: server.address().port, path, agent: false }, (answer) => answer.resume().on('end', done)));
        server.close();
      });`);
    const [{ routes, topFunctions, snapshot }] = summary.threads;
    const total = (items) => items.reduce((sum, { time }) => sum + time, 0);
    assert.deepEqual(
      routes.map(({ route }) => route),
      ['GET /heavy', 'GET /light'],
    );
    assert.ok(total(routes) <= snapshot.busyTime);
    assertBetween(total(topFunctions) / snapshot.busyTime, 0.99, 1.01);
    assert.ok(summary.culprits.some((culprit) => culprit.routes[0]?.route === 'GET /heavy'));
  });
});

describe('a recorded worker', () => {
  it('is idle while it waits in Atomics.wait for a task, up to its termination', async () => {
    const { summary } = await record(`const { Worker, isMainThread, parentPort } = require('worker_threads');
      if (isMainThread) {
        const worker = new Worker(__filename, { name: 'pool' }).on('message', () => setTimeout(() => worker.terminate(), 400));
        worker.postMessage('task');
      } else {
        parentPort.on('message', () => {
          parentPort.postMessage('done');
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
        });
      }`);
    const { snapshot, stalls, name } = summary.threads[1];
    assert.equal(name, 'threadName' in require('node:worker_threads') ? 'pool' : '');
    assert.ok(snapshot.waitTime > 300, `${snapshot.waitTime} of ${snapshot.elapsed}`);
    assert.ok(!stalls.some(({ unfinished }) => unfinished));
  });
});
