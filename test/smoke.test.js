// What a release asks of every platform's binary. It assumes nothing about speed or stacks.
const assert = require('node:assert/strict');
const { inChild } = require('./support/child.js');

describe('the addon on this platform', () => {
  it('loads, and charges a block to its phase', async () => {
    const blocks = await inChild(async ({ monitor, currentPhase, spin, sleep, turn, inPoll }) => {
      const loop = monitor();
      const blocks = [];
      const block = () => blocks.push({ phase: currentPhase(), spun: spin(60) });
      await sleep(1).then(block);
      await inPoll(block);
      await turn().then(block);
      await sleep(1);
      const { phases } = loop.snapshot();
      return blocks.map((each) => ({ ...each, longest: phases[each.phase].max }));
    });
    assert.deepEqual(
      blocks.map(({ phase }) => phase),
      ['timers', 'poll', 'check'],
    );
    for (const { phase, spun, longest } of blocks) assert.ok(longest > spun * 0.98, `${phase}: ${longest}`);
  });

  it('writes a hang notice from its own thread', async () => {
    const notice = await inChild(({ monitor }) => {
      const fs = require('node:fs');
      monitor({ hang: { after: 50, fd: fs.openSync('log', 'w') } });
      while (!fs.readFileSync('log', 'utf8').endsWith('\n'));
      return JSON.parse(fs.readFileSync('log', 'utf8'));
    });
    assert.deepEqual([notice.type, notice.phase], ['hang', 'main']);
  });
});
