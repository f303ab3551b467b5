// Builds a Run from a few facts, for cases that no real program gives on demand.
const { Culprits } = require('../../build-lib/analysis/culprit-totals.js');
const { chargesOf, faultsAmong, stallRecordOf } = require('../../build-lib/analysis/stall-record.js');
const { threadFiguresOf } = require('../../build-lib/analysis/thread-figures.js');
const { topFunctions } = require('../../build-lib/analysis/top-functions.js');
const { verdictOn } = require('../../build-lib/analysis/verdict.js');
const { NOTHING_MISSING } = require('../../build-lib/model/missing.js');
const { EMPTY_CENSUS } = require('../../build-lib/model/census.js');
const { emptyCounters } = require('../../build-lib/model/counters.js');
const { add, bucketOf, EMPTY } = require('../../build-lib/model/histogram.js');
const { largest } = require('../../build-lib/model/numbers.js');
const { Snapshot } = require('../../build-lib/model/snapshot.js');

const THRESHOLD_MS = 50;
const SETTING = { threshold: THRESHOLD_MS, directory: '/app' };

const frame = (name, file = 'app.js', line = 4) => ({
  function: name,
  file: file.startsWith('node:') ? file : `/app/${file}`,
  line,
  column: 1,
});

/** From pairs of a value and its count. */
function histogramOf(...pairs) {
  return add(
    pairs.map(([value, count]) => ({
      ...EMPTY,
      first: bucketOf(value),
      counts: Float64Array.of(count),
      sum: value * count,
      min: value,
      max: value,
    })),
  );
}

function stallWith({
  duration = 100,
  causes = { cpu: duration },
  phase = 'poll',
  caller = null,
  ...fields
} = {}) {
  const facts = {
    start: 0,
    duration,
    iteration: 1,
    threadId: 0,
    phase,
    phases: { [phase]: duration },
    cause: largest(causes),
    causes: { cpu: 0, 'sync-wait': 0, gc: 0, descheduled: 0, suspended: 0, unknown: 0, ...causes },
    throttled: 0,
    kind: 'block',
    callbacks: 1,
    longestCallback: duration,
    caller,
    culprit: caller,
    exact: true,
    stack: caller ? [caller] : [],
    activity: null,
    blocks: [],
    waitsIn: null,
    starvation: false,
    unfinished: false,
    ...fields,
  };
  return stallRecordOf(facts, SETTING);
}

/** A stall of these blocks in a row, and of `rest` ms in short callbacks. */
function stallOfBlocks(blockFacts, rest = 0) {
  let start = 0;
  const blocks = blockFacts.map((facts) => {
    const { blocks: none, name, diagnosis, ...block } = stallWith({ start, ...facts });
    start += block.duration;
    return block;
  });
  const causes = { cpu: rest };
  for (const block of blocks)
    for (const [cause, time] of Object.entries(block.causes)) causes[cause] = time + (causes[cause] ?? 0);
  blocks.sort((a, b) => b.duration - a.duration);
  const { caller, context, activity } = blocks[0];
  const callbacks = blocks.length + rest;
  return stallWith({ caller, context, activity, duration: start + rest, causes, callbacks, blocks });
}

function culpritsIn(threads) {
  const culprits = new Culprits();
  for (const { pid, stalls } of threads)
    for (const stall of stalls) culprits.add(stall, chargesOf(stall, SETTING), pid);
  return culprits.worstFirst();
}

const culpritsOf = (stalls) => culpritsIn([{ pid: 1, stalls }]);

/** `[frame, time of its own, ...children]`. */
function flameOf([own, selfTime, ...rest]) {
  const children = rest.map(flameOf);
  return { frame: own, time: children.reduce((total, { time }) => total + time, selfTime), children };
}

/** `counters` are those of its snapshot: by default 10 s, idle but for the stalls and 100 ms. */
function threadWith({ stalls = [], counters, poolWork = {}, routes = [], ...fields } = {}) {
  const blocked = stalls.reduce((total, { duration }) => total + duration, 0);
  const noFlame = flameOf([frame('all'), 0]);
  return {
    pid: 1,
    threadId: 0,
    script: '/app/app.js',
    name: '',
    node: 'v22.0.0',
    origin: 0,
    ...threadFiguresOf(
      new Snapshot({
        ...emptyCounters(0),
        elapsed: 10_000,
        waitTime: Math.max(0, (counters?.elapsed ?? 10_000) - 100 - blocked),
        stalls: stalls.length,
        busy: histogramOf([1, 100], ...stalls.map(({ duration }) => [duration, 1])),
        ...counters,
      }),
      { work: poolWork, waitAtExit: 0 },
    ),
    stalls,
    blocked,
    timeline: [],
    events: [],
    faults: faultsAmong(stalls, THRESHOLD_MS),
    folded: { iterations: 0, stalls: 0 },
    topFunctions: topFunctions(fields.busyTree ?? noFlame, '/app'),
    sampleOrder: null,
    stallTree: noFlame,
    busyTree: noFlame,
    routes: routes.map((route) => ({ total: route.time, ...route })),
    latencies: [],
    ...EMPTY_CENSUS,
    acceptQueue: null,
    poolWaitAtExit: 0,
    ...fields,
  };
}

function runOf(threadFacts, fields) {
  const threads = threadFacts.map(threadWith);
  const run = {
    command: ['node', 'app.js'],
    directory: '/app',
    startedAt: 0,
    duration: threads[0].snapshot.elapsed,
    ending: { code: 0, signal: null },
    threshold: THRESHOLD_MS,
    profiled: false,
    threads,
    crashes: [],
    missing: NOTHING_MISSING,
    culprits: culpritsIn(threads),
    ...fields,
  };
  return { ...run, verdict: verdictOn(run) };
}

module.exports = { frame, histogramOf, stallWith, stallOfBlocks, culpritsOf, flameOf, runOf };
