// What a release asks of every platform's binary. It assumes nothing about speed or stacks.
const assert = require('node:assert/strict');
const { extname } = require('node:path');
const { inChild } = require('../support/child.js');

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

  it('reads one script and the addon, and no more of its own for a stall', async () => {
    const { files, text } = await inChild(async ({ monitor, spin, turn }) => {
      const loop = monitor();
      const stalled = require('node:events').once(loop, 'stall');
      await turn(spin(60));
      const text = `${await turn().then(() => stalled)} ${loop.snapshot()} ${JSON.stringify(loop.snapshot())}`;
      const loaded = [...Object.keys(require.cache), ...process.report.getReport().sharedObjects];
      return { text, files: loaded.filter((file) => /\bdist\b|\.node$/.test(file)) };
    });
    assert.match(text, /main/);
    assert.deepEqual(files.map(extname), ['.js', '.node']);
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
