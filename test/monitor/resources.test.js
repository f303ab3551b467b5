const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { inChild, startProgram } = require('../support/child.js');
const { onPosix } = require('../support/systems.js');

/** Each resource as its type, count and detail, and the text of the line at its place. */
async function listedBy(program, options) {
  const running = startProgram(program, options);
  const lines = (file) => fs.readFileSync(path.resolve(running.cwd, file), 'utf8').split('\n');
  return (await running.result()).map(({ type, count, referenced, detail, place }) => ({
    what: `${count} ${referenced ? '' : 'unreferenced '}${type}: ${detail}`.trim(),
    line: place ? lines(place.file)[place.line - 1] : '',
  }));
}

function assertLists(listed, expected) {
  const all = JSON.stringify(listed, null, 1);
  for (const [what, line] of expected)
    assert.ok(
      listed.some((each) => what.test(each.what) && line.test(each.line)),
      `${what} at ${line} in ${all}`,
    );
  assert.equal(listed.length, expected.length, all);
}

describe('loop.resources()', () => {
  it('is empty for a program that is about to end, whatever it has printed', async () => {
    const listed = await listedBy(({ monitor }) => {
      console.log('text');
      console.error('text');
      clearTimeout(setTimeout(() => {}, 1e6));
      return monitor().resources();
    });
    assert.deepEqual(listed, []);
  });

  it('groups timers by their code, those from before the monitor too', async () => {
    const listed = await listedBy(({ monitor, report }) => {
      for (let key = 0; key < 3; key++) setTimeout(function expire() {}, 20_000 + key);
      const loop = monitor();
      setInterval(function sweep() {}.bind(null), 5000).unref();
      setImmediate(function next() {});
      report(loop.resources());
      process.exit();
    });
    assertLists(listed, [
      [/^3 timer: expire, after up to 20.0 s$/, /function expire/],
      [/^1 unreferenced timer: sweep, every 5.00 s$/, /function sweep/],
      [/^1 immediate: next$/, /function next/],
    ]);
  });

  it('names pending requests, and a worker', async () => {
    const listed = await listedBy(({ monitor, report }) => {
      const loop = monitor();
      const { Worker } = require('node:worker_threads');
      new Worker('', { eval: true }).on('message', function onMessage() {});
      new Worker('', { eval: true }).unref();
      require('node:dns').lookup('localhost', function onLookup() {});
      require('node:crypto').pbkdf2('a', 'b', 1, 8, 'sha1', () => {});
      report(loop.resources());
    });
    assertLists(listed, [
      [/^1 worker: thread \d+$/, /onMessage/],
      [/^1 request: DNS lookup of localhost$/, /onLookup/],
      [/^1 request: work in the thread pool$/, /^$/],
    ]);
  });

  it("gives a timer's event the name and place of its callback", async () => {
    const events = await inChild(async ({ monitor, sleep }) => {
      const events = [];
      const loop = monitor().on('timer', ({ kind, name, place }) => events.push([kind, name, place?.file]));
      await new Promise((resolve) => {
        const timer = setInterval(function heartbeat() {
          resolve(clearInterval(timer));
        }, 1);
      });
      await sleep(1);
      loop.stop();
      return events.map(([kind, name, file]) => [kind, name, file === __filename]);
    });
    assert.deepEqual(events, [
      ['interval', 'heartbeat', true],
      ['timeout', '', false],
    ]);
  });
});

describe('assertNoLeak', () => {
  onPosix(it)('lists each kind of resource with the line that made it, and none from before', async () => {
    const listed = await listedBy(async ({ report }) => {
      const { assertNoLeak } = require('loopscope/testing');
      const [net, fs, threads] = ['net', 'fs', 'worker_threads'].map(require);
      const { once } = require('node:events');
      function beat() {}
      setInterval(beat, 1e6);
      await once(net.createServer().listen(0, '127.0.0.1'), 'listening');
      const leak = async () => {
        setInterval(beat, 60_000);
        require('node:timers/promises').setTimeout(600_000);
        const server = net.createServer(beat).listen(0, '127.0.0.1');
        await once(server, 'listening');
        const client = net.connect(server.address().port, '127.0.0.1');
        await Promise.all([once(server, 'connection'), once(client, 'connect')]);
        require('node:child_process').spawn('cat');
        new threads.Worker('setInterval(() => {}, 1e6)', { eval: true });
        fs.watch(__filename, beat);
        new threads.MessageChannel().port1.on('message', () => {});
      };
      const { resources, message } = await assertNoLeak(leak, { within: 1 }).catch((error) => error);
      require('node:assert').match(message, /\n {2}1 timer \(beat, every 60.0 s\) from program.js:\d+\n/);
      report(resources);
      process.exit();
    });
    assertLists(listed, [
      [/^1 timer: beat, every 60.0 s$/, /60_000/],
      [/^1 timer: after 10.0 min$/, /600_000/],
      [/^1 server: 127.0.0.1:\d+$/, /const server/],
      [/^1 socket: accepted on 127.0.0.1:\d+$/, /const server/],
      [/^1 socket: to 127.0.0.1:\d+$/, /net.connect/],
      [/^1 child: cat, pid \d+$/, /spawn/],
      [/^1 worker: thread \d+$/, /Worker/],
      [/^1 watcher: .*program.js$/, /fs.watch/],
      [/^1 port:$/, /MessageChannel/],
    ]);
  });

  onPosix(it)(
    'waits for what is closing, under fake timers too, and fails for unreferenced timers if asked',
    async () => {
      const outcome = await inChild(async () => {
        const { assertNoLeak } = require('loopscope/testing');
        const { init } = require('node:events');
        const sweep = () => void setInterval(() => {}, 1000).unref();
        const lenient = await assertNoLeak(() => sweep() ?? 'result');
        const strict = await assertNoLeak(sweep, { unreferenced: true, within: 1 }).catch(({ name }) => name);
        require('node:test').mock.timers.enable();
        const killed = await assertNoLeak(() => require('node:child_process').spawn('cat').kill(), {
          within: 30_000,
        });
        return { lenient, strict, killed, restored: require('node:events').init === init };
      });
      assert.deepEqual(outcome, {
        lenient: 'result',
        strict: 'AssertionError',
        killed: true,
        restored: true,
      });
    },
  );
});
