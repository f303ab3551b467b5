// The waits of requests and connections, in all that reports them.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const http2 = require('node:http2');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { WaitTable } = require('../../build-lib/model/wait-table.js');
const { tryBinding } = require('../../build-lib/monitor/addon.js');
const { assertBetween } = require('../support/bounds.js');
const { cli, cliPath } = require('../support/child.js');
const { logLines, parseMetrics, startRegistered } = require('../support/metrics.js');
const { isLinux, onLinux } = require('../support/systems.js');
const { assertQueued, crowd, startServer, times } = require('../support/waits.js');

const REQUEST_COUNT = 'loopscope_request_wait_seconds_count';
const sumOf = (items, numberOf) => items.reduce((total, item) => total + numberOf(item), 0);

/** Three requests of one route and one of another wait behind a block. */
async function holdUpFour(server) {
  const [blocker, ...clients] = await times(4, server.open);
  const result = await server.duringBlock(blocker, async () => [
    ...clients.map((client) => client.get('/victim')),
    (await server.getAfresh('/newcomer')).answer,
  ]);
  return { ...result, client: blocker };
}

function assertHeldUp({ requests, longest, routes }, { answers, blocker: { block } }) {
  assert.equal(requests, 4);
  assert.deepEqual(routes, [
    { route: 'GET /victim', requests: 3 },
    { route: 'GET /newcomer', requests: 1 },
  ]);
  assertQueued({ ...answers[0], block, queued: longest });
}

/** The mean of the three that `holdUpFour` sent first. */
function assertMeanWait(queued, { answers }) {
  const [first, , last] = answers;
  const handledAt = Math.max(...answers.map((answer) => answer.handledAt));
  assertQueued({ ...last, queued, handledAt, sent: { before: first.sent.before, after: last.sent.after } });
}

function assertWaitMetrics({ sum }, result) {
  const victim = { route: 'GET /victim' };
  assert.equal(sum('loopscope_request_wait_seconds_count', victim), 3);
  assert.equal(sum('loopscope_request_wait_seconds_bucket', { ...victim, le: '0.1' }), 0);
  assertMeanWait((sum('loopscope_request_wait_seconds_sum', victim) * 1000) / 3, result);
  assert.equal(sum('loopscope_request_wait_seconds_count', { route: 'GET /first' }), 4);
  assert.equal(sum('loopscope_accept_wait_seconds_count'), 5);
  assert.ok(sum('loopscope_accept_wait_seconds_bucket', { le: '0.1' }) <= 4);
  if (isLinux) assert.equal(sum('loopscope_accept_queue_limit'), 511);
}

const underRun = (...options) => ({ flags: [cliPath, 'run', '--out', 'out', ...options] });
const summaryIn = (cwd, folder = 'out') =>
  JSON.parse(fs.readFileSync(path.join(cwd, folder, 'summary.json'), 'utf8'));

