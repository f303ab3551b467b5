// Runs too long to make in a test, fed straight to the parts that must stay bounded.
const assert = require('node:assert/strict');
const { topFunctions } = require('../../build-lib/analysis/top-functions.js');
const { emptyCounters } = require('../../build-lib/model/counters.js');
const { EMPTY } = require('../../build-lib/model/histogram.js');
const { gunzipSync } = require('node:zlib');
const { Profile } = require('pprof-format');
const { RecentProfile } = require('../../build-lib/collector/endpoint/recent-profile.js');
const { BusyTime } = require('../../build-lib/collector/run/busy-time.js');
const { SampleSlots } = require('../../build-lib/collector/run/sample-slots.js');
const { CallTree } = require('../../build-lib/model/call-tree.js');
const { cpuProfileOf } = require('../../build-lib/report/cpu-profile.js');
const { Timeline } = require('../../build-lib/collector/run/timeline.js');
const { htmlOf, readPageBundle } = require('../../build-lib/report/html.js');
const { LIMITS } = require('../../build-lib/model/run.js');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { pageData } = require('../support/recorded.js');
const { flameOf, frame, histogramOf, runOf, stallOfBlocks, stallWith } = require('../support/runs.js');

describe('the limits of a recording', () => {
  it('hold a day of windows, with every millisecond and the peak still in them', () => {
    const timeline = new Timeline(50);
    const day = 86_400_000;
    for (let elapsed = 2000; elapsed <= day; elapsed += 2000) {
      const accounts = { ...emptyCounters(0), elapsed };
      accounts.phases[1] = { ...EMPTY, sum: elapsed / 4 };
      timeline.extend(accounts);
      if (elapsed === 10_000) timeline.addStall(3000, 9000);
      if (elapsed === day / 2) timeline.addStall(elapsed + 1, elapsed + 100);
    }
    const { windows } = timeline;
    assertBetween(windows.length, LIMITS.windowsPerThread / 4, LIMITS.windowsPerThread);
    assert.deepEqual([...windows.map(({ start }) => start), day], [0, ...windows.map(({ end }) => end)]);
    assert.equal(
      windows.reduce((sum, { phases }) => sum + phases[1], 0),
      day / 4,
    );
    assert.equal(windows[0].longestDelay, 6000);
    const stalled = windows.filter(({ stalls }) => stalls > 0);
    assert.deepEqual(
      stalled.map(({ stalls }) => stalls),
      [1, 1],
    );
    assertBetween(day / 2 + 1, stalled[1].start, stalled[1].end);
  });

  it("thin an hour's profile evenly", () => {
    const [tree, slots] = [new CallTree('all', Infinity), new SampleSlots(0, 0)];
    for (let time = 10; time <= 3.6e6; time += 10)
      slots.add(tree.add([frame(time % 1e5 < 25_000 ? 'quarter' : 'rest')], 10), time, 10);
    const profile = cpuProfileOf({ busyTree: tree.root, stalls: [] }, slots.endingAt(3.6e6));
    assertBetween(profile.samples.length, LIMITS.samplesPerThread / 2, LIMITS.samplesPerThread);
    const [quarter, ...copies] = profile.nodes.filter(
      ({ callFrame }) => callFrame.functionName === 'quarter',
    );
    assert.equal(copies.length, 0);
    assertNear(quarter.hitCount / profile.samples.length, 0.25, 0.001);
  });

  it('keep the page under 5 MB, whatever the names, and say what it leaves out', () => {
    const stalls = Array.from({ length: LIMITS.stalls }, (_, index) => {
      const stack = Array.from({ length: 64 }, (_, line) => frame('<'.repeat(20) + index, 'ä.js', line));
      return stallWith({ caller: stack[0], stack });
    });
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
    const long = (index) => '<'.repeat(1000) + index;
    const busyTree = flameOf([
      frame('all'),
      0,
      ...Array.from({ length: 50 }, (_, index) => [frame(long(index)), 1]),
    ]);
    const routes = Array.from({ length: 50 }, (_, index) => ({ route: long(index), time: 1 }));
    const threads = Array.from({ length: 600 }, (_, pid) => ({
      pid,
      timeline,
      busyTree,
      routes,
      stalls: pid ? [] : stalls,
    }));
    const html = htmlOf(runOf(threads), readPageBundle());
    assertBetween(Buffer.byteLength(html), 1e6, 5e6);
    const page = pageData(html);
    assert.match(
      page.folded.join(),
      new RegExp(`shorter stalls.*980 lesser culprits.*${600 - page.threads.length} less busy threads`),
    );
  });
});

