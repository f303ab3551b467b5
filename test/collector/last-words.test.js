const assert = require('node:assert/strict');
const { folderWith, startNode } = require('../support/child.js');
const { logLines } = require('../support/metrics.js');
const { onPosix } = require('../support/systems.js');

const APP = `
if (process.env.STUCK) {
  setTimeout(function priceOrders() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000);
  });
} else process.stdin.resume();`;

onPosix(describe)('last words', () => {
  const start = (cwd, env) =>
    startNode(['-r', 'loopscope/register', 'app.js'], {
      cwd,
      env: { LOOPSCOPE_DIR: 'history', LOOPSCOPE_HANG_AFTER: '500', ...env },
    });
  const lastWordsOf = async ({ child, ended }) => {
    child.stdin.end();
    return logLines((await ended).stderr).filter(({ type }) => type === 'last-words');
  };
  /** A stuck process that `signal` has ended, and the next one, which has said so. */
  async function succession(cwd, signal) {
    const first = start(cwd, { STUCK: '1' });
    await first.printed(/"type":"hang"/);
    first.child.kill(signal);
    await first.ended;
    const second = start(cwd);
    await second.printed(/"type":"last-words"/);
    return [first, second];
  }

  it('say once where the previous process was when it was killed, and with what heap', async () => {
    const cwd = folderWith({ 'app.js': APP });
    const [first, second] = await succession(cwd, 'SIGKILL');
    const [line, ...more] = await lastWordsOf(second);
    assert.deepEqual(
      [line.pid, line.previousPid, line.ending, line.caller.function, more],
      [second.child.pid, first.child.pid, 'killed', 'priceOrders', []],
    );
    assert.ok(line.memory.heapUsed > 0 && line.memory.heapUsed < line.memory.heapLimit);
    assert.deepEqual(await lastWordsOf(start(cwd)), []);
  });

  it('name an unhandled SIGTERM', async () => {
    const [, second] = await succession(folderWith({ 'app.js': APP }), 'SIGTERM');
    const [{ msg, signal }] = await lastWordsOf(second);
    assert.match(msg, /, was ended by SIGTERM at /);
    assert.equal(signal, 'SIGTERM');
  });

  it('do not name a SIGTERM that the process outlived', async () => {
    // A listener from before loopscope's handler keeps the process alive after it. An ending counts for 3 s.
    const listener = `process.on('SIGTERM', () => setTimeout(console.log, 3100, 'outlived'));`;
    const cwd = folderWith({ 'app.js': `console.log('ready'); ${APP}`, 'listener.js': listener });
    const first = start(cwd, { NODE_OPTIONS: '-r ./listener.js' });
    await first.printed(/ready/);
    first.child.kill('SIGTERM');
    await first.printed(/outlived/);
    first.child.kill('SIGKILL');
    await first.ended;
    const second = start(cwd);
    await second.printed(/"type":"last-words"/);
    const [{ ending, signal }] = await lastWordsOf(second);
    assert.deepEqual([ending, signal], ['killed', undefined]);
  });
});
