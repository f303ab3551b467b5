// What `register` says of the request or label of a block, with no setting unless a test gives one.
const assert = require('node:assert/strict');
const { inChild } = require('../support/child.js');
const { logLines, startRegistered } = require('../support/metrics.js');
const { exchange, get, head, support, traceparent } = require('../support/requests.js');
const { onLinux, outsideLinux } = require('../support/systems.js');

function server({ sleep }) {
  const { label } = require('loopscope');
  const { burn, listen } = require(process.env.SUPPORT);
  const blocks = (ms = 70) => burn(ms);
  let connectedAt;
  const handlers = {
    quick() {},
    // The requests that were read with it are in the same callback, so it must outweigh them.
    early: () => blocks(70 + 2 * (performance.now() - connectedAt)),
    late: () => sleep(2).then(blocks),
    timer: () => new Promise((resolve) => setTimeout(() => resolve(blocks()), 2)),
    labelled: () => label('export\u009b\u202e', () => sleep(2).then(blocks)),
    asleep: () => require('node:child_process').execFileSync('head', ['-c1'], { stdio: 'inherit' }),
    async allocating() {
      await sleep(2);
      for (;;) globalThis.garbage = Array.from({ length: 1e4 }, () => ({}));
    },
  };
  const app = require('node:http').createServer(async ({ url }, response) => {
    await handlers[url.split('/')[1]]();
    response.end();
  });
  app.on('connection', () => {
    connectedAt = performance.now();
  });
  listen(app).then((port) => console.log(`port ${port}`));
  process.stdin.resume().on('end', () => process.exit());
}

async function serve(env) {
  const running = startRegistered(
    { 'app.js': server },
    { env: { SUPPORT: support, LOOPSCOPE_LOG_LIMIT: '1000', LOOPSCOPE_HANG_AFTER: 'off', ...env } },
  );
  const [, port] = await running.printed(/port (\d+)\n/);
  /** The context of each line about `blocks`. */
  async function contexts() {
    running.child.stdin.end();
    const lines = logLines((await running.ended).stderr);
    const isBlock = ({ stack }) => stack?.some((frame) => frame.function === 'blocks');
    return lines.filter(isBlock).map(({ context }) => context);
  }
  return { ...running, port, contexts };
}

/** So many quick requests in a row that no budget covers them, and then `url`, on one connection. */
function afterFlood(port, url, ...headers) {
  return exchange(
    port,
    head('GET /quick').repeat(2000) + head(`GET ${url}`, 'Connection: close', ...headers),
  );
}

const route = (path) => ({ method: 'GET', route: path });

