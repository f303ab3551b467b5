const assert = require('node:assert/strict');
const { spin } = require('../support/kit.js');
const { stallOf, withStacks } = require('../support/stall-kit.js');

withStacks('a block that slow ticks follow', () => {
  const blockThenTicks = (ms, ticks, tickMs) =>
    stallOf(() => {
      spin(ms);
      for (let tick = 0; tick < ticks; tick++) process.nextTick(spin, tickMs);
    });

  it('is no starvation where the block has most of the time', async () => {
    assert.equal((await blockThenTicks(900, 6, 30)).starvation, false);
  });

  it('is starvation where the ticks have', async () => {
    assert.equal((await blockThenTicks(100, 600, 1)).starvation, true);
  });
});
