// One check of everything, for tests that change what else runs in the process.
const assert = require('node:assert/strict');
const { assertNear } = require('./bounds.js');

/** A program for `inChild`. If there is an `input`, that file's export is awaited among the blocks. */
async function measureBlocks({ monitor, doze, sleep, turn, inPoll, input }) {
  const stalls = [];
  const loop = monitor().on('stall', (stall) => stalls.push(stall));
  const other = await (input && require(input)());
  const before = await sleep(1).then(() => loop.snapshot());
  const took = {};
  took.timers = await sleep(300).then(() => doze(60));
  took.poll = await inPoll(() => doze(70));
  took.check = await turn().then(() => doze(80));
  await inPoll(() => loop.stop());
  const { phases, waitTime, elapsed, timerLateness } = loop.snapshot().since(before);
  const sums = Object.fromEntries(Object.entries(phases).map(([name, { sum }]) => [name, sum]));
  const stalled = stalls.reduce((sum, { duration }) => sum + duration, 0);
  return { took, sums, waitTime, elapsed, stalled, timers: timerLateness.count, other };
}

function assertMeasured({ took, sums, waitTime, elapsed, stalled, timers }) {
  for (const [phase, time] of Object.entries(took)) assert.ok(sums[phase] >= time - 0.01, phase);
  assert.ok(waitTime > 150, `of 300 ms asleep, ${waitTime} were counted`);
  assert.ok(stalled >= took.timers + took.poll + took.check - 0.03);
  assert.equal(timers, 1);
  const total = Object.values(sums).reduce((sum, time) => sum + time, waitTime);
  assertNear(total, elapsed, 1e-6, 'phases and wait');
}

module.exports = { measureBlocks, assertMeasured };