describe('under register, a block', () => {
  it('has its route on a quiet server, also after await and in a callback, with its trace and label', async () => {
    const { port, contexts } = await serve();
    await get(port, '/early/7f3a9c2e?token=secret', traceparent(1));
    for (const url of ['/late/12/items', '/timer', '/labelled']) await get(port, url);
    assert.deepEqual(await contexts(), [
      { ...route('/early/:id'), traceId: `${'a'.repeat(31)}1` },
      route('/late/:id/items'),
      route('/timer'),
      { ...route('/labelled'), operation: 'export\\u009b\\u202e' },
    ]);
  });

  it('has it among quick requests: always in the synchronous part, and after await from the second on', async () => {
    const { port, contexts } = await serve();
    for (const url of ['/early', '/late/1', '/late/2', '/late/3']) await afterFlood(port, url);
    const [early, first, ...later] = await contexts();
    assert.deepEqual([early, ...later], [route('/early'), route('/late/:id'), route('/late/:id')]);
    assert.deepEqual(first ?? route('/late/:id'), route('/late/:id'));
  });

  it('has it from the first with LOOPSCOPE_CONTEXT=on, and never with off', async () => {
    for (const [setting, expected] of [
      ['on', route('/late')],
      ['off', undefined],
    ]) {
      const { port, contexts } = await serve({ LOOPSCOPE_CONTEXT: setting });
      await afterFlood(port, '/late');
      assert.deepEqual(await contexts(), [expected]);
    }
  });

  for (const [kind, send] of [
    ['asleep', get],
    ['asleep', afterFlood],
    ['allocating', get],
  ]) {
    onLinux(it)(
      `has it in a hang that is ${kind}, on a ${send === get ? 'quiet' : 'busy'} server`,
      async () => {
        const { port, printed, child, ended } = await serve({ LOOPSCOPE_HANG_AFTER: '400' });
        send(port, `/${kind}/42?token=secret`, traceparent(2)).catch(() => {});
        const [line] = await printed(new RegExp(`^.*"type":"hang".*"function":"${kind}".*(?=\n)`, 'm'));
        child.kill('SIGKILL');
        child.stdin.end();
        await ended;
        assert.deepEqual(JSON.parse(line).context, {
          ...route(`/${kind}/:id`),
          traceId: `${'a'.repeat(31)}2`,
        });
      },
    );
  }

  outsideLinux(it)(
    'has no request in a hang, where the heap cannot be read, and no stack in a native call',
    async () => {
      const hangs = [];
      for (const kind of ['allocating', 'asleep']) {
        const { port, printed, child, ended } = await serve({ LOOPSCOPE_HANG_AFTER: '400' });
        get(port, `/${kind}/42`).catch(() => {});
        const [line] = await printed(/^.*"type":"hang".*"phase":"(poll|timers)".*(?=\n)/m);
        child.kill('SIGKILL');
        child.stdin.end();
        await ended;
        const { context, stack } = JSON.parse(line);
        hangs.push([context, Boolean(stack?.some((frame) => frame.function === kind))]);
      }
      assert.deepEqual(hangs, [
        [undefined, true],
        [undefined, false],
      ]);
    },
  );
});

describe('label', () => {
  it('gives the result or the error of its function, and needs no monitor', async () => {
    const results = await inChild(({ label }) => {
      const failure = (work) => {
        try {
          work();
        } catch (error) {
          return error.code ?? error.message;
        }
      };
      return [
        label('sum', () => 1 + 1),
        failure(() => label('failing', () => require('node:assert').fail(new Error('its own')))),
        failure(() => label(7, () => {})),
        failure(() => label('nothing')),
      ];
    });
    assert.deepEqual(results, [2, 'its own', ...Array(2).fill('ERR_LOOPSCOPE_INVALID_ARGUMENT')]);
  });

  it("names a plain monitor's blocks among 64 interleaved jobs, innermost first, and none outside", async () => {
    const { named, expected } = await inChild(
      async ({ monitor, label, sleep, inPoll, input }) => {
        const { burn } = require(input);
        const [named, expected] = [[], []];
        const stalls = [];
        monitor({ stallThreshold: 25 }).on('stall', (stall) => stalls.push(stall));
        function blocks(name) {
          const at = performance.now();
          burn();
          expected.push({ name, at: (at + performance.now()) / 2 });
        }
        const job = async (number) => {
          for (let step = 0; step < 8; step++) {
            await sleep(1);
            if (number !== step * 9) continue;
            if (step % 2) blocks(`job ${number}`);
            else await label('inner', () => sleep(1).then(() => blocks('inner')));
          }
        };
        await Promise.all(
          Array.from({ length: 64 }, (_, number) => label(`job ${number}`, () => job(number))),
        );
        await inPoll(() => blocks(null));
        await inPoll(() => {});
        const all = stalls.flatMap((stall) => stall.blocks);
        for (const { at } of expected)
          named.push(
            all.find(({ start, duration }) => at > start && at < start + duration).context?.operation,
          );
        return { named, expected: expected.map(({ name }) => name) };
      },
      { input: support },
    );
    assert.equal(expected.length, 9);
    assert.deepEqual(named, expected);
  });
});
