const assert = require('node:assert/strict');
const { topFunctions } = require('../../build-lib/analysis/top-functions.js');
const { verdictOn } = require('../../build-lib/analysis/verdict.js');
const { EMPTY } = require('../../build-lib/model/histogram.js');
const { blameOf } = require('../../build-lib/model/names.js');
const {
  culpritsOf,
  flameOf,
  frame,
  histogramOf,
  runOf,
  stallOfBlocks,
  stallWith,
} = require('../support/runs.js');

const exportOrders = frame('exportOrders');
const lodash = (name) => frame(name, 'node_modules/lodash/lodash.js', 2700);
const request = (route) => ({ method: 'GET', route });
const times = (count, fields) => Array.from({ length: count }, () => stallWith(fields));
const verdictFor = (stalls, thread, run) => verdictOn(runOf([{ stalls, ...thread }], run));

describe('blame', () => {
  it("leads with the user's own line, and names the library after it", () => {
    const scoped = frame('', 'node_modules/.pnpm/a@1/node_modules/@scope/a/index.js');
    for (const [blame, words] of [
      [
        { caller: exportOrders, culprit: lodash('baseClone') },
        'exportOrders (app.js:4) via lodash baseClone',
      ],
      [{ caller: exportOrders, culprit: exportOrders, context: request('/a') }, 'exportOrders (app.js:4)'],
      [
        { caller: frame(''), culprit: scoped, context: request('/a/:id') },
        'GET /a/:id (app.js:4) via @scope/a',
      ],
      [{ caller: frame(''), culprit: frame(''), context: 'any store' }, 'app.js:4'],
      [
        { caller: null, culprit: lodash('baseClone') },
        'lodash baseClone (node_modules/lodash/lodash.js:2700)',
      ],
      [{ caller: frame('\x1b[2J'), culprit: null }, '\\u001b[2J (app.js:4)'],
      [{ caller: null, culprit: null }, null],
    ])
      assert.equal(blameOf(blame, '/app'), words);
  });

  it('gives two callers of one library two groups, wherever in it they were caught', () => {
    const stalls = [exportOrders, frame('importOrders')].flatMap((caller) =>
      ['baseClone', 'keys', 'assign'].map((name) => stallWith({ caller, culprit: lodash(name) })),
    );
    assert.deepEqual(
      culpritsOf(stalls).map((each) => [each.caller.function, each.count]),
      [
        ['exportOrders', 3],
        ['importOrders', 3],
      ],
    );
  });

  it('keeps workers and each kind apart, and names no code for overload or loading', () => {
    const groups = culpritsOf(
      [{}, { threadId: 1 }, { kind: 'expected' }, { kind: 'overload' }, { kind: 'loading' }].map((fields) =>
        stallWith({ caller: exportOrders, ...fields }),
      ),
    );
    assert.deepEqual(
      groups.map((each) => each.caller),
      [exportOrders, exportOrders, exportOrders, null, null],
    );
  });

  it('adds up causes, phases and routes, and advises on what took the most time', () => {
    const [group] = culpritsOf([
      stallWith({
        caller: exportOrders,
        duration: 300,
        causes: { 'sync-wait': 300 },
        phase: 'timers',
        context: request('/a'),
      }),
      ...times(5, { caller: exportOrders, context: request('/b') }),
    ]);
    const { causes, phases, routes, diagnosis, phase, longest, advice } = group;
    assert.deepEqual([causes.cpu, causes['sync-wait'], phases], [500, 300, { timers: 300, poll: 500 }]);
    assert.deepEqual(routes, [
      { route: 'GET /b', count: 5, time: 500 },
      { route: 'GET /a', count: 1, time: 300 },
    ]);
    assert.deepEqual([diagnosis, phase, longest], ['cpu', 'poll', 300]);
    assert.match(advice, /computes for too long/);
  });

  it("counts busy time in Node and in libraries for the user's function that called them", () => {
    const flame = flameOf([
      frame('all'),
      0,
      [
        frame('emit', 'node:events'),
        5,
        [exportOrders, 10, [lodash('baseClone'), 30, [frame('parse', 'node:url'), 20]], [frame('helper'), 7]],
        [lodash('debounced'), 9, [exportOrders, 1]],
      ],
    ]);
    assert.deepEqual(
      topFunctions(flame, '/app').map(({ name, time }) => [name, time]),
      [
        ['exportOrders (app.js:4) via lodash baseClone', 61],
        ['lodash debounced (node_modules/lodash/lodash.js:2700)', 9],
        ['helper (app.js:4)', 7],
        ['emit (node:events:4)', 5],
      ],
    );
  });
});

