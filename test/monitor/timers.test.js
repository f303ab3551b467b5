const assert = require('node:assert/strict');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { inChild } = require('../support/child.js');

describe('timer lateness', () => {
  it('is about 45 ms for a 100 ms timer behind a 95 ms timer that blocks for 50', async () => {
    const { events, max, began, set, ran, blockEnded } = await inChild(({ monitor, doze, report }) => {
      const events = [];
      const loop = monitor().on('timer', (event) => events.push(event));
      let blockEnded;
      const began = performance.now();
      setTimeout(() => {
        doze(50);
        blockEnded = performance.now();
      }, 95);
      const set = [performance.now()];
      setTimeout(() => {
        const ran = performance.now();
        loop.stop();
        report({ events, max: loop.snapshot().timerLateness.max, began, set, ran, blockEnded });
      }, 100);
      set.push(performance.now());
    });
    const { kind, delay, due, lateness } = events.find((event) => event.delay === 100);
    assert.deepEqual([kind, delay, events.length], ['timeout', 100, 2]);
    assertBetween(due - 100, set[0] - 0.01, set[1] + 0.01, 'when it was set');
    assertBetween(due + lateness, blockEnded - 0.01, ran + 0.01, 'when it ran');
    assertBetween(lateness, 43 - (set[1] - began), ran - set[0] - 99, 'the lateness');
    assert.equal(max, Math.max(...events.map((event) => event.lateness)));
  });

  it('is measured for timeouts, intervals, refresh(), timers/promises and socket timeouts', async () => {
    const { events, brackets } = await inChild(async ({ monitor, sleep }) => {
      const events = [];
      const brackets = [];
      const loop = monitor().on('timer', (event) => events.push(event));
      const timed = async (arm) => {
        const before = performance.now();
        const fired = arm();
        const after = performance.now();
        await fired;
        brackets.push({ before, after, ran: performance.now() });
      };
      let fire;
      const firing = () =>
        new Promise((resolve) => {
          fire = resolve;
        });
      let timer;
      await timed(() => {
        timer = setTimeout(() => fire(), 3);
        return firing();
      });
      await timed(() => timer.refresh() && firing());
      await timed(() => sleep(4));
      clearTimeout(setTimeout(() => {}, 1));
      await timed(() => {
        timer = setInterval(() => fire(), 5);
        return firing();
      });
      await firing();
      clearInterval(timer);
      const alive = setTimeout(() => {}, 1e6);
      await timed(() => new (require('node:net').Socket)().setTimeout(6, () => fire()) && firing());
      clearTimeout(alive);
      loop.stop();
      return { events, brackets };
    });
    assert.deepEqual(
      events.map(({ kind, delay }) => `${kind} ${delay}`),
      ['timeout 3', 'timeout 3', 'timeout 4', 'interval 5', 'interval 5', 'timeout 6'],
    );
    const [repeat] = events.splice(4, 1);
    assertNear(repeat.due, events[3].due + events[3].lateness + 5, 1e-6, "the interval's next due time");
    for (const [index, { due, delay, lateness }] of events.entries()) {
      const { before, after, ran } = brackets[index];
      assertBetween(due - delay, before - 0.01, after + 0.01, 'when it was set');
      assertBetween(due + lateness, after - 0.01, ran + 0.01, 'when it ran');
    }
  });

  it('is signed, and nothing wraps round, over a thousand 1 ms timers', async () => {
    const { count, min, max, sum, latenesses } = await inChild(async ({ monitor }) => {
      const latenesses = [];
      const loop = monitor().on('timer', ({ lateness }) => latenesses.push(lateness));
      // A loop that never sleeps runs a timer as soon as the whole millisecond changes.
      for (let count = 0; count < 1000; count++) {
        await new Promise((resolve) => {
          let next;
          const turn = () => {
            next = setImmediate(turn);
          };
          turn();
          setImmediate(() => setTimeout(() => resolve(clearImmediate(next)), 1));
        });
      }
      loop.stop();
      return { ...loop.snapshot().timerLateness, latenesses };
    });
    assert.deepEqual([count, min, max], [1000, Math.min(...latenesses), Math.max(...latenesses)]);
    assertBetween(min, -1.01, -1e-9, 'the earliest');
    assertNear(
      sum,
      latenesses.reduce((total, each) => total + each),
      1e-6,
    );
  });

  it("is null with timers: false, which leaves Node's timers untouched", async () => {
    const result = await inChild(async ({ monitor, sleep }) => {
      const shape = () => {
        const timer = setTimeout(() => {});
        return [timer, Object.getPrototypeOf(timer)].map((each) => Reflect.ownKeys(each).map(String)).join();
      };
      const before = shape();
      const loop = monitor({ timers: false });
      await sleep(2);
      return [loop.snapshot().timerLateness, loop.snapshot().toJSON().timerLateness, shape() === before];
    });
    assert.deepEqual(result, [null, null, true]);
  });

  it('is null, with a reason, on a Node whose timers cannot be observed', async () => {
    const { lateness, timers, reason, ran } = await inChild(async ({ monitor, support, sleep }) => {
      Object.freeze(Object.getPrototypeOf(setTimeout(() => {})));
      const loop = monitor();
      await sleep(2);
      const { timerLateness, phases } = loop.snapshot();
      const { timers, reasons } = support();
      return { lateness: timerLateness, timers, reason: reasons.timers, ran: phases.timers.count > 0 };
    });
    assert.deepEqual({ lateness, timers, ran }, { lateness: null, timers: false, ran: true });
    assert.match(reason, /frozen/);
  });
});

