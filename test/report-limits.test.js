// Runs too long to make in a test, fed straight to the parts that must stay bounded.
const assert = require('node:assert/strict');
const { emptyCounters } = require('../build-lib/model/counters.js');
const { EMPTY } = require('../build-lib/model/histogram.js');
const { Snapshot } = require('../build-lib/index.js');
const { JoinedProfile } = require('../build-lib/collector/run/joined-profile.js');
const { Timeline } = require('../build-lib/collector/run/timeline.js');
const { htmlOf, readPageBundle } = require('../build-lib/report/html.js');
const { LIMITS } = require('../build-lib/model/run.js');
const { assertBetween, assertNear } = require('./support/bounds.js');
const { pageData } = require('./support/recorded.js');
const { culpritsOf } = require('./support/runs.js');

function stallWith(fields) {
  return {
    start: 0,
    duration: 100,
    threadId: 0,
    phase: 'poll',
    phases: { poll: 100 },
    cause: 'cpu',
    causes: { cpu: 100, suspended: 0 },
    diagnosis: 'cpu',
    culprit: null,
    stack: [],
    unfinished: false,
    ...fields,
  };
}

function runWith(stalls, { waitTime = 5000, timeline = [], threads = 1 } = {}) {
  const snapshot = new Snapshot({ ...emptyCounters(0), elapsed: 10_000, waitTime, stalls: stalls.length });
  const thread = {
    threadId: 0,
    script: 'app.js',
    node: 'v22.0.0',
    origin: 0,
    blocked: 0,
    foldedIterations: 0,
  };
  return {
    command: ['node', 'app.js'],
    directory: '/app',
    startedAt: 0,
    duration: 10_000,
    ending: { code: 0, signal: null },
    threshold: 50,
    threads: Array.from({ length: threads }, (_, pid) => ({
      ...thread,
      pid,
      snapshot,
      timeline,
      stalls: pid ? [] : stalls,
    })),
    culprits: stalls.flatMap((stall) => culpritsOf([stall])),
    flame: { frame: { function: 'all stalls', file: '' }, time: 0, children: [] },
  };
}

describe('the limits of a recording', () => {
  it('hold a day of windows, with every millisecond and the peak still in them', () => {
    const timeline = new Timeline(50);
    const day = 86_400_000;
    for (let elapsed = 2000; elapsed <= day; elapsed += 2000) {
      const accounts = { ...emptyCounters(0), elapsed };
      accounts.phases[1] = { ...EMPTY, sum: elapsed / 4 };
      timeline.extend(accounts);
      if (elapsed === 10_000) timeline.addStall(3000, 9000);
    }
    const { windows } = timeline;
    assertBetween(windows.length, LIMITS.windowsPerThread / 4, LIMITS.windowsPerThread);
    assert.deepEqual([...windows.map(({ start }) => start), day], [0, ...windows.map(({ end }) => end)]);
    assert.equal(
      windows.reduce((sum, { phases }) => sum + phases[1], 0),
      day / 4,
    );
    assert.equal(windows[0].longestDelay, 6000);
  });

  it("thin an hour's profile evenly", () => {
    const joined = new JoinedProfile();
    const node = (id, functionName, children) => ({
      id,
      children,
      callFrame: { functionName, scriptId: '1' },
    });
    const samples = Array.from({ length: 100_000 }, (_, index) => (index < 25_000 ? 2 : 3));
    for (let startTime = 1; startTime < 3.6e9; startTime += 1e8) {
      const nodes = [node(1, '(root)', [2, 3]), node(2, 'quarter'), node(3, 'rest')];
      joined.add({
        nodes,
        samples,
        timeDeltas: samples.map(() => 1000),
        startTime,
        endTime: startTime + 1e8,
      });
    }
    const profile = joined.result([]);
    assertBetween(profile.samples.length, LIMITS.samplesPerThread / 2, LIMITS.samplesPerThread);
    const [quarter, ...copies] = profile.nodes.filter(
      ({ callFrame }) => callFrame.functionName === 'quarter',
    );
    assert.equal(copies.length, 0);
    assertNear(quarter.hitCount / profile.samples.length, 0.25, 0.001);
  });

  it('keep the page under 5 MB, whatever the names, and say what it leaves out', () => {
    const stalls = Array.from({ length: LIMITS.stalls }, (_, index) =>
      stallWith({
        stack: Array.from({ length: 64 }, (_, line) => ({
          function: '<'.repeat(20) + index,
          file: 'ä.js',
          line,
          column: 1,
        })),
      }),
    );
    const window = {
      phases: Array(8).fill(1.234),
      longestDelay: 1.234,
      meanDelay: 0.123,
      stalls: 0,
      gcTime: 1.234,
      pool: { delay: 1.234, dnsDelay: 1.234 },
    };
    const timeline = Array.from({ length: 200 }, (_, index) => ({
      ...window,
      start: index * 50,
      end: index * 50 + 50,
    }));
    const html = htmlOf(runWith(stalls, { timeline, threads: 600 }), readPageBundle());
    assertBetween(Buffer.byteLength(html), 1e6, 5e6);
    const { folded, threads } = pageData(html);
    assert.match(
      folded.join(),
      new RegExp(`shorter stalls.*980 lesser culprits.*${600 - threads.length} less busy threads`),
    );
  });
});
