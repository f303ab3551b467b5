// Builds a Run from a few facts, for cases that no real program gives on demand.
const { diagnosisOf } = require('../../build-lib/analysis/diagnosis.js');
const { Culprits } = require('../../build-lib/collector/run/culprits.js');
const { emptyCounters } = require('../../build-lib/model/counters.js');
const { add, bucketOf, EMPTY } = require('../../build-lib/model/histogram.js');
const { largest } = require('../../build-lib/model/numbers.js');
const { Snapshot } = require('../../build-lib/model/snapshot.js');

const THRESHOLD_MS = 50;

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
    waitsIn: null,
    starvation: false,
    unfinished: false,
    ...fields,
  };
  return { ...facts, diagnosis: diagnosisOf(facts, THRESHOLD_MS) };
}

function culpritsOf(stalls) {
  const culprits = new Culprits();
  for (const stall of stalls) culprits.add(stall);
  return culprits.worstFirst();
}

/** `[frame, time of its own, ...children]`. */
function flameOf([own, selfTime, ...rest]) {
  const children = rest.map(flameOf);
  return { frame: own, time: children.reduce((total, { time }) => total + time, selfTime), children };
}

/** `counters` are those of its snapshot: by default 10 s, idle but for the stalls and 100 ms. */
function threadWith({ stalls = [], counters, ...fields } = {}) {
  const blocked = stalls.reduce((total, { duration }) => total + duration, 0);
  const noFlame = flameOf([frame('all'), 0]);
  return {
    pid: 1,
    threadId: 0,
    script: '/app/app.js',
    name: '',
    node: 'v22.0.0',
    origin: 0,
    snapshot: new Snapshot({
      ...emptyCounters(0),
      elapsed: 10_000,
      waitTime: Math.max(0, (counters?.elapsed ?? 10_000) - 100 - blocked),
      stalls: stalls.length,
      busy: histogramOf([1, 100], ...stalls.map(({ duration }) => [duration, 1])),
      ...counters,
    }),
    stalls,
    blocked,
    timeline: [],
    events: [],
    foldedIterations: 0,
    sampleOrder: null,
    stallTree: noFlame,
    busyTree: noFlame,
    routes: [],
    poolWork: {},
    poolWaitAtExit: 0,
    ...fields,
  };
}

function runOf(threadFacts, fields) {
  const threads = threadFacts.map(threadWith);
  return {
    command: ['node', 'app.js'],
    directory: '/app',
    startedAt: 0,
    duration: threads[0].snapshot.elapsed,
    ending: { code: 0, signal: null },
    threshold: THRESHOLD_MS,
    profiled: false,
    threads,
    culprits: culpritsOf(threads.flatMap(({ stalls }) => stalls)),
    ...fields,
  };
}

module.exports = { frame, histogramOf, stallWith, culpritsOf, flameOf, runOf };
