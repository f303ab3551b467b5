const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { inChild, startProgram } = require('./support/child.js');

const parseThenGoOn = ({ dependency }) => {
  const { stallOf, largeJson } = dependency('./stall-kit.js');
  const text = largeJson();
  function parseBody() {
    return JSON.parse(text);
  }
  const harmless = (rows) => rows.length;
  return stallOf(() => harmless(parseBody()), { profile: true });
};

describe('with profile: true', () => {
  it('the caller of a long JSON.parse is named exactly', async () => {
    const running = startProgram(parseThenGoOn);
    const { culprit, exact } = await running.result();
    const file = path.join(running.cwd, 'program.js');
    assert.deepEqual([culprit.function, culprit.file, exact], ['parseBody', file, true]);
    assert.match(fs.readFileSync(file, 'utf8').split('\n')[culprit.line - 1], /JSON\.parse/);
  });

  it('--cpu-prof still writes its own whole profile', async () => {
    const running = startProgram(parseThenGoOn, { flags: ['--cpu-prof', '--cpu-prof-name=own.json'] });
    assert.equal((await running.result()).culprit.function, 'parseBody');
    const { nodes } = JSON.parse(fs.readFileSync(path.join(running.cwd, 'own.json'), 'utf8'));
    const names = nodes.map(({ callFrame }) => callFrame.functionName);
    assert.ok(names.includes('largeJson') && names.includes('parseBody'));
  });

  it('each stall has only its own samples, and an idle loop is not woken', async () => {
    const { stalls, iterations } = await inChild(async ({ monitor, sleep, dependency }) => {
      const { stallOf } = dependency('./stall-kit.js');
      const loop = monitor({ profile: true }).on('stall', () => {});
      function first() {
        for (const end = Date.now() + 150; Date.now() < end; );
      }
      function second() {
        for (const end = Date.now() + 150; Date.now() < end; );
      }
      const stalls = [await stallOf(first), await stallOf(second)];
      const before = loop.snapshot();
      await sleep(200);
      return { stalls, iterations: loop.snapshot().since(before).iterations };
    });
    assert.deepEqual(
      stalls.map(({ culprit }) => culprit.function),
      ['first', 'second'],
    );
    assert.doesNotMatch(JSON.stringify(stalls[1].samples), /"first"/);
    assert.ok(iterations <= 3, `${iterations} iterations`);
  });

  it('no profile is kept once its stall is reported', async () => {
    const { ended, alive } = await inChild(
      async ({ doze, turn, dependency }) => {
        const { monitor } = dependency('../../build-lib/index.js');
        const profiles = [];
        const loop = monitor({ profile: true, stallThreshold: 2 }).on('stall', () => {});
        dependency('../../build-lib/monitor/sampler.js').Sampler.join((profile) =>
          profiles.push(new WeakRef(profile)),
        );
        for (let stall = 0; stall < 50; stall++) await turn(doze(3));
        await turn();
        gc();
        const alive = profiles.filter((profile) => profile.deref()).length;
        loop.stop();
        return { ended: profiles.length, alive };
      },
      { flags: ['--expose-gc'] },
    );
    assert.ok(ended >= 25 && alive <= 3, `${alive} of ${ended} are alive`);
  });
});
