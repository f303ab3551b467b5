const assert = require('node:assert/strict');
const fs = require('node:fs');
const { compareRuns } = require('../../build-lib/analysis/compare.js');
const { describeComparison, markdownOf } = require('../../build-lib/report/comparison-text.js');
const { summaryJsonOf } = require('../../build-lib/report/summary-json.js');
const { readSummary } = require('../../build-lib/report/summary-reader.js');
const { cli, folderWith } = require('../support/child.js');
const { flameOf, frame, histogramOf, runOf, stallOfBlocks, stallWith } = require('../support/runs.js');

const VERSION_1 = fs.readFileSync(require.resolve('../support/summary-v1.json'), 'utf8');

const stalls = (name, count, duration, fields) =>
  Array.from({ length: count }, () => stallWith({ caller: frame(name), duration, ...fields }));
const lasting = (seconds, ...groups) => ({ stalls: groups.flat(), counters: { elapsed: seconds * 1000 } });
const read = (thread, run) =>
  readSummary(JSON.parse(JSON.stringify(summaryJsonOf(runOf([thread], run), new Map()))));
const compare = (before, after) => compareRuns(read(before), read(after), 0.3);

function changes({ stalls: all, figures, callers, routes }) {
  const changed = [all, ...figures, ...callers, ...routes].filter(({ change }) => change !== 'same');
  return Object.fromEntries(changed.map(({ name, change }) => [name.replace(' (app.js:4)', ''), change]));
}

