// What `loopscope run` finds in work that is not on the program's own loop, and what it does to that program.
const assert = require('node:assert/strict');
const { record, busyFor } = require('../support/recorded.js');
const { support } = require('../support/requests.js');
const { isLinux } = require('../support/systems.js');

describe('loopscope run', () => {
  it('blames the pool on the work that holds its threads, from its very first, and not on what queues', async () => {
    const { summary } = await record(
      `const timer = setInterval(() => require('fs').stat('.', () => {}), 20);
      require('crypto').pbkdf2('a', 'b', 600_000, 64, 'sha512', () => clearInterval(timer));`,
      [],
      { env: { UV_THREADPOOL_SIZE: '1' } },
    );
    const { work } = summary.threads[0].threadPool;
    if (isLinux) assert.ok(work.crypto > 0.7, JSON.stringify(work));
    else assert.deepEqual(work, {});
  });

  it('names a slow module hook', async () => {
    const { summary } = await record({
      'app.js':
        "require('module').register('./hooks.mjs', 'file://' + __filename); setTimeout(() => import('./late.mjs'), 5);",
      'hooks.mjs': `function slowHook() { ${busyFor(300)} }
        export const load = (url, context, next) => next(url, context, url.endsWith('late.mjs') && slowHook());`,
      'late.mjs': '',
    });
    const { stalls } = summary.threads.find(({ name }) => name === 'module hooks');
    assert.ok(stalls.some(({ stack }) => stack.some((frame) => frame.function === 'slowHook')));
    assert.match(summary.verdict.headline, /slowHook/);
  });

  /** An async hook gives each promise's reaction an id, so this counts the awaits that paid for one. */
  const COUNT_HOOKED = `async function countHooked(awaits) {
    const { executionAsyncId } = require('async_hooks');
    let hooked = 0;
    for (let last = (await 0, executionAsyncId()); awaits > 0; awaits--) {
      await 0;
      if (last !== (last = executionAsyncId())) hooked++;
    }
    return hooked;
  }`;

  it('puts no async hook on a program without an HTTP server', async () => {
    const { stdout } = await record(
      `${COUNT_HOOKED} countHooked(1000).then((count) => console.log(String(count)));`,
    );
    assert.equal(stdout, '0\n');
  });

  it('hooks few of the awaits of a request that has many, and still names the requests around it', async () => {
    const { stdout, summary } = await record(`${COUNT_HOOKED}
      const { burn, get, listen } = require(${JSON.stringify(support)});
      const sleep = require('timers/promises').setTimeout;
      const routes = {
        '/many': async () => console.log(String(await countHooked(500_000))),
        '/at-once': () => burn(70),
        '/after-await': () => sleep(1).then(() => burn(70)),
        '/in-timer': () => new Promise((resolve) => setTimeout(() => resolve(burn(70)), 1)),
      };
      listen(require('http').createServer(async ({ url }, response) => response.end(await routes[url]()))).then(async (port) => {
        for (const url in routes) await get(port, url);
      });`);
    assert.ok(Number(stdout) < 50_000, stdout);
    const routes = summary.threads[0].stalls.map(({ context }) => context?.route);
    assert.deepEqual(
      routes.filter((route) => route && route !== '/many'),
      ['/at-once', '/after-await', '/in-timer'],
    );
  });
});
