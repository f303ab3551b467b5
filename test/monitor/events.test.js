const assert = require('node:assert/strict');
const { assertNear } = require('../support/bounds.js');
const { inChild, startProgram } = require('../support/child.js');

describe('phase and timer events', () => {
  it('arrive in order, leave no gap, and add up to the snapshot', async () => {
    const { events, snapshot, sums } = await inChild(async ({ monitor, sleep, turn, inPoll }) => {
      const events = [];
      const loop = monitor();
      for (const name of ['phase', 'timer']) loop.on(name, (event) => events.push(event));
      for (let round = 0; round < 20; round++) {
        await sleep(1);
        await inPoll(() => {});
        await turn();
        await new Promise((resolve) => new MessageChannel().port1.on('close', resolve).close());
      }
      loop.stop();
      const snapshot = loop.snapshot();
      return {
        events,
        snapshot,
        sums: Object.entries(snapshot.phases).map(([name, { sum }]) => [name, sum]),
      };
    });
    const phases = events.filter((event) => event.phase);
    let end = snapshot.start;
    for (const { phase, start, duration, wait } of phases) {
      assert.equal(wait !== undefined, phase === 'poll');
      assertNear(start, end, 1e-6, `the start of ${phase}`);
      end = start + (wait ?? 0) + duration;
    }
    assertNear(end, snapshot.start + snapshot.elapsed, 1e-6, 'the end');
    for (const [name, sum] of sums) {
      const durations = phases.filter(({ phase }) => phase === name).map(({ duration }) => duration);
      assertNear(
        durations.reduce((total, each) => total + each, 0),
        sum,
        1e-6,
        name,
      );
    }
    assert.match(
      phases.map(({ phase }) => `${phase} `).join(''),
      /^main (timers )?((pending )?(prepare )?poll check (close )?(timers )?)+$/,
    );
    assert.equal(phases.filter(({ phase }) => phase === 'poll').length, snapshot.iterations);

    // A timer's event comes before that of the phase that it ran in.
    const timers = events.filter((event) => event.kind);
    assert.equal(timers.length, 20);
    for (const timer of timers) {
      const { phase, iteration } = events.slice(events.indexOf(timer)).find((event) => event.phase);
      assert.deepEqual([phase, iteration], ['timers', timer.iteration]);
    }
  });

  it('are all delivered before the loop sleeps, and at exit', async () => {
    const { beforeSleep, last } = await inChild(({ monitor, report }) => {
      const phases = [];
      monitor().on('phase', ({ phase }) => phases.push(phase));
      setImmediate(() => {
        require('node:child_process')
          .spawn('sleep', ['0.1'], { stdio: 'ignore' })
          .on('exit', () => {
            const beforeSleep = [...phases];
            setImmediate(() => process.on('exit', () => report({ beforeSleep, last: phases.at(-1) })));
          });
      });
    });
    assert.ok(beforeSleep.includes('check'));
    assert.equal(last, 'exit');
  });

  it('lose nothing on a spinning loop, and count what overflows in one callback', async () => {
    const { spinning, heard, dropped, count } = await inChild(async ({ monitor, doze, turn, sleep }) => {
      let polls = 0;
      let heard = 0;
      const onPhase = ({ phase }) => {
        polls += phase === 'poll';
      };
      const first = monitor().on('phase', onPhase);
      for (let count = 0; count < 50_000; count++) await turn();
      first.stop();
      const spinning = [first.snapshot().iterations - polls, first.snapshot().dropped];

      const loop = monitor().on('timer', () => heard++);
      for (let count = 0; count < 40_000; count++) setTimeout(() => {}, 1);
      doze(3);
      await sleep(1);
      loop.stop();
      return {
        spinning,
        heard,
        dropped: loop.snapshot().dropped,
        count: loop.snapshot().timerLateness.count,
      };
    });
    assert.deepEqual(spinning, [0, 0]);
    assert.ok(dropped > 0);
    assert.deepEqual([heard + dropped, count], [40_001, 40_001]);
  });

  it('start with the listener, and once() hears one', async () => {
    const { delays, once } = await inChild(async ({ monitor, sleep }) => {
      const delays = [];
      let once = 0;
      const loop = monitor();
      await sleep(1);
      loop.on('timer', ({ delay }) => delays.push(delay)).once('timer', () => once++);
      await sleep(2);
      await sleep(3);
      loop.stop();
      return { delays, once };
    });
    assert.deepEqual({ delays, once }, { delays: [2, 3], once: 1 });
  });
});

describe('a listener that throws', () => {
  for (const name of ['phase', 'timer', 'stall']) {
    const program = async ({ monitor, doze, sleep, inPoll, input: { name, caught } }) => {
      let [thrown, errors] = [0, 0];
      if (caught) process.on('uncaughtException', () => errors++);
      const fail = () => {
        thrown++;
        throw new Error('from the listener');
      };
      const loop = monitor().on(name, fail);
      const took = await new Promise((resolve) => setTimeout(() => resolve(doze(60)), 1));
      await sleep(1);
      await inPoll(() => loop.off(name, fail));
      await sleep(1);
      const { phases, waitTime, elapsed, timerLateness, stalls } = loop.snapshot();
      const total = Object.values(phases).reduce((sum, phase) => sum + phase.sum, waitTime);
      return {
        thrown,
        errors,
        took,
        seen: phases.timers.max,
        total,
        elapsed,
        timers: timerLateness.count,
        stalls,
      };
    };

    it(`on ${name} ends the program, as on any emitter`, async () => {
      const { code, stderr } = await startProgram(program, { input: { name } }).ended;
      assert.equal(code, 1);
      assert.match(stderr, /Error: from the listener/);
    });

    it(`on ${name} reaches uncaughtException each time, and leaves the figures right`, async () => {
      const result = await inChild(program, { input: { name, caught: true } });
      assert.ok(
        result.thrown > 0 && result.stalls > 0 && result.seen >= result.took - 0.01,
        JSON.stringify(result),
      );
      assert.deepEqual([result.errors, result.timers], [result.thrown, 3]);
      assertNear(result.total, result.elapsed, 1e-6, 'phases and wait');
    });
  }
});