describe('a measured timer', () => {
  it('keeps its this, arguments, stack, id and ref, before, under and after a monitor', async () => {
    const seen = await inChild(async ({ monitor }) => {
      const observe = (meanwhile) =>
        new Promise((resolve) => {
          clearTimeout(+setTimeout(() => resolve('a cleared timer ran'), 1));
          const timer = setTimeout(
            function (...args) {
              const callers = new Error().stack
                .split('\n')
                .slice(2)
                .join()
                .replace(/.*async.*/g, '');
              resolve({ own: this === timer, args, callers, ref: timer.hasRef(), id: typeof +timer });
            },
            3,
            'a',
            'b',
          );
          meanwhile();
        });
      let loop;
      const start = () => {
        loop = monitor();
      };
      return [
        await observe(() => {}),
        await observe(start),
        await observe(() => {}),
        await observe(() => loop.stop()),
      ];
    });
    assert.deepEqual([seen[0].own, seen[0].args], [true, ['a', 'b']]);
    for (const each of seen) assert.deepEqual(each, seen[0]);
  });

  for (const library of ['@sinonjs/fake-timers', 'node:test']) {
    for (const when of ['before', 'after']) {
      it(`is a real one when the fakes of ${library} are installed ${when} the import`, async () => {
        const { took, timers, main, elapsed, fakesRun } = await inChild(
          async ({ doze, dependency, input: { library, when } }) => {
            const real = { setTimeout, now: performance.now.bind(performance) };
            const install = () => {
              if (library !== 'node:test') {
                const toFake = [
                  'setTimeout',
                  'clearTimeout',
                  'setInterval',
                  'setImmediate',
                  'Date',
                  'performance',
                  'hrtime',
                ];
                return dependency(library).install({ toFake });
              }
              const { timers } = require('node:test').mock;
              timers.enable();
              return timers;
            };
            for (const key of Object.keys(require.cache)) delete require.cache[key];
            let clock = when === 'before' && install();
            const { monitor } = require('loopscope');
            clock ||= install();

            const start = real.now();
            const loop = monitor();
            let fakesRun = 0;
            setTimeout(() => fakesRun++, 3_600_000);
            clock.runAll();
            const took = doze(20);
            await new Promise((resolve) => real.setTimeout(resolve, 2));
            const { timerLateness, phases, elapsed } = loop.snapshot();
            return {
              took,
              timers: timerLateness.count,
              main: phases.main.sum,
              elapsed: [elapsed, real.now() - start],
              fakesRun,
            };
          },
          { input: { library, when } },
        );
        assert.deepEqual({ timers, fakesRun }, { timers: 1, fakesRun: 1 });
        assertBetween(main, took - 0.01, elapsed[0], 'main');
        assertBetween(elapsed[0], took, elapsed[1], 'elapsed');
      });
    }
  }
});
