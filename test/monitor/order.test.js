const assert = require('node:assert/strict');
const fc = require('fast-check');
const { inChild } = require('../support/child.js');

const CALLBACKS = [
  'timeout',
  'interval',
  'unreferenced',
  'immediate',
  'nextTick',
  'promise',
  'message',
  'close',
];

function stepsOf(depth) {
  const action = fc.record({
    kind: fc.constantFrom('start', 'start', 'stop', 'read', 'refresh', 'clear'),
    which: fc.nat(9),
    listener: fc.constantFrom(null, 'phase', 'timer', 'stall'),
    inside: fc.constantFrom(null, 'start', 'stop'),
  });
  const callback = fc.record({
    kind: fc.constantFrom(...CALLBACKS),
    steps: depth === 0 ? fc.constant([]) : stepsOf(depth - 1),
  });
  return fc.array(fc.oneof({ arbitrary: action, weight: 2 }, { arbitrary: callback, weight: 3 }), {
    minLength: 1,
    maxLength: 4,
  });
}

describe('a generated program of timers, immediates, microtasks and I/O', () => {
  const seed = Number(process.env.SEED ?? 20270101);
  const programs = fc.sample(stepsOf(3), { seed, numRuns: 120 });

  // The bare process never loads timers' accessors, which outlast a monitor.
  const runAll = (monitored) =>
    inChild(
      async ({ monitor, dependency, input: { programs, monitored } }) => {
        const { runProgram } = dependency('./generated-program.js');
        const results = [];
        for (const program of programs) results.push(await runProgram(program, monitored && monitor));
        return results;
      },
      { input: { programs, monitored } },
    );

  it('runs in the same order while monitors start and stop anywhere, and their accounts add up', async () => {
    const [bare, monitored] = await Promise.all([runAll(false), runAll(true)]);
    assert.ok(monitored.reduce((sum, { monitors }) => sum + monitors, 0) > programs.length);
    for (const [index, program] of programs.entries()) {
      const { order, problems } = monitored[index];
      const same = JSON.stringify(order) === JSON.stringify(bare[index].order);
      if (!same || problems.length > 0) console.error(`seed ${seed}: ${JSON.stringify(program)}`);
      assert.deepEqual({ order, problems }, { order: bare[index].order, problems: [] });
    }
  });
});
