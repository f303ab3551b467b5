// Every millisecond of a real run goes to the callback that spent it, in every report.
const assert = require('node:assert/strict');
const { countRequests } = require('../../build-lib/agent/request-counts.js');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { computeFor } = require('../support/compute.js');
const { assertNested, pageData, record } = require('../support/recorded.js');
const { withStacks } = require('../support/stall-kit.js');
const { isLinux, onLinux } = require('../support/systems.js');

const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);

withStacks('a script whose source map is missing', () => {
  it('is said to have generated lines, once', async () => {
    const { summary, stdout, stderr } = await record(
      `function first() { ${computeFor(120)} }
      function second() { ${computeFor(120)} }
      setTimeout(() => setTimeout(second, 20, first()));
      //# sourceMappingURL=absent.map`,
    );
    assert.equal(summary.culprits.find(({ caller }) => caller).caller.mapFailure, 'missing');
    assert.equal(`${stdout}${stderr}`.match(/The source map of \S+ is missing/g).length, 1);
  });
});

describe('requests that block in one stall', () => {
  const ROUTES = { exportCsv: 'GET /export', checkPassword: 'GET /login' };
  let run;
  let clocks;

  before(async () => {
    run = await record(
      `const [http, net] = ['http', 'net'].map(require);
      function exportCsv() { ${computeFor(120)} }
      function checkPassword() { ${computeFor(80)} }
      const clocks = { exportCsv: 0, checkPassword: 0 };
      const paths = ['/export', '/login', '/login', '/login'];
      const sockets = [];
      let answered = 0;
      const server = http.createServer((request, response) => {
        const [work, began] = [request.url === '/export' ? exportCsv : checkPassword, performance.now()];
        work();
        clocks[work.name] += performance.now() - began;
        response.end();
        if (++answered === paths.length) setTimeout(() => process.exit(console.log(JSON.stringify(clocks))), 20);
      });
      let accepted = 0;
      server.on('connection', () => {
        if (++accepted < paths.length) return;
        const ask = (socket, index) => socket.write('GET ' + paths[index] + ' HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n');
        setTimeout(() => sockets.forEach(ask), 50);
      });
      server.listen(0, '127.0.0.1', () => {
        for (const _ of paths) sockets.push(net.connect(server.address().port, '127.0.0.1').resume());
      });`,
      ['--fail-on-stall'],
    );
    clocks = JSON.parse(run.stdout);
  });

  const culpritsOf = (name) => run.summary.culprits.filter(({ caller }) => caller?.function === name);
  const totalOf = (name) => sum(culpritsOf(name), ({ total }) => total);
  // Interrupts that a busy host delays are not sure of a block, which then goes by its route.
  const isUnsure = ({ exact }) => !isLinux && !exact;

  it('are each charged their own time and route, and named in the verdict and by the gate', () => {
    const { verdict, threads } = run.summary;
    assert.equal(threads[0].stalls.filter(({ context }) => context).length, 1);
    for (const [name, route] of Object.entries(ROUTES)) {
      // A block is the whole callback, which also parses the request and answers it.
      assertBetween(
        totalOf(name),
        clocks[name],
        clocks[name] + threads[0].blocked - clocks.exportCsv - clocks.checkPassword,
      );
      for (const { total, routes } of culpritsOf(name))
        assert.deepEqual(
          routes.map((each) => [each.route, each.time]),
          [[route, total]],
        );
      assert.ok(`${verdict.headline} ${verdict.detail}`.includes(name));
      const line = `\n  ${isUnsure(culpritsOf(name)[0]) ? `${route} via ` : ''}${name} `;
      assert.ok(run.stderr.split('over its limit')[1].includes(line), run.stderr);
    }
    const logins = culpritsOf('checkPassword');
    assertBetween(logins.length, 1, logins.some(isUnsure) ? 2 : 1);
    assert.deepEqual([logins[0].count, sum(logins, ({ blocks }) => blocks)], [1, 3]);
    assert.match(logins[0].source, /^function checkPassword/);
  });

  it('have one total in the rows, the cards and both flame graphs, and the rows add up to the busy time', () => {
    const [{ topFunctions, snapshot }] = run.summary.threads;
    assertNear(
      sum(topFunctions, ({ time }) => time),
      snapshot.busyTime,
      0.1,
    );
    const {
      threads: [page],
      culprits: cards,
    } = pageData(run.read('report.html'));
    const timeIn = ({ frame, time, children }, name) =>
      frame.function === name ? time : sum(children, (child) => timeIn(child, name));
    for (const name of Object.keys(ROUTES)) {
      const { total } = topFunctions.find(({ caller }) => caller?.function === name);
      assertBetween(total, totalOf(name) / 2, totalOf(name) + 0.01, name);
      for (const tree of [page.stallTree, page.busyTree]) assertNear(timeIn(tree, name), total, 0.1, name);
      assertNear(cards.find(({ caller }) => caller?.function === name).functionTotal, total, 0.1, name);
    }
  });

  it('are counted by route', () => {
    const counts = run.summary.threads[0].routes.map(({ route, requests }) => [route, requests]);
    assert.deepEqual(Object.fromEntries(counts), { 'GET /export': 1, 'GET /login': 3 });
  });

  it("leave loopscope's own frames out of the page", () => {
    assert.doesNotMatch(JSON.stringify(pageData(run.read('report.html'))), /dist[\\/]+\w+\.js/);
  });

  it('are slices of their own in the trace', () => {
    const named = (name) => run.events.filter((event) => event.name === `block: ${name}`);
    for (const [name, route] of Object.entries(ROUTES)) {
      assertNear(
        sum(named(name), ({ dur }) => dur / 1000),
        totalOf(name),
        0.01,
      );
      assert.ok(named(name).every(({ args }) => args.route === route));
    }
    assertNested(run.events);
  });
});