describe('a comparison', () => {
  for (const [what, before, after] of [
    [
      'a server that ran ten times as long',
      lasting(10, stalls('a', 20, 200)),
      lasting(100, stalls('a', 200, 200)),
    ],
    [
      'a job whose waits took ten times as long',
      lasting(10, stalls('a', 20, 200)),
      lasting(100, stalls('a', 20, 200)),
    ],
    ['a stall too rare for the shorter run', lasting(2), lasting(200, stalls('a', 1, 300))],
    [
      'work that only just crosses the threshold',
      { counters: { waitTime: 8000, busy: histogramOf([48, 40]) } },
      lasting(10, stalls('a', 40, 53)),
    ],
    ['a count within chance', lasting(60, stalls('a', 7, 200)), lasting(60, stalls('a', 12, 200))],
    [
      'a busy host',
      lasting(10, stalls('a', 10, 100)),
      lasting(
        10,
        stalls('a', 10, 300, { causes: { cpu: 100, descheduled: 200 } }),
        stalls('b', 3, 400, { causes: { descheduled: 400 } }),
      ),
    ],
    [
      'a block that a busy host hid',
      lasting(10, stalls('a', 1, 100)),
      lasting(10, stalls('a', 1, 100, { causes: { cpu: 30, descheduled: 70 } })),
    ],
    ['one long collection', lasting(10), lasting(10, stalls('a', 1, 370, { causes: { cpu: 10, gc: 360 } }))],
    [
      'loading and expected blocks',
      lasting(10),
      lasting(10, stalls('a', 1, 900, { kind: 'loading' }), stalls('b', 5, 500, { kind: 'expected' })),
    ],
    [
      'code that moved down its file',
      lasting(10, stalls('', 5, 200)),
      lasting(10, stalls('', 5, 200, { caller: frame('', 'app.js', 90) })),
    ],
  ]) {
    it(`finds no change in ${what}`, () => {
      assert.deepEqual([changes(compare(before, after)), changes(compare(after, before))], [{}, {}]);
    });
  }

  it('calls each caller better, worse, new or gone', () => {
    const comparison = compare(
      lasting(
        60,
        stalls('slower', 5, 100),
        stalls('oftener', 10, 100),
        stalls('faster', 5, 400),
        stalls('fixed', 5, 100),
        stalls('steady', 5, 100),
      ),
      lasting(
        60,
        stalls('slower', 5, 200),
        stalls('oftener', 60, 100),
        stalls('faster', 5, 100),
        stalls('added', 1, 100),
        stalls('steady', 5, 110),
      ),
    );
    assert.deepEqual(
      comparison.callers.map(({ name, change }) => `${name.split(' ')[0]} ${change}`),
      ['oftener worse', 'slower worse', 'added new', 'faster better', 'fixed gone', 'steady same'],
    );
    assert.equal(comparison.regressions.length, 3);
  });

  it('finds no regression when one of two blockers that shared their stalls is fixed', () => {
    const logins = Array(4).fill({ caller: frame('checkPassword'), duration: 80 });
    const run = (blocks) =>
      lasting(
        10,
        Array.from({ length: 5 }, () => stallOfBlocks(blocks)),
      );
    const comparison = compare(run([{ caller: frame('exportCsv'), duration: 120 }, ...logins]), run(logins));
    assert.deepEqual(comparison.regressions, []);
    assert.deepEqual(
      comparison.callers.map(({ change }) => change),
      ['gone', 'same'],
    );
  });

  it('finds a higher rate in a shorter run', () => {
    assert.equal(
      changes(compare(lasting(100, stalls('a', 100, 100)), lasting(10, stalls('a', 40, 100)))).a,
      'worse',
    );
  });

  it('does not take the end of short stalls for longer ones', () => {
    const { regressions } = compare(
      lasting(10, stalls('a', 1, 500), stalls('a', 3, 100)),
      lasting(10, stalls('a', 1, 500)),
    );
    assert.deepEqual(regressions, []);
  });

  it('names the function and the route behind a loop that got busier without a stall', () => {
    const busy = (time) => ({
      counters: { waitTime: 9000 - time },
      busyTree: flameOf([frame('all'), 0, [frame('steady'), 1000], [frame('render'), time]]),
      routes: [{ route: 'GET /page', time }],
    });
    const comparison = compare(busy(1000), busy(4000));
    assert.deepEqual(changes(comparison), { utilization: 'worse', 'GET /page': 'worse' });
    assert.deepEqual(comparison.regressions[0], {
      problem: 'utilization went from 20.0% to 50.0%',
      suspects: ['the busy time of render (app.js:4) went from 1.00 s to 4.00 s'],
    });
  });

  describe('of servers', () => {
    /** `work` has the milliseconds of each function. */
    const serving = (requests, work, fields) => {
      const time = Object.values(work).reduce((total, each) => total + each, 0);
      return {
        counters: { waitTime: 10_000 - time },
        busyTree: flameOf([frame('all'), 0, ...Object.entries(work).map(([name, ms]) => [frame(name), ms])]),
        routes: [{ route: 'GET /page', time, requests }],
        ...fields,
      };
    };
    const problems = (before, after) => compare(before, after).regressions.map(({ problem }) => problem);

    it('finds a route that got slower under a load that keeps the loop just as busy', () => {
      assert.deepEqual(problems(serving(3000, { render: 9000 }), serving(2000, { render: 9000 })), [
        'GET /page went from busy 3.00 ms a request to busy 4.50 ms a request',
      ]);
    });

    it('finds no change in the same code under three times the load, with the overload that it brings', () => {
      const overload = stalls('a', 20, 200, { kind: 'overload' });
      const [light, heavy] = [
        serving(1000, { render: 3000 }),
        serving(3000, { render: 9000 }, { stalls: overload }),
      ];
      assert.deepEqual([changes(compare(light, heavy)), changes(compare(heavy, light))], [{}, {}]);
    });

    it('takes neither the scatter of a few samples nor a renamed function for a change', () => {
      assert.deepEqual(problems(serving(100, { render: 200 }), serving(100, { render: 350 })), []);
      assert.deepEqual(problems(serving(100, { render: 3000 }), serving(100, { draw: 3100 })), []);
    });

    it('finds no change where more of the same work was traced to its route', () => {
      const [few, most] = [2000, 5500].map((time) =>
        serving(1000, { render: 6000 }, { routes: [{ route: 'GET /page', time, requests: 1000 }] }),
      );
      assert.deepEqual([changes(compare(few, most)), changes(compare(most, few))], [{}, {}]);
    });

    it('finds no change in a function of a route that stayed within the tolerance', () => {
      const [cheap, dear] = [400, 1200].map((write) => serving(2000, { render: 5000, write }));
      assert.deepEqual([problems(cheap, dear), problems(dear, cheap)], [[], []]);
    });

    it('names a job that got slower beside requests that did not', () => {
      const routes = [{ route: 'GET /page', time: 5000, requests: 2000 }];
      const [before, after] = [400, 1200].map((sweep) => serving(2000, { render: 5000, sweep }, { routes }));
      assert.deepEqual(problems(before, after), [
        'the busy time of sweep (app.js:4) went from 200 µs a request to 600 µs a request',
      ]);
    });

    it('names a function that got slower outside any request', () => {
      const [before, after] = [1000, 2500].map((sweep) =>
        serving(100, { render: 6000, sweep }, { routes: [] }),
      );
      assert.ok(
        problems(before, after).includes('the busy time of sweep (app.js:4) went from 1.00 s to 2.50 s'),
      );
    });
  });

  it('finds a thread pool that filled up', () => {
    const pool = (wait) => {
      const delay = histogramOf([0.02, 5000], [wait, 5000]);
      return {
        counters: { threadPool: { size: 4, waiting: 0, delay, dnsDelay: histogramOf([0.02, 10_000]) } },
        poolWork: { crypto: 1 },
      };
    };
    assert.deepEqual(
      compare(pool(2), pool(900)).regressions.map(({ suspects }) => suspects),
      [['the thread pool was taken by crypto']],
    );
  });

  it('finds slower code on a host that was busy in both runs', () => {
    const held = (cpu) => lasting(60, stalls('a', 4, cpu * 4, { causes: { cpu, descheduled: cpu * 3 } }));
    assert.equal(changes(compare(held(100), held(200))).a, 'worse');
  });

  it('warns of a busy host', () => {
    const printed = (causes) =>
      markdownOf(compare(lasting(10), lasting(10, stalls('a', 1, 400, { causes }))));
    assert.match(printed({ cpu: 100, descheduled: 300 }), /host was busy.* 75.0%/);
    assert.doesNotMatch(printed({ cpu: 400 }), /host was busy/);
  });

  it('does not take a crash for an improvement', () => {
    const crashed = read(lasting(1), { ending: { code: 1, signal: null } });
    assert.equal(
      compareRuns(read(lasting(1, stalls('a', 2, 200))), crashed, 0.3).regressions[0].problem,
      'the later run failed',
    );
  });

  it('matches the callers of version 1 with those of another checkout', () => {
    const comparison = compareRuns(
      readSummary(JSON.parse(VERSION_1)),
      read(lasting(1, stalls('slowThing', 1, 400))),
      0.3,
    );
    assert.deepEqual(
      comparison.callers.map(({ before, change }) => [Math.round(before.time), change]),
      [[120, 'worse']],
    );
    assert.equal(changes(comparison)['threadPool.delay.p99'], 'unmeasured');
  });

  it("keeps users' text as text", () => {
    const context = { method: 'GET', route: '/\x1b[2J\n@here' };
    const comparison = compare(lasting(10), lasting(10, stalls('a|`<b>', 1, 200, { context })));
    assert.ok(!describeComparison(comparison, (_, text) => text).includes('\x1b'));
    assert.ok(markdownOf(comparison).includes('| `` a\\|`<b> (app.js:4) `` | none | 200 ms | **new** |'));
    assert.ok(markdownOf(comparison).includes('| `GET /\\u001b[2J\\u000a@here` |'));
  });
});

