const assert = require('node:assert/strict');
const { ResourceCounts } = require('../../build-lib/analysis/growth.js');
const { ThreadCensus } = require('../../build-lib/collector/run/census.js');
const { placeholder } = require('../../build-lib/model/call-tree.js');
const { EMPTY } = require('../../build-lib/model/histogram.js');
const { PHASES } = require('../../build-lib/model/phases.js');
const { flameOf, frame, histogramOf, runOf, stallWith } = require('../support/runs.js');

const place = frame('');
const group = (type, count, more) => ({ type, count, referenced: true, detail: '', place, ...more });
const intervals = (count) => group('timer', count, { repeats: true, delay: 30_000, origin: 1 });
const accepted = (count) => group('socket', count, { accepted: true });

describe('growth', () => {
  /** Over 1,000 censuses of a second each. `groupsAt` and `eventsAt` get the second. */
  function growthOf(groupsAt, eventsAt = () => 0) {
    const counts = new ResourceCounts();
    for (let second = 1; second <= 1000; second++)
      counts.add({ time: second * 1000, events: eventsAt(second), resources: groupsAt(second) });
    return counts.growthUntil({ time: 1e6, events: eventsAt(1000) }).map(({ of, to }) => [of, to]);
  }

  it('is found in a number that keeps rising, also under bursts', () => {
    assert.deepEqual(
      growthOf((second) => [intervals(second)]),
      [['intervals', 1000]],
    );
    assert.deepEqual(
      growthOf((second) => [group('socket', second + (second % 7 === 0 ? 500 : 0))]),
      [[null, 1000]],
    );
  });

  it('is found in intervals that rose for as long as there was load, and not in those that levelled off under it', () => {
    const levelled = (second) => Math.min(second, 100);
    const groups = (second) => [intervals(levelled(second))];
    assert.deepEqual(
      growthOf(groups, (second) => 10 * levelled(second)),
      [['intervals', 100]],
    );
    assert.deepEqual(
      growthOf(groups, (second) => 10 * second),
      [],
    );
  });

  it('is found in the few censuses of an overloaded loop, and not in one jump among them', () => {
    const times = [437, 869, 1213, 2116, 2827, 3001, 3102, 3954, 4061];
    const events = [31, 162, 256, 279, 503, 511, 735, 743, 944];
    function growthIn(alive) {
      const counts = new ResourceCounts();
      for (const [index, time] of times.entries())
        counts.add({ time, events: events[index], resources: [intervals(alive[index])] });
      return counts.growthUntil({ time: 4061, events: 944 }).map(({ to }) => to);
    }
    assert.deepEqual(growthIn([9, 68, 109, 116, 225, 227, 339, 340, 439]), [439]);
    assert.deepEqual(growthIn([9, 10, 11, 12, 225, 226, 227, 228, 229]), []);
  });

  it('is not found in a pool that fills, a sawtooth, or timeouts that have yet to fire', () => {
    for (const groupsAt of [
      (second) => [group('socket', Math.min(second, 300))],
      (second) => [group('socket', second % 101)],
      (second) => [group('timer', second, { delay: 3_600_000, origin: 1 })],
    ])
      assert.deepEqual(growthOf(groupsAt), []);
  });

  it('blames no timer that only follows the open connections', () => {
    assert.deepEqual(
      growthOf((second) => [accepted(second), intervals(2 * second)]),
      [['connections', 1000]],
    );
  });
});

const timer = (fields) => ({
  ...{ kind: 'interval', name: 'expire', place, delay: 1, longestDelay: 1, overflowed: null, behind: null },
  ...{ made: 1, runs: 1, time: 1, alive: 1, mostAlive: 1, meanLateness: 0, worstLateness: 0 },
  ...fields,
});

describe('the verdict', () => {
  const statusOf = (thread, fields) => runOf([thread], fields).verdict.status;

  it('calls a pile of empty intervals a spin, and not as many that do work', () => {
    const pile = { made: 5000, mostAlive: 5000, delay: 50, longestDelay: 50, time: 2000 };
    assert.equal(statusOf({ timers: [timer({ ...pile, runs: 1e6 })] }), 'spinning');
    assert.equal(statusOf({ timers: [timer({ ...pile, runs: 1e5 })] }), 'healthy');
    assert.equal(statusOf({ timers: [timer({ runs: 9000, time: 3000 })] }), 'healthy');
  });

  it('calls immediates a spin only if they do no work and serve no I/O', () => {
    const polling = (work, events) => ({
      immediates: [{ name: 'wait', place, runs: 4e6 }],
      busyTree: flameOf([
        frame('all'),
        0,
        [placeholder('(running the event loop)'), 5000 - work],
        [frame('wait'), work],
      ]),
      counters: {
        events,
        phases: PHASES.map((phase) => (phase === 'check' ? histogramOf([1, 5000]) : EMPTY)),
      },
    });
    const { status, headline } = runOf([polling(500, 10)]).verdict;
    assert.equal(status, 'spinning');
    assert.equal(headline, 'wait (app.js:4) kept the event loop spinning with 4,000,000 immediates');
    assert.equal(statusOf(polling(3000, 10)), 'healthy');
    assert.equal(statusOf(polling(500, 1e6)), 'healthy');
  });

  it('tells a loop of exceptions from one for each request', () => {
    const exceptions = { name: 'logCrash', place, count: 50_000, error: 'EPIPE', duration: 4000 };
    assert.equal(statusOf({ exceptions }), 'spinning');
    assert.equal(statusOf({ exceptions, counters: { events: 50_000 } }), 'healthy');
  });

  it('finds fault with what keeps a program alive only at its timeout, and never with a server', () => {
    const stopped = (reason) => ({ stop: { reason, at: 10_000 }, ending: { code: null, signal: 'SIGTERM' } });
    assert.equal(statusOf({ resources: [intervals(1)] }, stopped('timeout')), 'kept-alive');
    assert.equal(statusOf({ resources: [intervals(1)] }, stopped('interrupt')), 'healthy');
    assert.equal(statusOf({ resources: [intervals(1), group('server', 1)] }, stopped('timeout')), 'healthy');
  });
});

describe("a thread's census", () => {
  const end = { time: 5000, events: 0, hasEnded: true, stoppedAt: 3000 };

  it('has the resources from before a graceful shutdown, and none if the program ended by itself', () => {
    const census = new ThreadCensus();
    census.add({ type: 'resources', time: 100, events: 0, resources: [group('server', 1)] });
    census.add({ type: 'resources', time: 2999, events: 0, resources: [] });
    assert.deepEqual(census.result(end, [], '/app').resources, [group('server', 1)]);
    assert.equal(census.result({ ...end, stoppedAt: Infinity }, [], '/app').resources, null);
  });

  it('puts lateness down to a block, to other timers, or to nothing', () => {
    const census = new ThreadCensus();
    const late = (id, worstDue, behind) => timer({ id, time: 10 - id, worstDue, worstLateness: 100, behind });
    const timers = [
      late(0, 1000, null),
      late(1, 2000, { id: 0, time: 90 }),
      late(2, 1095, { id: 0, time: 5 }),
    ];
    census.add({ type: 'timers', timers, immediates: [] });
    const stalls = [stallWith({ start: 990, duration: 110, caller: frame('render') })];
    assert.deepEqual(
      census.result(end, stalls, '/app').timers.map(({ behind }) => behind),
      [
        { what: 'block', name: 'render (app.js:4)', time: 100 },
        { what: 'timers', name: 'expire (app.js:4)', time: 90 },
        null,
      ],
    );
  });
});