describe('the recent profile', () => {
  const decoded = (recent) => {
    const {
      sample,
      location,
      function: functions,
      stringTable,
    } = Profile.decode(gunzipSync(recent.toPprof()));
    const text = (index) => stringTable.strings[index];
    return sample.map(({ locationId, value, label }) => ({
      stack: locationId.map((id) => text(functions[location[id - 1].line[0].functionId - 1].name)),
      ms: Number(value[0]) / 1e6,
      labels: Object.fromEntries(label.map(({ key, str }) => [text(key), text(str)])),
    }));
  };
  const main = { process: 'main', thread_id: '0' };

  it('labels each stack with its process, thread and route', () => {
    const recent = new RecentProfile(() => 0);
    const stack = [frame('inner', 'node:x'), frame('outer', 'node:x')];
    const context = { store: { method: 'GET', route: '/a' } };
    const worker = { process: 'worker-1', thread_id: '2' };
    recent.add(main, [
      { stack, weight: 3, state: 'running', context },
      { stack, weight: 4, state: 'running', context },
    ]);
    recent.add(worker, [{ stack, weight: 5, state: 'gc' }]);
    assert.deepEqual(decoded(recent), [
      { stack: ['inner', 'outer'], ms: 7, labels: { ...main, route: 'GET /a' } },
      { stack: ['(garbage collector)', 'inner', 'outer'], ms: 5, labels: worker },
    ]);
  });

  it('keeps five minutes, in bounded memory and with no time lost', () => {
    let now = 0;
    const recent = new RecentProfile(() => now);
    for (; now < 600_000; now += 5)
      recent.add(main, [{ stack: [frame(`f${now}`, 'node:generated')], weight: 5, state: 'running' }]);
    now--;
    const samples = decoded(recent);
    assert.equal(
      samples.reduce((sum, { ms }) => sum + ms, 0),
      300_000,
    );
    assertBetween(samples.length, 5000, 25_000);
    now += 30_001;
    const { durationNanos } = Profile.decode(gunzipSync(recent.toPprof()));
    assert.deepEqual(
      [Number(durationNanos) / 1e6, decoded(recent).reduce((sum, { ms }) => sum + ms, 0)],
      [270_000, 240_000],
    );
    assert.ok(samples.every(({ labels }) => labels.process === 'main'));
  });
});