describe('loopscope compare', () => {
  it('finds no change between two runs of a program, and fails on one that got slower', async () => {
    const program = (ms) =>
      `function work() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${ms}); }\nsetTimeout(work, 20);`;
    const cwd = folderWith({
      'a/app.js': program(200),
      'b é/app.js': `\n\n${program(200)}`,
      'c/app.js': program(900),
    });
    for (const folder of ['a', 'b é', 'c'])
      await cli(['run', '--out', '.', 'app.js'], { cwd: `${cwd}/${folder}` });

    const same = await cli(['compare', '--fail-on-regression', 'a', 'b é/summary.json'], { cwd });
    assert.deepEqual(
      [same.code, same.stdout.split('\n')[0]],
      [0, 'loopscope: No change beyond noise'],
      same.stdout,
    );
    const worse = await cli(['compare', 'a', 'c', '--fail-on-regression', '--json'], { cwd });
    assert.equal(worse.code, 1);
    assert.match(
      JSON.parse(worse.stdout).regressions.at(-1).problem,
      /^the stalls of work \(app\.js:1\) went from/,
    );
  });

  it('reads a file with a byte order mark, and answers a bad one with a line and exit code 2', async () => {
    const cwd = folderWith({
      'old.json': `\ufeff${VERSION_1}`,
      'cut.json': VERSION_1.slice(0, 500),
      'newer.json': VERSION_1.replace('"version": 1', '"version": 9'),
      'damaged.json': VERSION_1.replace('"threadId": 0', '"threadId": "main"'),
      'strict.json': VERSION_1.replace('"threshold": 50', '"threshold": 10'),
    });
    assert.match(
      (await cli(['compare', '--markdown', 'old.json', 'old.json'], { cwd })).stdout,
      /^### loopscope: No change/,
    );
    for (const [other, message] of [
      ['.', /"summary\.json" as a summary: there is no such file/],
      ['cut.json', /"cut\.json" as a summary: .*JSON/],
      ['newer.json', /version 9.*upgrade loopscope/],
      ['damaged.json', /threads\[0\]\.threadId must be a number/],
      ['strict.json', /thresholds are 50 and 10 ms/],
    ]) {
      const { code, stderr } = await cli(['compare', 'old.json', other], { cwd });
      assert.deepEqual([code, stderr.split('\n').length], [2, 2], stderr);
      assert.match(stderr, message);
    }
  });
});
