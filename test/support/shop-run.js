// A run of 20 s with one of everything that a report shows, and figures that a test can know.
const { Timeline } = require('../../build-lib/collector/run/timeline.js');
const { emptyCounters } = require('../../build-lib/model/counters.js');
const { EMPTY } = require('../../build-lib/model/histogram.js');
const { PHASES } = require('../../build-lib/model/phases.js');
const { flameOf, frame, histogramOf, runOf, stallOfBlocks, stallWith } = require('./runs.js');

const ELAPSED_MS = 20_000;
const UNLISTED = { count: 30, from: 18_000 };

const exportOrders = frame('exportOrders');
const baseClone = frame('baseClone', 'node_modules/lodash/lodash.js', 2662);
const checkStock = frame(
  'checkStockLevelsInEveryWarehouseBeforeShipping',
  'src/inventory/stock-levels.js',
  81,
);
const resize = frame('resize', 'thumbnails.js', 9);
const emit = frame('emit', 'node:events', 524);

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

const MAIN_STALLS = [
  stallWith({ start: 0, duration: 200, phase: 'main', kind: 'loading' }),
  ...times(5, (index) =>
    stallWith({
      start: 1000 + 1000 * index,
      duration: 300 - index,
      caller: exportOrders,
      culprit: baseClone,
      stack: [...Array(40).fill(baseClone), exportOrders, emit],
      context: { method: 'GET', route: '/orders/:id/export', traceId: '4bf92f3577b34da6a3ce929d0e0e4736' },
    }),
  ),
  stallWith({
    start: 7000,
    duration: 510,
    phase: 'timers',
    causes: { 'sync-wait': 510 },
    caller: exportOrders,
    waitsIn: 'epoll_pwait',
  }),
  stallWith({ start: 9000, duration: 150, kind: 'overload', callbacks: 75, longestCallback: 2.5 }),
  stallWith({ start: 10_000, duration: 400, causes: { suspended: 400 } }),
  ...times(12, (index) =>
    stallWith({ start: 11_000 + 500 * index, duration: 80 - index, caller: checkStock }),
  ),
];

/** The counters at an instant, of a loop that did nothing but these stalls. */
function countersAt(elapsed, stalls) {
  const busyIn = (phase) =>
    stalls
      .filter((stall) => stall.phase === phase)
      .reduce((total, { start, duration }) => total + Math.max(0, Math.min(duration, elapsed - start)), 0);
  const ended = stalls.filter(({ start, duration }) => start + duration <= elapsed);
  return {
    ...emptyCounters(0),
    elapsed,
    waitTime: PHASES.reduce((left, phase) => left - busyIn(phase), elapsed),
    stalls: stalls.length,
    busy: {
      ...histogramOf(...ended.map(({ duration }) => [duration, 1])),
      open: stalls
        .filter((stall) => stall.start < elapsed && !ended.includes(stall))
        .map(({ start }) => elapsed - start),
    },
    phases: PHASES.map((phase) => ({ ...EMPTY, sum: busyIn(phase) })),
  };
}

function measured(stalls, moreCounters) {
  const timeline = new Timeline(50);
  let counters;
  for (let elapsed = 100; elapsed <= ELAPSED_MS; elapsed += 100) {
    counters = { ...countersAt(elapsed, stalls), ...moreCounters(elapsed) };
    timeline.extend(counters);
  }
  for (const { start, duration } of stalls) timeline.addStall(start, start + duration);
  return { counters, timeline: timeline.windows };
}

function mainThread() {
  const unlisted = times(UNLISTED.count, (index) =>
    stallWith({ start: UNLISTED.from + 60 * index, duration: 50 }),
  );
  const deep = times(60, (depth) => frame(`level${59 - depth}`, 'tree.js')).reduce(
    (child, own) => [own, 1, child],
    [checkStock, 900],
  );
  const inStalls = [[emit, 0, [exportOrders, 510, [baseClone, 1490]]], deep];
  return {
    ...measured([...MAIN_STALLS, ...unlisted], (elapsed) => ({
      timers: { late: histogramOf([0.4, 30]), early: histogramOf([0.8, 70]) },
      gc: { ...emptyCounters(0).gc, major: elapsed >= 2200 ? histogramOf([30, 1]) : EMPTY },
      threadPool: {
        size: 4,
        delay: histogramOf([0.02, elapsed], ...(elapsed >= 15_000 ? [[900, 900]] : [])),
        dnsDelay: histogramOf([0.02, elapsed]),
      },
    })),
    stalls: MAIN_STALLS,
    stallTree: flameOf([frame('all stalls', 'node:'), 0, ...inStalls]),
    busyTree: flameOf([
      frame('all busy time', 'node:'),
      0,
      ...inStalls,
      [frame('logRequest', 'log.js'), 2040],
    ]),
    routes: [
      { route: 'GET /orders', time: 2500 },
      { route: 'GET /orders/:id/export', time: 1490 },
    ],
    poolWork: { crypto: 0.9, fs: 0.1 },
  };
}

function workerThread() {
  const stalls = [stallWith({ start: 4000, duration: 300, threadId: 1, caller: resize })];
  return {
    ...measured(stalls, () => ({ gc: null, threadPool: null })),
    threadId: 1,
    script: '/app/thumbnails.js',
    name: 'thumbnails',
    stalls,
    stallTree: flameOf([frame('all stalls', 'node:'), 0, [resize, 300]]),
    busyTree: flameOf([frame('all busy time', 'node:'), 0, [resize, 300]]),
  };
}

const shopRun = () => runOf([mainThread(), workerThread()]);

/** Two requests share a stall, a short one follows it closely, and most of the busy time is in neither. */
function sharedStallRun() {
  const [exportCsv, checkPassword] = [frame('exportCsv'), frame('checkPassword')];
  const blocks = [
    { caller: exportCsv, duration: 240, context: { method: 'GET', route: '/export' } },
    { caller: checkPassword, duration: 120, context: { method: 'GET', route: '/login' } },
  ];
  const stalls = [{ ...stallOfBlocks(blocks, 40), start: 5000 }, stallWith({ start: 5410, duration: 55 })];
  const inStalls = [
    [exportCsv, 240],
    [checkPassword, 215],
  ];
  const stallTree = flameOf([frame('all stalls', 'node:'), 0, ...inStalls]);
  const busyTree = flameOf([frame('all busy time', 'node:'), 0, ...inStalls, [frame('render'), 2000]]);
  return runOf([{ ...measured(stalls, () => ({})), stalls, stallTree, busyTree }]);
}

module.exports = { sharedStallRun, shopRun, ELAPSED_MS, MAIN_STALLS, UNLISTED };
