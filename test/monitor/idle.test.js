const assert = require('node:assert/strict');
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { assertBetween } = require('../support/bounds.js');
const { startProgram } = require('../support/child.js');
const { onLinux } = require('../support/systems.js');

/** How often any thread of the process has gone to sleep. */
const sleepsOf = (pid) =>
  fs
    .readdirSync(`/proc/${pid}/task`)
    .map((thread) => fs.readFileSync(`/proc/${pid}/task/${thread}/status`, 'utf8'))
    .reduce((total, status) => total + Number(/^voluntary_ctxt_switches:\s*(\d+)/m.exec(status)[1]), 0);

onLinux(describe)('an idle program that has used the pool and listens for stalls', () => {
  /** Resolves 250 ms or more into a time in which none of its threads has woken. */
  async function startAndRest() {
    const running = startProgram(async ({ monitor, doze, sleep }) => {
      const stalls = [];
      const loop = monitor().on('stall', (stall) => stalls.push(stall));
      await require('node:util').promisify(require('node:crypto').pbkdf2)('a', 'b', 20_000, 64, 'sha512');
      console.log('idle');
      await require('node:events').once(process.stdin.resume(), 'end');
      const [wokeAt, clock] = [performance.now(), String(process.hrtime.bigint())];
      (function sleeper() {
        doze(150);
      })();
      await sleep(1);
      loop.stop();
      return { stalls, wokeAt, clock };
    });
    await running.printed(/idle/);
    for (let before; before !== sleepsOf(running.child.pid); await sleep(250))
      before = sleepsOf(running.child.pid);
    return running;
  }

  it('wakes no thread for a long while, and still has the stack of a sleep that follows', async () => {
    const { child, result } = await startAndRest();
    child.stdin.end();
    const { stalls, wokeAt } = await result();
    const { culprit, stack } = stalls.find(({ start, duration }) => start + duration > wokeAt + 100);
    assert.ok(culprit && stack.some((frame) => frame.function === 'sleeper'));
  });

  it('knows when a stop of the process began', async () => {
    const { child, result } = await startAndRest();
    const sentAt = process.hrtime.bigint();
    child.kill('SIGSTOP');
    while (!/State:\s+T/.test(fs.readFileSync(`/proc/${child.pid}/status`, 'utf8'))) await sleep(1);
    await sleep(700);
    child.kill('SIGCONT');
    child.stdin.end();
    const { stalls, clock } = await result();
    // All of the watchdog's sleep would add 250 ms or more.
    const longest = Number(BigInt(clock) - sentAt) / 1e6 + 100;
    assertBetween(stalls.find(({ cause }) => cause === 'suspended').duration, 560, longest, 'the stop');
  });
});
