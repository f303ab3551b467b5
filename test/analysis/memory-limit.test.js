const assert = require('node:assert/strict');
const { verdictOn } = require('../../build-lib/analysis/verdict.js');
const { runOf } = require('../support/runs.js');

const HEADLINE = "The program was killed near the container's memory limit";
const holding = (used) => ({ containerMemory: { used: used * 1e6, limit: 500e6 } });

describe('the verdict on a process under a memory limit', () => {
  function inHistory(...events) {
    const dated = events.map((event, at) => ({ at, pid: 1, script: '/app/app.js', ...event }));
    const history = { utcOffset: 0, thinned: null, events: dated };
    return verdictOn(runOf([{}], { history, ending: { code: null, signal: null } }));
  }

  it('points to the limit only for a kill near it', () => {
    assert.equal(inHistory({ type: 'killed', ...holding(480) }).headline, HEADLINE);
    assert.equal(inHistory({ type: 'killed', ...holding(200) }).status, 'healthy');

    const ofRun = (used, code, signal) => verdictOn(runOf([holding(used)], { ending: { code, signal } }));
    assert.equal(ofRun(480, null, 'SIGKILL').headline, HEADLINE);
    assert.equal(ofRun(480, 137, null).headline, HEADLINE);
    assert.equal(ofRun(200, null, 'SIGKILL').headline, 'The program was killed by SIGKILL');
    assert.equal(ofRun(480, null, 'SIGSEGV').headline, 'The program was killed by SIGSEGV');
  });

  it('takes a history that breaks off for a kill only if a restart follows', () => {
    const lost = { type: 'lost', ...holding(480) };
    assert.equal(inHistory(lost, { type: 'restart' }).headline, HEADLINE);
    const { status, notes } = inHistory(lost);
    assert.equal(status, 'healthy');
    assert.match(notes.join(), /Process 1 was last seen with .* If it has gone/);
  });
});
