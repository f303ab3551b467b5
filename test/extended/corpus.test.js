// One stall from each blocker of the newest corpus of the `blame` benchmark.
const assert = require('node:assert/strict');
const { execSync } = require('node:child_process');
const path = require('node:path');
const { describeStall, runCorpus, sizeCorpus } = require('../../benchmarks/blockers-new/harness/run.cjs');

describe('on a corpus of real blockers, by default', () => {
  let stalls;

  before(async function () {
    this.timeout(600_000);
    const cwd = path.join(__dirname, '../../benchmarks');
    execSync('npm install --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error', { cwd });
    stalls = await runCorpus('new', 'loopscope', await sizeCorpus('new'), 1);
  });

  it('no innocent function is named', () => {
    assert.deepEqual(stalls.filter(({ verdict }) => verdict === 'innocent').map(describeStall), []);
  });

  it('the right function and line are named in at least 95% of stalls', () => {
    const wrong = stalls.filter(({ verdict }) => verdict !== 'right').map(describeStall);
    assert.ok(stalls.length >= 48, `only ${stalls.length} blockers ran`);
    assert.ok(wrong.length <= stalls.length * 0.05, `of ${stalls.length} stalls:\n${wrong.join('\n')}`);
  });
});