describe('the count of requests', () => {
  it('stays within 2% through a million of them in a fixed order, in few records', () => {
    const source = {};
    const [rare, common] = ['GET /rare', 'GET /common'].map((route) => ({ name: () => route }));
    const records = [];
    countRequests(source, 50, (record) => records.push(record));
    for (let request = 0; request < 1e6; request++) source.onAnswer(request % 10 === 0 ? rare : common);
    const countOf = (route) => records.findLast((record) => record.route === route).count;
    assertNear(countOf('GET /rare'), 100_000, 2000);
    assertNear(countOf('GET /common'), 900_000, 18_000);
    assert.ok(records.length < 2000, `${records.length} records`);
  });
});

withStacks('time without a frame of the user', () => {
  onLinux(it)(
    "is named after its activity, with advice that fits, when a worker's large message arrives",
    async () => {
      const { summary } =
        await record(`const { Worker, isMainThread, parentPort } = require('worker_threads');
      if (isMainThread) new Worker(__filename).on('message', () => {});
      else parentPort.postMessage(Array.from({ length: 300_000 }, (_, id) => ({ id, place: { name: 'n' + id } })));`);
      const { name, advice } = summary.culprits.find(({ inWorker, activity }) => !inWorker && activity);
      assert.equal(name, "Receiving a worker's message");
      assert.match(advice, /Send less.*transfer an ArrayBuffer/);
      const [{ topFunctions, gcTime }] = summary.threads;
      const timeOf = (row) => topFunctions.find((each) => each.name === row)?.time;
      assert.ok(timeOf("(receiving a worker's message)") > 0);
      assert.ok(timeOf('(garbage collector)') > gcTime / 10, JSON.stringify(topFunctions));
    },
  );

  onLinux(it)('is one row for all the lines of an anonymous function', async () => {
    const { summary } = await record(`let calls = 0;
      const timer = setInterval(() => {
        if (++calls === 1) { ${computeFor(100)} }
        else { ${computeFor(100)} clearInterval(timer); }
      }, 20);`);
    const isAnonymous = ({ caller }) => caller?.function === '' && caller.line > 2;
    assert.deepEqual(
      summary.culprits.filter(isAnonymous).map(({ blocks }) => blocks),
      [2],
    );
    assert.equal(summary.threads[0].topFunctions.filter(isAnonymous).length, 1);
  });

  onLinux(it)('is two rows and two culprits for two functions of one name in one file', async () => {
    const { summary } = await record(`const page = { render() { ${computeFor(100)} } };
      const mail = { render() { ${computeFor(100)} } };
      setTimeout(() => [page, mail].map(({ render }) => setImmediate(render)), 5);`);
    for (const rows of [summary.culprits, summary.threads[0].topFunctions]) {
      const renders = rows.filter(({ caller }) => caller?.function === 'render');
      assert.deepEqual(renders.map(({ caller }) => caller.line).sort(), [1, 2]);
    }
  });
});
