const assert = require('node:assert/strict');
const { breachesOf } = require('../../build-lib/analysis/budget.js');
const { parseBudget } = require('../../build-lib/cli/budget.js');
const { describeRun } = require('../../build-lib/report/summary.js');
const { flameOf, frame, histogramOf, runOf, stallWith } = require('../support/runs.js');

const caller = frame('exportOrders');
const breaches = (budget, ...threads) => breachesOf(runOf(threads), parseBudget(budget));
const busyThread = {
  counters: { waitTime: 1000 },
  busyTree: flameOf([frame('all'), 0, [caller, 6000], [frame('render'), 3000]]),
  routes: [{ route: 'GET /orders', time: 6000 }],
};

describe('a budget', () => {
  it('takes durations, shares and counts as people write them', () => {
    const limits = parseBudget('delay.p99.9=1.5s, delay.mean = 2ms,utilization=80%,gc=.1,stalls=0');
    assert.deepEqual(
      limits.map(({ most }) => most),
      [1500, 2, 0.8, 0.1, 0],
    );
    for (const text of [
      'stalls',
      'stalls=',
      'stalls=-1',
      'stalls=1s',
      'stalls=1=2',
      'delay=5',
      'delay.p999=5',
      'gc=5',
      'stalls=0,',
      'constructor=1',
    ])
      assert.throws(() => parseBudget(text), /--budget/, text);
  });

  it('is not spent by loading, an expected block or a pause, in any figure', () => {
    const stalls = [
      stallWith({ kind: 'loading', duration: 900, phase: 'main' }),
      stallWith({ kind: 'expected', duration: 700, caller }),
      stallWith({ duration: 2500, causes: { suspended: 2500 } }),
    ];
    const budget = 'stalls=0,stallTime=0,delay.max=2,delay.p99=2,utilization=2%';
    assert.deepEqual(breaches(budget, { stalls }), []);
    const blocked = breaches(budget, { stalls: [...stalls, stallWith({ duration: 700, caller })] });
    assert.equal(blocked.length, 5);
    assert.deepEqual(blocked[2], {
      problem: 'delay.max is 700 ms, over its limit of 2.00 ms',
      suspects: ['exportOrders (app.js:4): 700 ms'],
    });
  });

  it('is not spent on stalls that a busy host made of short callbacks', () => {
    const held = (cpu) => ({
      stalls: [stallWith({ caller, duration: cpu + 30, causes: { cpu, descheduled: 30 } })],
    });
    assert.deepEqual(
      [10, 45, 55].map((cpu) => breaches('stalls=0,stallTime=0', held(cpu)).length),
      [0, 0, 2],
    );
  });

  it("counts a worker's stalls, but not its delay", () => {
    const worker = { threadId: 1, stalls: [stallWith({ threadId: 1, caller, unfinished: true })] };
    assert.deepEqual(
      breaches('stalls=0,delay.max=2', {}, worker).map(({ problem }) => problem),
      ['stalls is 1, over its limit of 0'],
    );
  });

  it('names the busiest functions for utilization, and what fills the thread pool', () => {
    assert.deepEqual(breaches('utilization=0.5', busyThread)[0].suspects, [
      'exportOrders (app.js:4): busy for 6.00 s',
      'render (app.js:4): busy for 3.00 s',
    ]);
    const delay = histogramOf([800, 5000]);
    const pooled = { counters: { threadPool: { size: 4, delay, dnsDelay: delay } }, poolWork: { zlib: 1 } };
    assert.deepEqual(breaches('threadPool.delay.p50=100', pooled)[0].suspects, [
      'the thread pool was taken by zlib',
    ]);
  });

  it('does not pass a figure that was not measured', () => {
    assert.equal(breaches('gc=50%', { counters: { gc: null } })[0].problem, 'gc was not measured');
    assert.equal(breachesOf({ ...runOf([{}]), threads: [] }, parseBudget('stalls=0')).length, 1);
  });
});

describe('the summary in a terminal', () => {
  const printed = (...threads) => describeRun(runOf(threads), (_, text) => text);

  it('says where the time goes when the loop is busy and nothing stalls', () => {
    assert.match(
      printed(busyThread),
      /by function:\n +6.00 s +66.7% +exportOrders \(app.js:4\)\n.*render.*\n\n.*by route:\n.* GET \/orders\n/,
    );
    assert.doesNotMatch(printed({ ...busyThread, counters: {} }), /by function/);
  });

  it("words a sum as a sum, with its shares and routes, and shows a worker's name", () => {
    const fields = { caller, threadId: 2, context: { method: 'GET', route: '/orders' } };
    const stalls = [
      stallWith({ ...fields, duration: 300 }),
      stallWith({ ...fields, causes: { 'sync-wait': 100 } }),
    ];
    const text = printed({}, { threadId: 2, name: 'resize', stalls });
    assert.match(
      text,
      /: 400 ms over 2 stalls\n +longest 300 ms; cpu 75%, sync-wait 25% in poll; in a worker; GET \/orders\n/,
    );
    assert.match(text, /\(pid 1, worker 2 "resize",/);
  });
});