describe('the requests that a stall held up', () => {
  it("are in register's log line, and in its histogram by route", async () => {
    const server = await startServer({ env: { LOOPSCOPE_PORT: '0', LOOPSCOPE_LOG_LIMIT: '100' } });
    await server.scrape();
    const result = await holdUpFour(server);
    await server.printed(/holdLoop/);
    assertWaitMetrics(await server.scrape(), result);
    assertWaitMetrics(await server.scrape(), result);
    const line = logLines((await server.stop()).stderr).find(({ caller }) => caller?.function === 'holdLoop');
    assertHeldUp(line.heldUp, result);
    assert.match(line.msg, /\. It held up 4 requests \(3 GET \/victim, 1 GET \/newcomer\) for up to /);
  });

  it('count for the block that they waited behind, in the log and in a run', async () => {
    const setUp = ({ doze }) => ({ '/long': () => doze(600) });
    const servers = [{ env: { LOOPSCOPE_LOG_LIMIT: '100' } }, underRun()].map(async (options) => {
      const server = await startServer({ setUp, ...options });
      const [blocker, victim] = await times(2, server.open);
      const afterLong = { get: (route) => blocker.send([route, '/long'])[0] };
      await server.duringBlock(afterLong, () => [victim.get('/victim')], '/later-block');
      return { ...server, ...(await server.stop()) };
    });
    const [registered, run] = await Promise.all(servers);
    for (const entries of [logLines(registered.stderr), summaryIn(run.cwd).culprits]) {
      const blockers = entries.filter(({ heldUp }) =>
        heldUp?.routes.some(({ route }) => route === 'GET /victim'),
      );
      assert.deepEqual(
        blockers.map(({ caller }) => caller?.function),
        ['holdLoop'],
      );
    }
  });

  it('include those of HTTP/2', async () => {
    const serve = () => {
      const fs = require('node:fs');
      const server = require('node:http2').createServer(function handle({ url }, response) {
        if (url === '/block') fs.readSync(0, Buffer.alloc(fs.writeSync(1, 'blocking\n')));
        response.end();
      });
      server.listen(0, '127.0.0.1', () => console.log('serving', server.address().port));
    };
    const app = startRegistered({ 'app.js': serve }, { env: { LOOPSCOPE_LOG_LIMIT: '100' } });
    const session = http2.connect(`http://127.0.0.1:${(await app.printed(/serving (\d+)/))[1]}`);
    const get = (route) => once(session.request({ ':path': route }).resume(), 'close');
    await get('/first');
    const blocked = get('/block');
    await app.printed(/blocking/);
    const victim = get('/victim');
    await sleep(300);
    app.child.stdin.write('\n');
    await Promise.all([blocked, victim]);
    const [line] = await app.printed(/^.*for GET \/block.*\n/m).finally(() => {
      session.destroy();
      app.child.kill();
    });
    assert.deepEqual(JSON.parse(line).heldUp?.routes, [{ route: 'GET /victim', requests: 1 }]);
  });

  it('include those later in the same poll, on a server so busy that most requests are skipped', async () => {
    const server = await startServer({ env: { LOOPSCOPE_LOG_LIMIT: '1000' } });
    const client = await server.open();
    const quick = (path, length) => Array(length).fill(path);
    for (let batch = 0; batch < 100; batch++) await Promise.all(client.send(quick('/often', 50)));
    await Promise.all(client.send(['/often', '/brief', ...quick('/victim', 20)]));
    await server.printed(/for GET \/brief.*\n/);
    const { heldUp } = logLines((await server.stop()).stderr).find(
      ({ context }) => context?.route === '/brief',
    );
    assert.deepEqual(heldUp?.routes[0], { route: 'GET /victim', requests: 20 });
  });

  it("are in the histograms of loopscope/prometheus and OpenTelemetry's producer", async () => {
    const exporters = () => {
      const loop = require('loopscope').monitor();
      const { metrics } = require('loopscope/prometheus').prometheus(loop);
      const producer = require('loopscope/opentelemetry').histogramProducer(loop);
      return { '/metrics': async () => [metrics(), await producer.collect()] };
    };
    const server = await startServer({ flags: [], setUp: exporters });
    const result = await holdUpFour(server);
    const [text, { resourceMetrics }] = (await result.client.get('/metrics')).result;
    await server.stop();
    assertWaitMetrics(parseMetrics(text), result);
    const { dataPoints } = resourceMetrics.scopeMetrics[0].metrics.find(
      ({ descriptor }) => descriptor.name === 'loopscope.request_wait',
    );
    const { value } = dataPoints.find(({ attributes }) => attributes['loopscope.route'] === 'GET /victim');
    assert.deepEqual([value.count, value.buckets.counts.length], [3, value.buckets.boundaries.length + 1]);
    assertMeanWait((value.sum * 1000) / 3, result);
  });

  it("are in a run's stall and culprit, with each route's latency divided, and again from its recording", async () => {
    const server = await startServer(underRun());
    const parked = (await server.open()).get('/park');
    await server.printed(/parked/);
    const result = await holdUpFour(server);
    const last = await server.open();
    for (const route of ['/resume', '/later', '/first']) await last.get(route);
    await parked;
    const { stderr } = await server.stop();
    assert.match(stderr, /held up 4 requests[\s\S]*Mean latency by route:/);
    await cli(['report', 'out', '--out', 'again'], { cwd: server.cwd });

    const { block } = result.blocker;
    const blockTime = block.end - block.start;
    for (const { threads, culprits } of [summaryIn(server.cwd), summaryIn(server.cwd, 'again')]) {
      const ofBlock = ({ caller }) => caller?.function === 'holdLoop';
      for (const list of [threads[0].stalls, culprits]) assertHeldUp(list.find(ofBlock).heldUp, result);
      const row = (route) => threads[0].latencies.find((each) => each.route === `GET ${route}`);
      assert.equal(row('/victim').requests, 3);
      assertMeanWait(row('/victim').queued, result);
      assert.ok(row('/block').own > blockTime / 2 && row('/block').blocked < blockTime / 2);
      assert.ok(row('/park').blocked >= blockTime * 0.95, JSON.stringify(row('/park')));
      const { own, blocked, rest } = row('/later');
      assert.ok(own + blocked + rest >= 98 && blocked + rest > own, JSON.stringify(row('/later')));
    }
  });
});