describe('the busy time of a thread', () => {
  it('gives code all its samples when a busy host stretches callbacks that are too short to have one each', () => {
    const busyTime = new BusyTime();
    const stack = [{ ...frame('render'), original: frame('render') }];
    const held = { duration: 20, causes: { cpu: 2, descheduled: 18 } };
    const samples = [{ time: 10, weight: 10, state: 'running', stack }];
    busyTime.addStall(stallOfBlocks(Array(5).fill(held)), samples, 50, true);
    busyTime.addProfile(samples);
    const rows = (...times) =>
      topFunctions(busyTime.result(...times).busyTree, '/').map(({ culprit, time, total }) => [
        culprit.function,
        time,
        total,
      ]);
    // Another 30 ms outside the stall, of which the kernel knows 20 to have been a wait for a CPU.
    assert.deepEqual(rows(130, 0, 110), [
      ['(waiting for a CPU)', 110, 110],
      ['render', 10, 120],
      ['(unknown)', 10, 10],
    ]);
  });

  /** Samples of 4 ms, 10 ms apart, each given as its function and its other fields. */
  const samplesIn = (...all) =>
    all.map(([name, fields], index) => ({
      time: 10 * (index + 1),
      weight: 4,
      state: 'running',
      stack: [{ ...frame(name), original: frame(name) }],
      context: { store: { operation: name } },
      ...fields,
    }));
  function totalsOf(samples, times, stall) {
    const busyTime = new BusyTime();
    if (stall) busyTime.addStall(stall, samples, 50, true);
    busyTime.addProfile(samples);
    const { busyTree, routes } = busyTime.result(...times);
    const rows = topFunctions(busyTree, '/').map(({ culprit, total }) => [
      culprit.function,
      Math.round(total),
    ]);
    const totals = Object.fromEntries(rows);
    for (const { route, total } of routes) assert.equal(Math.round(total), totals[route]);
    return totals;
  }

  it('charges a wait for a CPU to the code that waited, and spreads only what no sample has', () => {
    const samples = samplesIn(['minify'], ['zip', { queued: 6 }]);
    assert.deepEqual(totalsOf(samples, [14, 0, 6]), { minify: 10, zip: 4, '(waiting for a CPU)': 6 });
    assert.deepEqual(totalsOf(samples, [16, 0, 8]), { minify: 11, zip: 5, '(waiting for a CPU)': 8 });
  });

  it('puts the wait of a block that only the wait made long under its code', () => {
    const samples = samplesIn(['minify'], ['zip', { queued: 30 }]);
    const stall = stallOfBlocks([{ duration: 70, causes: { cpu: 30, descheduled: 40 } }]);
    assert.deepEqual(totalsOf(samples, [70, 0, 40], stall), {
      minify: 55,
      zip: 15,
      '(waiting for a CPU)': 40,
    });
  });

  it('takes the time asleep from the clocks, but for what was stolen or is too much for its samples', () => {
    const sleeping = (slept) => samplesIn(['work'], ['commit', { state: 'asleep' }], ['work', { slept }]);
    assert.deepEqual(totalsOf(sleeping(7), [15, 0, 0]), { work: 8, commit: 7 });
    assert.deepEqual(totalsOf(sleeping(3), [11, 0, 0]), { work: 8, commit: 3 });
    assert.deepEqual(totalsOf(sleeping(20), [28, 0, 0]), { work: 8, commit: 8, '(unknown)': 12 });
    assert.deepEqual(totalsOf(sleeping(7), [15, 0, 0, 0.2]), {
      work: 10,
      commit: 5,
      '(waiting for a CPU)': 3,
    });
  });
});

describe('a timeline', () => {
  it('spreads a long GC pause and a long wait for the pool over the windows that they lasted', () => {
    const timeline = new Timeline(50);
    for (let elapsed = 100; elapsed <= 600; elapsed += 100) {
      const counters = { ...emptyCounters(0), elapsed };
      if (elapsed >= 400) counters.gc.major = histogramOf([250, 1]);
      if (elapsed >= 500) counters.threadPool.delay = histogramOf([320, 1]);
      timeline.extend(counters);
    }
    const { windows } = timeline;
    assert.deepEqual(
      windows.map(({ gcTime }) => gcTime),
      [0, 50, 100, 100, 0, 0],
    );
    assert.deepEqual(
      windows.map(({ pool }) => pool.delay),
      [0, 320, 300, 200, 100, 0],
    );
    assert.ok(windows.every(({ pool }) => pool.dnsDelay === 0));
  });
});

describe('the page', () => {
  const worker = {
    threadId: 1,
    stalls: [stallWith({ threadId: 1, duration: 900, caller: frame('resize') })],
  };
  const firstThread = (main) => pageData(htmlOf(runOf([main, worker]), readPageBundle())).threads[0].label;

  it('opens on the thread that the verdict is about, though a worker stalled for longer', () => {
    const threadPool = { size: 4, delay: histogramOf([700, 700]), dnsDelay: EMPTY };
    assert.equal(firstThread({ stalls: [stallWith({ caller: frame('render') })] }), 'app.js (pid 1)');
    assert.equal(firstThread({ counters: { threadPool } }), 'app.js (pid 1)');
    assert.equal(firstThread({}), 'app.js (pid 1, worker 1)');
  });
});
