const assert = require('node:assert/strict');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { inChild, startProgram } = require('../support/child.js');

/** Runs the programs of several tests at once, since they mostly sleep. */
function together(start) {
  let results;
  return (name) => {
    results ??= start();
    return results[name];
  };
}

describe('an idle loop', () => {
  const SCENARIOS = ['with no timer', 'with a far timer', 'after spawn', 'under signals'];
  async function idle({ monitor, queuedTime, input }) {
    const { once } = require('node:events');
    let stalled = 0;
    const loop = monitor().on('stall', ({ duration, causes }) => {
      stalled += duration - causes.descheduled >= 50;
    });
    if (input === 'with a far timer') setTimeout(() => {}, 1e6).unref();
    if (input === 'after spawn') require('node:child_process').spawn('sleep', ['2']).unref();
    process.stdin.resume();
    console.log('ready');
    await once(process.stdin, 'data');
    const [queuedBefore, before] = [queuedTime(), loop.snapshot()];
    stalled = 0;
    await once(process.stdin, 'end');
    const { delay, elapsed, busyTime } = loop.snapshot().since(before);
    return { p99: delay.percentile(99), elapsed, busyTime, stalled, queued: queuedTime() - queuedBefore };
  }

  async function run(input) {
    const { child, printed, result } = startProgram(idle, { input });
    await printed(/ready/);
    child.stdin.write('\n');
    // Each interrupts the kernel's sleep, and libuv then forgets the idle time before it.
    const signals = setInterval(() => {
      if (input === 'under signals') child.kill('SIGSTOP') && child.kill('SIGCONT');
    }, 300);
    await new Promise((resolve) => setTimeout(resolve, 2000));
    clearInterval(signals);
    child.stdin.end();
    return result();
  }
  const resultOf = together(() => Object.fromEntries(SCENARIOS.map((name) => [name, run(name)])));

  for (const name of SCENARIOS) {
    it(`has a p99 under 1 ms and no stall for 2 s ${name}`, async () => {
      const result = await resultOf(name);
      assert.ok(result.elapsed > 1500 && result.p99 < 1 + result.queued, JSON.stringify(result));
      assert.equal(result.stalled, 0);
    });
  }
});

describe('the largest delay', () => {
  for (const [ms, place] of [
    [200, 'in a timer'],
    [200, 'in an I/O callback'],
    [5, 'in a timer'],
    [100, 'right after start'],
  ]) {
    it(`is that of a ${ms} ms block ${place}, without the idle time around it`, async () => {
      const { took, max, stretch, waitTime, elapsed, queued } = await inChild(
        async ({ monitor, doze, sleep, inPoll, queuedTime, input: { ms, place } }) => {
          const queuedBefore = queuedTime();
          const loop = monitor();
          const block = () => doze(ms);
          if (place !== 'right after start') await sleep(100);
          const took = place === 'in an I/O callback' ? await inPoll(block) : block();
          await sleep(100);
          const { delay, busy, waitTime, elapsed } = loop.snapshot();
          const idle = performance.nodeTiming.idleTime;
          const queued = queuedTime() - queuedBefore;
          return { took, max: delay.max, stretch: busy.max, waitTime: [waitTime, idle], elapsed, queued };
        },
        { input: { ms, place } },
      );
      assertNear(waitTime[0], waitTime[1], 2 + queued, 'the wait');
      assertBetween(max, took - 0.01, elapsed - waitTime[1] + 0.01, 'the largest delay');
      assertBetween(stretch, took - 0.01, max, 'the longest stretch');
    });
  }
});

describe('delay', () => {
  it('charges a block in an HTTP handler to poll, without the wait before it', async () => {
    const { printed, result } = startProgram(({ monitor, doze, queuedTime, report }) => {
      const queuedBefore = queuedTime();
      const loop = monitor();
      let before;
      const server = require('node:http').createServer((_, response) => {
        const idle = performance.nodeTiming.idleTime;
        const took = doze(200);
        setImmediate(() => {
          const { phases, waitTime, elapsed } = loop.snapshot().since(before);
          report({
            took,
            idle,
            poll: phases.poll.max,
            waitTime,
            elapsed,
            queued: queuedTime() - queuedBefore,
          });
          response.end();
          server.close();
          server.closeAllConnections();
        });
      });
      server.listen(0, '127.0.0.1', () => {
        before = loop.snapshot();
        console.log(`port ${server.address().port}`);
      });
    });
    const [, port] = await printed(/port (\d+)/);
    setTimeout(() => fetch(`http://127.0.0.1:${port}/`).catch(() => {}), 300);
    const { took, idle, poll, waitTime, elapsed, queued } = await result();
    assert.ok(waitTime > 200);
    assertNear(waitTime, idle, 2 + queued, 'the wait');
    assertBetween(poll, took - 0.01, elapsed - waitTime, 'poll');
  });

  it('is weighted by time: blocked for 3 s out of 6, p99 is near 2.9 s', async () => {
    const { took, elapsed, utilization, p99, p40 } = await inChild(async ({ monitor, doze, sleep }) => {
      const loop = monitor();
      await sleep(1500);
      const took = doze(3000);
      await sleep(1500);
      const { delay, elapsed, utilization } = loop.snapshot();
      return { took, elapsed, utilization, p99: delay.percentile(99), p40: delay.percentile(40) };
    });
    assertNear(utilization, took / elapsed, 0.01, 'utilization');
    assertNear(p99, took - elapsed / 100, took / 100, 'p99');
    assert.equal(p40, 0);
  });

  it('agrees with the waits of packets from another process, within 5% or 1 ms', async () => {
    const { ours, theirs, noise } = await inChild(async ({ monitor, doze, dependency }) => {
      const loop = monitor();
      const blocks = [];
      let before;
      let interval;
      const packets = await dependency('./packets.js').receivePackets(2000, () => {
        before = loop.snapshot();
        interval = setInterval(() => blocks.push([performance.now(), doze(100)]), 250);
      });
      clearInterval(interval);
      const { delay } = loop.snapshot().since(before);

      // A packet stands for the time since the one before it, so a held-up sender biases nothing.
      const weighed = packets
        .slice(1)
        .map((each, index) => ({ ...each, gap: each.sent - packets[index].sent }));
      const span = packets.at(-1).sent - packets[0].sent;
      const percentile = (p) => {
        let below = 0;
        return weighed
          .toSorted((a, b) => a.wait - b.wait)
          .find(({ gap }) => {
            below += gap;
            return below >= (span * p) / 100;
          }).wait;
      };
      // What the host added: the sender's longest pause, and the longest wait beyond a block's end.
      const ownWait = (sent) =>
        Math.max(0, ...blocks.map(([at, took]) => (sent >= at - 5 ? at + took - sent : 0)));
      const noise = Math.max(
        ...weighed.map(({ gap, sent, wait }) => Math.max(gap - 2, wait - ownWait(sent))),
      );
      const percentiles = [50, 75, 90, 95, 99];
      return {
        ours: percentiles.map((p) => delay.percentile(p)),
        theirs: percentiles.map(percentile),
        noise,
      };
    });
    assert.ok(theirs.at(-1) > 80);
    for (const [index, wait] of theirs.entries())
      assertNear(ours[index], wait, Math.max(wait / 20, 1, noise), `percentile ${index}`);
  });
});