onLinux(describe)('the accept queue', () => {
  it('is the verdict when connections wait through many short iterations', async () => {
    const server = await startServer({ ...underRun('--threshold', '300'), setUp: crowd.setUp });
    const answers = await crowd.connect(server, 60);
    await server.stop();
    const { verdict, threads } = summaryIn(server.cwd);
    assert.equal(verdict.status, 'connections-queued');
    const { longestWait, longestQueue, limit } = threads[0].acceptQueue;
    const longest = Math.max(...answers.map(({ handledAt, sent }) => handledAt - sent.before));
    assertBetween(longestWait, 58 * crowd.ITERATION_MS * 0.95, longest + 5);
    assert.deepEqual([longestQueue, limit], [60, 511]);
    assert.match(verdict.detail, /Up to 60 were queued at once, of 511 allowed/);
  });

  it('is in the metrics, and in the wait of each request', async () => {
    const server = await startServer({ env: { LOOPSCOPE_PORT: '0', ASKS: 'all' }, setUp: crowd.setUp });
    const answers = await crowd.connect(server, 30);
    const { sum } = await server.scrape();
    await server.stop();
    for (const answer of answers) assertQueued(answer, answer.result);
    assert.equal(sum('loopscope_accept_queue_length'), 30);
    const queued = sumOf(answers, (answer) => answer.queued);
    assertBetween(sum('loopscope_accept_wait_seconds_sum') * 1000, queued / 2, queued + 50);
  });
});

describe('the table of waits', () => {
  it("names 50 routes, and fits in the thread's counters with the longest names", () => {
    const { waitTable, busy } = tryBinding().layout;
    const cells = new Float64Array(busy - waitTable);
    const table = new WaitTable(cells);
    for (let route = 0; route < 80; route++) table.addRequest(table.rowOf(`${route}é`.repeat(300)), 7);
    const routes = new WaitTable(cells).routes();
    assert.equal(routes.length, 51);
    assert.equal(routes[49][0], '49é'.repeat(300).slice(0, 200));
    assert.deepEqual([routes[50][0], routes[50][1][1], routes[50][1].at(-1)], ['other', 30, 210]);
  });

  it('remembers the longest queue for 30 to 60 s', () => {
    const table = new WaitTable();
    table.noteQueue(29_000, 200, 511);
    table.noteQueue(31_000, 5, 511);
    const lengths = [31_000, 59_000, 61_000, 91_000].map((now) => table.queue(now).length);
    assert.deepEqual(lengths, [200, 200, 5, 0]);
  });

  it('counts the requests of a busy server, and divides them fairly though it names few', async () => {
    const setUp = () => {
      let named = 0;
      const get = () => void named++;
      Object.defineProperty(require('node:http').IncomingMessage.prototype, 'route', { get });
      return { '/named': () => named };
    };
    const server = await startServer({
      setUp,
      env: { LOOPSCOPE_PORT: '0', LOOPSCOPE_STALL_THRESHOLD: '20000' },
    });
    const client = await server.open();
    const paths = Array.from({ length: 1000 }, (_, index) => (index % 4 ? '/often' : '/seldom'));
    const counted = async (route) => {
      const { select } = await server.scrapeUntil(({ select }) => select(REQUEST_COUNT).length > 0);
      return sumOf(select(REQUEST_COUNT, route && { route }), ({ value }) => value);
    };
    const isFair = async (sent) =>
      (await counted('GET /seldom')) > sent / 10 && (await counted('GET /often')) > sent / 2;
    let sent = 0;
    // The shares are a sample's, and come right as it grows.
    do for (let batch = 0; batch < 20; batch++) sent += (await Promise.all(client.send(paths))).length;
    while (!(await isFair(sent)));
    // Skipped requests are counted with the first that comes 20 ms later.
    await sleep(50);
    const { result: named } = await client.get('/named');
    await client.get('/last');
    assertBetween(await counted(), sent, sent + 3, 'requests');
    assert.ok(named < sent / 2, `${named} of ${sent} were named`);
    await server.stop();
  });
});
