const assert = require('node:assert/strict');
const fs = require('node:fs');
const { Snapshot } = require('../../dist/index.js');
const { traceOf } = require('../../build-lib/report/trace.js');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { computeFor } = require('../support/compute.js');
const {
  assertNested,
  busyFor,
  HOSTILE_NAME,
  HOSTILE_PROGRAM,
  pageData,
  record,
} = require('../support/recorded.js');
const { shopRun } = require('../support/shop-run.js');

const sum = (values) => values.reduce((total, value) => total + value, 0);
const stallOf = (thread, name) => thread.stalls.find(({ culprit }) => culprit?.function === name);
const culpritNamed = (summary, name) => summary.culprits.find(({ culprit }) => culprit?.function === name);

describe('loopscope run --out', () => {
  describe('for a program with a worker and a child process', () => {
    let run;
    let threads;

    // Each block starts only after the one before it has ended.
    before(async () => {
      run = await record({
        'app.js': `function inMain() {
            const start = performance.now();
            ${computeFor(400)}
            console.log(JSON.stringify({ start, end: performance.now() }));
          }
          setTimeout(inMain, 30);
          setTimeout(() => {}, 31);
          setTimeout(() => {
            new (require('worker_threads').Worker)('./job.js').on('exit', () => require('child_process').fork('./job.js'));
          }, 500);`,
        'job.js': `function inJob() {\n${computeFor(120)}\n}\nsetTimeout(inJob, 20);`,
      });
      const [main] = run.summary.threads.filter(({ script }) => script.endsWith('app.js'));
      const worker = run.summary.threads.find(({ threadId }) => threadId > 0);
      threads = { main, worker, child: run.summary.threads.find(({ pid }) => pid !== main.pid) };
    });

    it('writes its files and says where', () => {
      assert.deepEqual(fs.readdirSync(run.out), [
        'recording.jsonl.gz',
        'report.html',
        'summary.json',
        'trace.json',
      ]);
      assert.match(run.stderr, /Report: out.report\.html/);
    });

    it('has the stall around the block that the program timed, with its source line', () => {
      const block = JSON.parse(run.stdout);
      const { start, duration, phase, stack } = stallOf(threads.main, 'inMain');
      assert.ok(start <= block.start && start + duration >= block.end);
      assert.equal(phase, 'timers');
      assert.ok(stack.some((frame) => frame.function === 'listOnTimeout'));
      assert.equal(culpritNamed(run.summary, 'inMain').source, computeFor(400));
      assert.equal(culpritNamed(run.summary, 'inJob').count, 1);
    });

    it('puts all threads on named tracks and one clock, with no overlap', () => {
      assertNested(run.events);
      const named = (kind) => run.events.filter(({ name }) => name === kind);
      const tracks = new Map(named('thread_name').map(({ tid, args }) => [tid, args.name]));
      assert.deepEqual(
        named('process_name')
          .map(({ args }) => args.name)
          .sort(),
        ['app.js', 'job.js'],
      );
      const stalls = run.events.filter(({ name }) => /^stall: in/.test(name)).sort((a, b) => a.ts - b.ts);
      assert.deepEqual(
        stalls.map(({ pid, tid, name }) => [pid, tracks.get(tid), name]),
        [
          [threads.main.pid, 'main thread: stalls', 'stall: inMain'],
          [threads.main.pid, `worker ${threads.worker.threadId}: stalls`, 'stall: inJob'],
          [threads.child.pid, 'main thread: stalls', 'stall: inJob'],
        ],
      );
      assert.ok(stalls[0].ts + stalls[0].dur < stalls[1].ts && stalls[1].ts + stalls[1].dur < stalls[2].ts);
      assert.match(stalls[0].args.culprit, /^inMain \(app\.js:3:/);
    });

    it('has slices that add up to the snapshot, the late timer, and counters', () => {
      const { pid, snapshot } = threads.child;
      const time = (name) =>
        sum(
          run.events.filter((event) => event.pid === pid && event.name === name).map(({ dur }) => dur / 1000),
        );
      assertNear(time('wait'), snapshot.waitTime, 0.01);
      assertNear(time('timers'), Snapshot.fromJSON(snapshot).phases.timers.sum, 0.01);
      const block = JSON.parse(run.stdout);
      const late = run.events.find(({ name, args }) => name === 'late timeout' && args.delay === 31);
      assert.ok(late.args.lateness > (block.end - block.start) * 0.8);
      const delays = run.events.filter(
        (event) => event.pid === threads.main.pid && event.name === 'main thread: delay (ms)',
      );
      assertNear(
        Math.max(...delays.map(({ args }) => args.longest)),
        threads.main.delay.max,
        threads.main.delay.max / 50,
      );
    });

    it("gives the page a flame graph of each thread's time in stalls", () => {
      const page = pageData(run.read('report.html'));
      assert.equal(page.threads.length, 3);
      for (const { stallTree, stalls } of page.threads) {
        assert.ok(stalls.length > 0);
        assertNear(stallTree.time, sum(stalls.map(({ duration }) => duration)), 0.05);
      }
    });
  });

  it('folds a long run, but not a stall or what led up to it, and says so', async () => {
    const { summary, events, read } = await record(`let turns = 0;
      function midway() { ${computeFor(150)} }
      (function turn() { if (++turns === 200_000) midway(); if (turns < 400_000) setImmediate(turn); })();`);
    const [thread] = summary.threads;
    assertBetween(thread.folded.iterations, 380_000, thread.snapshot.iterations - 100);
    const { iteration } = stallOf(thread, 'midway');
    const checked = new Set(events.filter(({ name }) => name === 'check').map(({ args }) => args.iteration));
    for (let near = iteration - 8; near <= iteration; near++)
      assert.ok(checked.has(near), `iteration ${near}`);
    const covered = sum(
      events.filter(({ cat }) => /^(phase|wait|folded)$/.test(cat)).map(({ dur }) => dur / 1000),
    );
    assertNear(covered, thread.snapshot.elapsed, 0.01);
    assertNested(events);
    assert.match(
      pageData(read('report.html')).folded[0],
      new RegExp(`${thread.folded.iterations.toLocaleString('en-US')} were folded`),
    );
  });

  it('keeps the longest 1,000 stalls and counts them all', async () => {
    const { summary, read } = await record(
      `let turns = 0;
      function longest() { ${computeFor(200)} }
      (function turn() { if (++turns === 5) longest(); ${busyFor(0.6)} if (turns < 1100) setImmediate(turn); })();`,
      ['--threshold', '0.5'],
    );
    const [thread] = summary.threads;
    assert.equal(thread.stalls.length, 1000);
    assert.ok(stallOf(thread, 'longest'));
    assert.ok(thread.folded.stalls >= 90);
    // A stall can have several culprits, but none of its time has two.
    assert.ok(sum(summary.culprits.map(({ count }) => count)) >= 1000 + thread.folded.stalls);
    assert.ok(sum(summary.culprits.map(({ total }) => total)) <= thread.blocked + 0.01);
    const page = pageData(read('report.html'));
    assert.match(page.folded.join(), new RegExp(`leaves out ${thread.folded.stalls} shorter`));
    assert.equal(sum(page.threads[0].timeline.unlisted), thread.folded.stalls);
  });

  it('keeps markup and terminal escapes as text', async () => {
    const { summary, stderr, read } = await record(HOSTILE_PROGRAM);
    assert.ok(culpritNamed(summary, HOSTILE_NAME));
    const html = read('report.html');
    assert.equal(html.match(/<\/script/gi).length, 2);
    assert.ok(pageData(html).culprits.some(({ name }) => name.startsWith('</script><img')));
    for (const text of [stderr, html, read('trace.json'), read('summary.json')])
      assert.ok(!text.includes('\x1b'));
  });

  it('ships the licences of what the page bundles', () => {
    const script = fs.readFileSync(require.resolve('../../dist/report/page/main.js'), 'utf8');
    for (const notice of [
      /^uplot \d.*\n\nThe MIT License/m,
      /^d3-flame-graph \d.*\n\nApache License/m,
      /^d3-selection \d.*\n\nCopyright/m,
    ])
      assert.match(script, notice);
  });
});

describe('trace.json', () => {
  const { traceEvents } = traceOf(shopRun());
  const named = (name) => traceEvents.filter((event) => event.name === name);

  it("has a stall's caller, kind and route", () => {
    const { caller, culprit, kind, route, callbacks } = named('stall: exportOrders')[0].args;
    assert.deepEqual(
      [caller, culprit, kind, route, callbacks],
      [
        'exportOrders (app.js:4:1)',
        'baseClone (node_modules/lodash/lodash.js:2662:1)',
        'block',
        'GET /orders/:id/export',
        1,
      ],
    );
    assert.equal(named('stall: Many short callbacks')[0].args.kind, 'overload');
  });

  it("counts the thread pool's delay and GC, where they were measured", () => {
    const highest = (name, key) => Math.max(...named(name).map(({ args }) => args[key]));
    assert.equal(highest('main thread: thread pool delay (ms)', 'longest'), 900);
    assert.equal(highest('main thread: garbage collection (%)', 'paused'), 30);
    const workerCounters = traceEvents.filter(
      ({ ph, name }) => ph === 'C' && name.startsWith('worker 1 "thumbnails"'),
    );
    assert.ok(workerCounters.length > 0 && !workerCounters.some(({ name }) => /pool|garbage/.test(name)));
  });
});

describe('loopscope run --out --profile', () => {
  function timeIn({ nodes, samples, timeDeltas }, name) {
    const named = new Set(
      nodes.filter(({ callFrame }) => callFrame.functionName === name).map(({ id }) => id),
    );
    for (const id of named) for (const child of nodes[id - 1].children ?? []) named.add(child);
    return sum(timeDeltas.filter((_, index) => named.has(samples[index]))) / 1000;
  }

  it('writes one whole profile for each thread, with the waits as idle time', async () => {
    const { summary, read } = await record(
      {
        'app.js': `function early() { ${computeFor(150)} }
          function late() { ${computeFor(30)} }
          setTimeout(early);
          setTimeout(late, 1300);
          new (require('worker_threads').Worker)('./job.js');`,
        'job.js': `(function inWorker() { ${computeFor(100)} })();`,
      },
      ['--profile'],
    );
    const [main, worker] = summary.threads.map(({ profile }) => JSON.parse(read(profile)));
    for (const { nodes, samples, timeDeltas, startTime, endTime } of [main, worker]) {
      assert.deepEqual(
        nodes.flatMap(({ children = [] }) => children).sort((a, b) => a - b),
        nodes.slice(1).map(({ id }) => id),
      );
      assert.equal(sum(nodes.map(({ hitCount }) => hitCount)), samples.length);
      assert.ok(timeDeltas.length === samples.length && timeDeltas.every((delta) => delta > 0));
      assert.ok(startTime + sum(timeDeltas) <= endTime);
    }
    assert.ok(timeIn(main, 'early') > 0 && timeIn(main, 'late') > 0 && timeIn(worker, 'inWorker') > 0);
    assert.equal(timeIn(main, 'inWorker'), 0);
    assert.ok(timeIn(main, '(idle)') > summary.threads[0].snapshot.waitTime / 2);
    assert.equal(Snapshot.fromJSON(summary.threads[0].snapshot).timerLateness.count, 2);
  });

  it('keeps the profile of a killed program', async () => {
    const { summary, read } = await record(
      `function brief() { ${computeFor(30)} }
      brief();
      setTimeout(() => process.kill(process.pid, 'SIGKILL'), 1000);`,
      ['--profile'],
    );
    assert.ok(timeIn(JSON.parse(read(summary.threads[0].profile)), 'brief') > 0);
  });
});
