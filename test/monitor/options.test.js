const assert = require('node:assert/strict');
const { currentPhase, monitor } = require('../../dist/index.js');

describe('a bad option of monitor()', () => {
  for (const [options, message] of [
    [null, /"options" must be an object; received null/],
    [50, /"options" must be an object; received 50/],
    [
      { stallTreshold: 50 },
      /one of stallThreshold, timers, profile, hang, context; received 'stallTreshold'/,
    ],
    [{ stallThreshold: 0 }, /"stallThreshold" must be a number of milliseconds above 0; received 0/],
    [{ stallThreshold: '50' }, /"stallThreshold" .* received '50'/],
    [{ stallThreshold: Number.NaN }, /"stallThreshold" .* received NaN/],
    [{ timers: 'no' }, /"timers" must be true or false; received 'no'/],
    [{ profile: 1 }, /"profile" must be true or false; received 1/],
    [{ hang: 2000 }, /"hang" must be an object; received 2000/],
    [{ hang: { after: -1 } }, /"hang.after" .* received -1/],
    [{ hang: { fd: 987_654 } }, /"hang.fd" must be an open file descriptor; received 987654/],
  ]) {
    it(`is named, and starts nothing: ${JSON.stringify(options)}`, () => {
      const before = currentPhase();
      assert.throws(() => monitor(options), { code: 'ERR_LOOPSCOPE_INVALID_OPTION', message });
      assert.equal(currentPhase(), before);
    });
  }
});