describe('the parts of a stall', () => {
  const login = { caller: frame('checkPassword'), duration: 80, context: request('/login') };
  const totalsOf = (stalls) =>
    culpritsOf(stalls).map(({ name, count, blocks, total }) => [name, count, blocks, total]);

  it('are each charged their own time, and the short callbacks theirs once that is a stall in itself', () => {
    const blocks = [{ caller: exportOrders, duration: 120 }, login, login, { ...login, duration: 20 }];
    assert.deepEqual(totalsOf([stallOfBlocks(blocks, 30), stallOfBlocks(blocks, 60)]), [
      ['checkPassword (app.js:4)', 2, 6, 360],
      ['exportOrders (app.js:4)', 2, 2, 240],
      ['Many short callbacks', 1, 1, 60],
    ]);
  });

  it('blame no short callback for a block that a busy host made', () => {
    const held = { caller: exportOrders, duration: 200, causes: { descheduled: 190, cpu: 10 } };
    assert.deepEqual(totalsOf([stallOfBlocks([held, { ...login, duration: 15 }])]), [
      ['Waiting for a CPU', 1, 1, 200],
    ]);
  });

  it('go by the route or the package where no function of the user has most of the time', () => {
    const react = (name) => frame(name, 'node_modules/react-dom/server.js');
    const thin = (fields) =>
      ['Xa', 'Yb', 'Zc'].map((name) => stallWith({ exact: false, starvation: true, ...fields(name) }));
    for (const [fields, name] of [
      [(name) => ({ culprit: react(name) }), 'react-dom'],
      [(name) => ({ culprit: react(name), context: request('/page') }), 'GET /page via react-dom'],
      [(name) => ({ culprit: react(name), caller: exportOrders }), 'exportOrders (app.js:4) via react-dom'],
      [
        (name) => ({ caller: frame(name), context: request('/page') }),
        'GET /page via Xa (app.js:4) and others',
      ],
    ]) {
      assert.deepEqual(totalsOf(thin(fields)), [[name, 3, 3, 300]]);
      assert.doesNotMatch(culpritsOf(thin(fields))[0].advice, /chain of promises/);
    }
  });

  it('get advice that fits their activity', () => {
    const storm = verdictFor(times(3, { kind: 'overload', activity: 'TLS handshake', callbacks: 50 }));
    assert.match(storm.headline, /keep up with: TLS handshake$/);
    assert.match(storm.advice, /Keep connections alive/);
    const read = verdictFor([stallOfBlocks([{ caller: frame('parseRows'), callbacks: 32 }])]);
    assert.deepEqual(
      [read.status, read.advice.split(',')[0]],
      ['blocked', 'One socket delivered much data at once'],
    );
  });
});

