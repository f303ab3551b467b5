const assert = require('node:assert/strict');
const { outOfHeapIn, describeGrowth } = require('../../build-lib/analysis/out-of-heap.js');
const { logLines, startRegistered } = require('../support/metrics.js');
const { record } = require('../support/recorded.js');
const { frame } = require('../support/runs.js');
const { onLinux, onPosix, outsideLinux } = require('../support/systems.js');

const SMALL_HEAP = { NODE_OPTIONS: '--max-old-space-size=64' };
const FILLS = `setTimeout(function loadAll() {
  for (let id = 0, rows = []; ; id++) rows.push({ id, name: 'row ' + id });
});`;
const IN_WORKER = `const { Worker, isMainThread } = require('node:worker_threads');
  if (isMainThread) new Worker(__filename).on('error', ({ code }) => console.log(code));
  else ${FILLS}`;

onPosix(describe)('running out of heap', () => {
  outsideLinux(it)('is a crash, where V8 cannot be made to tell', async () => {
    const { summary } = await record(FILLS, [], { env: SMALL_HEAP });
    const { status, headline } = summary.verdict;
    assert.deepEqual([status, headline], ['failed', 'The program was killed by SIGABRT']);
  });

  onLinux(it)('is the verdict of run, with the function and without advice on endless loops', async () => {
    const { summary, stderr } = await record(FILLS, [], { env: SMALL_HEAP });
    const { status, headline, advice } = summary.verdict;
    assert.deepEqual([status, headline], ['failed', 'The program ran out of heap in loadAll']);
    assert.match(advice, /heapsnapshot-near-heap-limit/);
    assert.equal(summary.exit.signal, 'SIGABRT');
    assert.doesNotMatch(JSON.stringify(summary) + stderr, /condition cannot change|was stuck in/);
  });

  onLinux(it)('is logged under register, and the process dies as ever', async () => {
    const { signal, stderr } = await startRegistered({ 'app.js': FILLS }, { env: SMALL_HEAP }).ended;
    assert.equal(signal, 'SIGABRT');
    assert.match(stderr, /FATAL ERROR: .*JavaScript heap out of memory/);
    const lines = stderr.match(/\{"level":"error".*"type":"out-of-heap".*/g).map(JSON.parse);
    assert.deepEqual(
      lines.map(({ caller, sudden }) => [caller.function, sudden]),
      [['loadAll', true]],
    );
  });

  it('is logged once for a worker, whose parent lives on', async () => {
    const { code, stdout, stderr } = await startRegistered({ 'app.js': IN_WORKER }, { env: SMALL_HEAP })
      .ended;
    assert.deepEqual([code, stdout], [0, 'ERR_WORKER_OUT_OF_MEMORY\n']);
    const lines = logLines(stderr).filter(({ type }) => type === 'out-of-heap');
    assert.deepEqual(
      lines.map(({ threadId }) => threadId),
      [1],
    );
  });

  it('does not blame the last callback for a heap that was nearly full before it', () => {
    const [busiest, last] = [frame('render'), frame('parse')];
    const stall = { duration: 900, culprit: busiest, stack: [busiest], samples: [{ stack: [last] }] };
    const words = (before) => describeGrowth(outOfHeapIn(stall, { used: 2 ** 30, before }));
    assert.match(words(2 ** 29), /grew from 512 MB to 1024 MB in 900 ms .* while render /);
    assert.match(words(2 ** 30 - 2 ** 26), /already held 960 MB .* parse .* need not be what filled it/);
  });
});
