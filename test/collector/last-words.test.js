const assert = require('node:assert/strict');
const { folderWith, startNode } = require('../support/child.js');
const { logLines } = require('../support/metrics.js');
const { isLinux } = require('../support/systems.js');

const APP = `
if (process.env.STUCK) {
  setTimeout(function priceOrders() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000);
  });
} else process.stdin.resume();`;

describe('last words', () => {
  if (!isLinux) return;

  it('say once where the previous process was when it was killed, and with what heap', async () => {
    const cwd = folderWith({ 'app.js': APP });
    const start = (env) =>
      startNode(['-r', 'loopscope/register', 'app.js'], {
        cwd,
        env: { LOOPSCOPE_DIR: 'history', LOOPSCOPE_HANG_AFTER: '500', ...env },
      });
    const lastWordsOf = async ({ child, ended }) => {
      child.stdin.end();
      return logLines((await ended).stderr).filter(({ type }) => type === 'last-words');
    };
    const first = start({ STUCK: '1' });
    await first.printed(/"type":"hang"/);
    first.child.kill('SIGKILL');
    await first.ended;

    const second = start();
    await second.printed(/"type":"last-words"/);
    const [line, ...more] = await lastWordsOf(second);
    assert.deepEqual(
      [line.pid, line.previousPid, line.ending, line.caller.function, more],
      [second.child.pid, first.child.pid, 'killed', 'priceOrders', []],
    );
    assert.ok(line.memory.heapUsed > 0 && line.memory.heapUsed < line.memory.heapLimit);
    assert.deepEqual(await lastWordsOf(start()), []);
  });
});