describe('the verdict', () => {
  it("is about the main loop, even if a worker's stall is longer", () => {
    const { headline, notes, advice } = verdictOn(
      runOf([
        { stalls: times(6, { caller: exportOrders, duration: 250 }) },
        { threadId: 1, stalls: [stallWith({ caller: exportOrders, duration: 3000, threadId: 1 })] },
      ]),
    );
    assert.equal(headline, 'exportOrders (app.js:4) blocked the event loop for 1.50 s over 6 stalls');
    assert.deepEqual(notes, [
      'exportOrders (app.js:4) blocked the event loop of app.js (pid 1, worker 1) for 3.00 s.',
    ]);
    assert.doesNotMatch(advice, /fine/);
  });

  it('names a worker that was terminated in a block', () => {
    const stalls = [stallWith({ caller: exportOrders, threadId: 1, unfinished: true })];
    const { headline, advice } = verdictOn(runOf([{}, { threadId: 1, name: 'resize', stalls }]));
    assert.equal(
      headline,
      'app.js (pid 1, worker 1 "resize") was stuck in exportOrders (app.js:4) when it ended',
    );
    assert.match(advice, /terminated/);
  });

  it('is the same whether or not loading modules reached the threshold', () => {
    const loaded = verdictFor([stallWith({ kind: 'loading', duration: 900 })]);
    assert.deepEqual([loaded.status, loaded.headline], ['healthy', verdictFor([]).headline]);
    assert.deepEqual(loaded.notes, ['Loading modules at start-up took 900 ms.']);
  });

  it('shows expected blocks and pauses, and blames nobody for them', () => {
    const { status, notes } = verdictFor([
      ...times(2, { kind: 'expected', caller: exportOrders }),
      stallWith({ caller: exportOrders, duration: 2510, causes: { suspended: 2500, cpu: 10 } }),
    ]);
    assert.equal(status, 'healthy');
    assert.match(notes.join('\n'), /^Expected blocks took 200 ms over 2 stalls.\nPauses .* 2.50 s; no code/);
  });

  it('blames a block that was paused for its own time only', () => {
    const stall = stallWith({ caller: exportOrders, duration: 2700, causes: { suspended: 2500, cpu: 200 } });
    assert.match(verdictFor([stall]).headline, /^exportOrders .* for 200 ms$/);
  });

  it('puts any other stall before the loading', () => {
    const headline = (fields) =>
      verdictFor([stallWith({ kind: 'loading', duration: 900 }), stallWith(fields)]).headline;
    assert.equal(headline({ causes: { gc: 100 } }), 'Garbage collection blocked the event loop for 100 ms');
    assert.equal(
      headline({ causes: { descheduled: 100 } }),
      'Waiting for a CPU blocked the event loop for 100 ms',
    );
  });

  it("tells a container's CPU limit from a busy host, and keeps the blame on code that is slow by itself", () => {
    const held = (cpu) =>
      verdictFor([
        stallWith({
          caller: exportOrders,
          duration: 200 + cpu,
          causes: { descheduled: 200, cpu },
          throttled: 190,
        }),
      ]);
    assert.match(held(10).headline, /^The container's CPU limit blocked/);
    assert.match(held(10).advice, /Raise the limit/);
    assert.match(held(60).headline, /^exportOrders/);
    assert.match(held(60).advice, /computes for too long.*CPU limit also held/);
  });

  it('says what a sleeping thread waited in', () => {
    const stall = stallWith({ caller: exportOrders, causes: { 'sync-wait': 100 }, waitsIn: 'futex' });
    assert.match(verdictFor([stall]).advice, /system call futex/);
  });

  it('names no culprit for overload, and advises on capacity', () => {
    const overload = times(9, { kind: 'overload', caller: frame('send'), callbacks: 50, longestCallback: 2 });
    const verdict = verdictFor([...overload, stallWith({ caller: exportOrders })]);
    assert.equal(verdict.status, 'overloaded');
    assert.match(verdict.detail, /900 ms over 9 stalls.*50 callbacks of at most 2.00 ms/);
    assert.match(verdict.advice, /Add capacity/);
    assert.doesNotMatch(JSON.stringify(verdict), /send|worker/);
    assert.match(verdict.notes[0], /^exportOrders/);
  });

  it('does not take an ordinary stall that was cut short for a hang', () => {
    const status = (duration) =>
      verdictFor([stallWith({ duration: 300 }), stallWith({ duration, unfinished: true })]).status;
    assert.deepEqual([status(80), status(400)], ['blocked', 'hung']);
  });

  it('does not call a loop with no time to spare healthy', () => {
    assert.equal(verdictFor([], { counters: { waitTime: 100 } }).status, 'saturated');
    assert.equal(verdictFor([], { counters: { waitTime: 5000 } }).status, 'healthy');
  });

  it('finds connections that waited long to be accepted, unless a block explains more', () => {
    const queue = { connections: 700, longestWait: 3500, time: 3500, longestQueue: 512, limit: 511 };
    const queued = (stalls, fields) =>
      verdictFor(stalls, { counters: { waitTime: 100 }, acceptQueue: { ...queue, ...fields } });
    const { status, headline, detail } = queued([]);
    assert.deepEqual(
      [status, headline],
      ['connections-queued', 'New connections waited up to 3.50 s for the event loop to accept them'],
    );
    assert.match(detail, /reached its limit of 511/);
    assert.equal(queued([], { longestWait: 200 }).status, 'saturated');
    assert.equal(queued([stallWith({ caller: exportOrders })]).status, 'blocked');
  });

  it('says that a program failed, but not that one was stopped', () => {
    const status = (code, signal = null) => verdictFor([], {}, { ending: { code, signal } }).status;
    assert.deepEqual(
      [status(1), status(null, 'SIGSEGV'), status(null, 'SIGINT'), status(143), status(null)],
      ['failed', 'failed', 'healthy', 'healthy', 'healthy'],
    );
  });

  it('leads with a crash, and says what the loop was held in', () => {
    const stalls = [stallWith({ caller: exportOrders, duration: 3000, unfinished: true })];
    const { headline, detail, notes } = verdictFor(stalls, {}, { ending: { code: null, signal: 'SIGABRT' } });
    assert.equal(headline, 'The program was killed by SIGABRT');
    assert.match(detail, /held in exportOrders \(app\.js:4\) for 3\.00 s/);
    assert.equal(notes.length, 1);
  });

  it('names the process that it is about, where there are several', () => {
    const child = (pid, duration) => ({
      pid,
      script: '/app/job.js',
      stalls: [stallWith({ caller: exportOrders, duration })],
    });
    const one = verdictOn(runOf([{}, child(2, 100)]));
    assert.match(one.headline, /blocked the event loop of job\.js \(pid 2\) for 100 ms$/);
    const two = verdictOn(runOf([{}, child(2, 100), child(3, 200)]));
    assert.match(two.headline, /the event loops of job\.js \(pid 3\) and 1 other thread for 300 ms/);
    assert.deepEqual(two.thread, { pid: 3, threadId: 0 });
  });

  it('claims no cause for slowness that it did not measure', () => {
    assert.equal(
      verdictFor([]).detail,
      'There was no stall of 50 ms or more, and nothing had to wait longer than 1.00 ms.',
    );
  });

  it('finds a full thread pool, with what fills it', () => {
    const [free, full] = [histogramOf([0.02, 9990], [60, 10]), histogramOf([0.02, 7000], [2000, 3000])];
    const pooled = (delay, dnsDelay) =>
      verdictFor([], {
        counters: { threadPool: { size: 4, delay, dnsDelay } },
        poolWork: { crypto: 0.9, fs: 0.1 },
      });
    const { status, headline, detail, advice } = pooled(full, full);
    assert.deepEqual([status, headline], ['pool-saturated', 'Work waited up to 2.00 s for the thread pool']);
    assert.match(detail, /4 threads were taken by crypto 90%, fs 10%. For 3.00 s/);
    assert.match(advice, /fewer crypto jobs.*UV_THREADPOOL_SIZE/);
    assert.match(pooled(free, full).detail, /half of its 4 threads.* dns.lookup calls/);
    assert.equal(pooled(free, free).status, 'healthy');
  });

  it('finds a thread pool that was still full when the run ended', () => {
    const threadPool = { size: 4, waiting: 8000, delay: EMPTY, dnsDelay: EMPTY };
    assert.equal(
      verdictFor([], { counters: { threadPool } }).headline,
      'Work waited up to 8.00 s for the thread pool',
    );
  });

  it('stays as it is when the process waits for the thread pool at exit', () => {
    const { status, notes } = verdictFor([], {
      poolWaitAtExit: 4000,
      counters: { threadPool: null, gc: null },
    });
    assert.equal(status, 'healthy');
    assert.match(notes[0], /4.00 s waiting for the thread pool at exit/);
  });

  it('finds garbage collection that takes much of the busy time', () => {
    const collecting = (count) => {
      const gc = { minor: histogramOf([4, count]), major: EMPTY, incremental: EMPTY, weakcb: EMPTY };
      return verdictFor([], { counters: { waitTime: 5000, gc } });
    };
    assert.equal(collecting(500).status, 'gc-bound');
    assert.match(collecting(500).headline, /took 40.0% of the time/);
    assert.equal(collecting(200).status, 'healthy');
  });
});
