const assert = require('node:assert/strict');
const { estimateMean, estimateShare, spreadOf, typicalOf } = require('../../build-lib/bench/statistics.js');
const { describeBench } = require('../../build-lib/report/bench-text.js');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { cli } = require('../support/child.js');

const BRIEFLY = ['--time', '4', '--repeats', '2'];

async function bench(...args) {
  const { code, stdout, stderr } = await cli(['bench', '--json', ...BRIEFLY, ...args]);
  assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
  return JSON.parse(stdout);
}

describe('loopscope bench', () => {
  describe('on an idle loop', () => {
    let result;
    const text = (changes) => describeBench({ ...result, ...changes }, (_, words) => words);
    const caseOf = (id) => result.cases.find((each) => each.id === id);
    before(async () => {
      result = await bench();
    });

    it('finds the phase of each mechanism, and whether I/O gets a turn', () => {
      assert.deepEqual(
        Object.fromEntries(result.cases.map(({ id, phase, ioGetsTurn }) => [id, [phase, ioGetsTurn]])),
        {
          immediate: ['check', true],
          timeout0: ['timers', true],
          timeout1: ['timers', true],
          interval: ['timers', true],
          nextTick: ['current', false],
          microtask: ['current', false],
          promise: ['current', false],
          message: ['poll', true],
          promisedImmediate: ['check', true],
          promisedTimeout: ['timers', true],
        },
      );
    });

    it('counts one iteration for an immediate and none for a microtask', () => {
      assert.deepEqual(
        ['immediate', 'promisedImmediate', 'nextTick', 'promise'].map((id) => caseOf(id).iterationsPerOp),
        [1, 1, 0, 0],
      );
    });

    it('gives ordered percentiles and intervals, and the floor apart from lateness', () => {
      assert.ok(result.clockCost > 0);
      for (const { id, floor, latency, lateness, chained, batched, cpuPerOp } of result.cases) {
        assertBetween(latency.p99, latency.p50, latency.max, id);
        for (const { value, low, high } of [chained, batched, cpuPerOp]) assertBetween(value, low, high, id);
        assert.ok(chained.value > 0 && batched.value > 0, id);
        assert.equal(floor, /timeout|interval/i.test(id) ? 1 : 0);
        assert.equal(lateness?.p50, floor ? latency.p50 - 1 : undefined);
        // One call a millisecond, and one more at each end of a 4 ms measurement.
        if (floor) assert.ok(chained.value <= 1500, id);
      }
    });

    it('races from four places, and the immediate always wins from I/O', () => {
      assert.deepEqual(
        result.races.map(({ from }) => from),
        ['main', 'timer', 'io', 'immediate'],
      );
      assert.equal(result.races[2].immediateFirst.value, 1);
    });

    it('shows a figure only if it is known to within a tenth', () => {
      const within = (margin) => ({ value: 2000, low: 2000 - margin, high: 2000 + margin });
      const unmeasured = { value: 0, low: 0, high: 0 };
      const cases = [
        { ...caseOf('immediate'), chained: within(180), batched: within(220), cpuPerOp: unmeasured },
      ];
      assert.match(text({ cases }), /\nsetImmediate +2k +±9% +too noisy +too noisy\n/);
    });

    it('draws its sentences from the figures', () => {
      const sentences = (changes) => text(changes).replaceAll('\n  ', ' ');
      const withMedian = (id, p50) => ({ ...caseOf(id), latency: { p50, p99: p50, max: p50 } });
      assert.match(
        sentences({ cases: [withMedian('immediate', 0.002), withMedian('timeout0', 1.2)] }),
        /- setImmediate ran 600 times sooner than setTimeout\(0\): 2\.00 µs against 1\.20 ms/,
      );
      assert.match(
        sentences({ cases: [withMedian('immediate', 3), withMedian('timeout0', 1.5)] }),
        /- setTimeout\(0\) ran 2 times sooner than setImmediate/,
      );
      const races = [0, 1, 4].map((wins, index) => ({
        ...result.races[index],
        immediateFirst: estimateShare(wins, 4),
      }));
      assert.match(
        sentences({ races }),
        /every trial from an I\/O callback\. The timeout won every trial from the main script\. It is a race from a timer \(25%\)/,
      );
    });
  });

  it('makes an immediate wait for the work of --load cpu', async () => {
    const { cases, races } = await bench('--load', 'cpu', '--only', 'immediate');
    assert.ok(cases[0].latency.p50 >= 0.499);
    assert.deepEqual([cases.length, races], [1, []]);
  });

  it('prints plain tables to a pipe, under --load io too', async () => {
    const { code, stdout, stderr } = await cli([
      'bench',
      ...BRIEFLY,
      '--load',
      'io',
      '--only',
      'timeout0,nextTick',
    ]);
    assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
    assert.match(
      stdout,
      /loopback connections[\s\S]*\nsetTimeout\(0\) +1 ms \+ [\s\S]*\nprocess\.nextTick +current +0 +no\n/,
    );
    assert.doesNotMatch(stdout, /NaN|undefined/);
    assert.ok(!stdout.includes('\x1b'));
  });

  it('has help with an example', async () => {
    assert.match((await cli(['bench', '-h'])).stdout, /Examples:\n {2}loopscope bench\n/);
  });

  for (const [args, cause] of [
    [['--load', 'disk'], '--load must be one of'],
    [['--only', 'immediate,sleep'], 'received "sleep"'],
    [['--repeats', '1'], '2 or more'],
    [['--fast'], 'unknown option --fast'],
    [['app.js'], 'unexpected argument "app.js"'],
  ]) {
    it(`answers "${args.join(' ')}" with one line and code 2`, async () => {
      const { code, stdout, stderr } = await cli(['bench', ...args]);
      assert.deepEqual([code, stdout, stderr.split('\n').length], [2, '', 2]);
      assert.ok(stderr.includes(cause), stderr);
    });
  }
});

describe("the benchmark's statistics", () => {
  it("gives Student's interval for a mean", () => {
    const five = estimateMean([10, 11, 12, 13, 14]);
    assertNear(five.high - five.value, 2.776 * Math.sqrt(2.5 / 5), 1e-3);
    const twenty = estimateMean(Array.from({ length: 20 }, (_, index) => (index % 2 ? 9 : 11)));
    assertNear(10 - twenty.low, 2.093 * Math.sqrt(1 / 19), 1e-3);
  });

  it("gives Wilson's interval for a share", () => {
    assertNear(estimateShare(50, 100).low, 0.4038, 1e-4);
    assertNear(estimateShare(100, 100).low, 0.963, 1e-4);
  });

  it('leaves a spike out of a figure, but not the ticks of a coarse clock', () => {
    assert.equal(typicalOf([9, 8, 80, 10, 9, 11, 8, 9]), 9.25);
    assert.equal(typicalOf([0, 0, 16, 0, 0, 0, 16, 0]), 4);
  });

  it('takes percentiles by rank', () => {
    const values = Array.from({ length: 200 }, (_, index) => 200 - index);
    assert.deepEqual(spreadOf(values), { p50: 100, p99: 198, max: 200 });
  });
});
