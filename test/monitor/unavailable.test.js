const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const esbuild = require('esbuild');
const bundlerCases = require('../support/bundler-cases.js');
const { startNode } = require('../support/child.js');
const { CONSUMERS, assertUnavailable, projectWithCopy } = require('../support/consumer.js');

describe('without a usable addon', () => {
  const MISSING = /its addon did not load \(the package has none.*npx loopscope build/;

  for (const consumer of Object.keys(CONSUMERS)) {
    it(`${consumer} survives a missing binary, and is told the reason and the fix`, async () => {
      const cwd = projectWithCopy({ addon: false });
      assertUnavailable(await startNode([consumer], { cwd }).ended, MISSING);
    });
  }

  it("a damaged binary gives the system's own reason", async () => {
    const cwd = projectWithCopy({ addon: true });
    fs.writeFileSync(path.join(cwd, 'node_modules/loopscope/build/Release/loopscope.node'), 'not a binary');
    assertUnavailable(
      await startNode(['app.cjs'], { cwd }).ended,
      /did not load \(.*loopscope\.node.*loopscope build/,
    );
  });

  it('a Node that forbids addons is told so', async () => {
    const cwd = projectWithCopy({ addon: true });
    assertUnavailable(await startNode(['--no-addons', 'app.cjs'], { cwd }).ended, /--no-addons/);
  });

  it('a Node with another libuv is told so', async () => {
    const cwd = projectWithCopy({ addon: true });
    fs.writeFileSync(
      path.join(cwd, 'uv.cjs'),
      "Object.defineProperty(process.versions, 'uv', { value: '2.0.0' });",
    );
    assertUnavailable(
      await startNode(['--require=./uv.cjs', 'app.cjs'], { cwd }).ended,
      /libuv 1\.45.*2\.0\.0/,
    );
  });

  for (const args of [['run', 'plain.js'], ['explain', 'plain.js'], ['bench']]) {
    it(`loopscope ${args[0]} fails with the reason, and no stack`, async () => {
      const cwd = projectWithCopy({ addon: false });
      fs.writeFileSync(path.join(cwd, 'plain.js'), '');
      const { code, stderr } = await startNode(['node_modules/loopscope/dist/cli/main.js', ...args], { cwd })
        .ended;
      assert.notEqual(code, 0);
      assert.match(stderr, MISSING);
      assert.doesNotMatch(stderr, /^\s+at /m);
    });
  }
});

bundlerCases('esbuild', async ({ entry, output, format, external }) => {
  const { warnings } = await esbuild.build({
    entryPoints: [entry],
    outfile: output,
    bundle: true,
    platform: 'node',
    format,
    external: external ? ['loopscope'] : [],
    logLevel: 'silent',
  });
  assert.deepEqual(warnings, []);
});