describe('a window', () => {
  it('counts a block after a snapshot in the same callback once, in the next window', async () => {
    const { took, earlier, next, later } = await inChild(async ({ monitor, doze, sleep, inPoll }) => {
      const loop = monitor();
      const marks = [await sleep(5).then(() => loop.snapshot())];
      const took = await inPoll(() => marks.push(loop.snapshot()) && doze(300));
      for (let count = 0; count < 2; count++) marks.push(await inPoll(() => loop.snapshot()));
      const [earlier, next, later] = marks.slice(1).map((mark, index) => {
        const { delay, busyTime, elapsed, stalls } = mark.since(marks[index]);
        return { max: delay.max, busyTime, elapsed, stalls };
      });
      return { took, earlier, next, later };
    });
    assertBetween(next.max, took * 0.99, next.elapsed, 'the largest delay');
    assertBetween(next.busyTime, took - 0.01, next.elapsed, 'the busy time');
    assert.ok(next.stalls >= 1);
    for (const { max, elapsed } of [earlier, later]) assert.ok(max <= elapsed * 1.01);
  });

  it('is plain finite numbers when empty and when all one block, and tells the two apart', async () => {
    const { empty, blocked, took } = await inChild(({ monitor, doze, Snapshot }) => {
      const loop = monitor();
      const before = loop.snapshot();
      const took = doze(50);
      const after = loop.snapshot();
      const figures = (window) => {
        const { delay, busy, timerLateness, phases, utilization, elapsed } = Snapshot.fromJSON(
          JSON.stringify(window),
        );
        const all = [delay, busy, timerLateness, ...Object.values(phases)].flatMap((each) => [
          ...Object.values(each),
          each.percentile(50),
        ]);
        return { all, utilization, elapsed, p50: delay.percentile(50), max: delay.max };
      };
      return { empty: figures(before.since(before)), blocked: figures(after.since(before)), took };
    });
    assert.deepEqual(new Set([...empty.all, empty.utilization, empty.elapsed]), new Set([0]));
    assert.ok(blocked.all.every(Number.isFinite));
    assert.equal(blocked.utilization, 1);
    assertBetween(blocked.max, took - 0.01, blocked.elapsed + 1e-6, 'the largest delay');
    assertNear(blocked.p50, blocked.elapsed / 2, 1e-3, 'p50');
  });

  it('shows one spike to two readers, and to neither afterwards', async () => {
    const { took, during, after } = await inChild(async ({ monitor, doze, inPoll }) => {
      const loop = monitor();
      const readers = [0, 1].map(() => {
        let last = loop.snapshot();
        return () => {
          const [before, now] = [last, loop.snapshot()];
          last = now;
          return { max: now.since(before).delay.max, elapsed: now.elapsed - before.elapsed };
        };
      });
      const readAll = () => inPoll(() => readers.map((read) => read()));
      const took = await inPoll(() => doze(150));
      return { took, during: await readAll(), after: await readAll() };
    });
    for (const { max } of during) assert.ok(max >= took - 0.01);
    for (const { max, elapsed } of after) assert.ok(max <= elapsed * 1.02);
  });

  it("counts libuv's events, and those that were already waiting", async () => {
    const { events, eventsWaiting } = await inChild(async ({ monitor, doze }) => {
      const loop = monitor();
      const { port1, port2 } = new MessageChannel();
      for (let count = 0; count < 10; count++) {
        await new Promise((resolve) =>
          setImmediate(() => port1.once('message', resolve) && port2.postMessage(0)),
        );
      }
      doze(1);
      return loop.snapshot();
    });
    assertBetween(events, 9, 40, 'events');
    assertBetween(eventsWaiting, 9, events, 'events waiting');
  });
});
