const assert = require('node:assert/strict');
const { inChild } = require('../support/child.js');
const { isLinux } = require('../support/systems.js');

/** Without native frames, an activity is known only where one of Node's own functions gives it away. */
function assertActivity(activity, name) {
  if (isLinux || activity !== null) assert.equal(String(activity), name);
}

describe("a stall's activity", () => {
  it('names what the calling code had Node do, and leaves its frames as they are', async () => {
    const stalls = await inChild(async ({ dependency }) => {
      const { stallOf } = dependency('./stall-kit.js');
      const rows = Array.from({ length: 5000 }, (_, id) => ({ id, name: `row ${id}` }));
      const text = JSON.stringify(rows);
      const bytes = Buffer.from(text);
      const code = rows.map(({ id }) => `function f${id}(a) { return a * ${id}; }`).join('\n');
      const [crypto, vm, zlib] = ['crypto', 'vm', 'zlib'].map(require);
      let serial = 0;
      const works = {
        'parsing JSON': () => JSON.parse(text),
        'writing JSON': () => JSON.stringify(rows),
        compression: () => zlib.gzipSync(bytes),
        cryptography: () => crypto.pbkdf2Sync('a', 'b', 10_000, 64, 'sha512'),
        'compiling code': () => new vm.Script(code + serial++),
        'cloning or serializing a value': () => structuredClone(rows),
        null: () => rows.reduce((total, { id }) => (total * 31 + id) % 1009, 0),
      };
      const stalls = {};
      for (const [name, work] of Object.entries(works)) {
        const { activity, caller, stack } = await stallOf(() => {
          for (const began = process.cpuUsage(); process.cpuUsage(began).user < 100_000; ) {
            for (let count = 0; count < 5; count++) work();
          }
        });
        stalls[name] = { activity, caller, stack };
      }
      return stalls;
    });
    for (const [name, { activity, caller, stack }] of Object.entries(stalls)) {
      assertActivity(activity, name);
      assert.match(caller.file, /program\.js$/, name);
      assert.ok(
        stack.every(({ line }) => line > 0),
        name,
      );
    }
  });

  const SENDER = `const tree = Array.from({ length: 200_000 }, (_, id) => ({ id, place: { name: 'n' + id } }));
    if (process.send) process.send(tree, () => process.disconnect());
    else require('node:worker_threads').parentPort.postMessage(tree);`;
  for (const sender of ['worker', 'process']) {
    it(`is receiving a ${sender}'s message, and the listener is not blamed for it`, async () => {
      const { activity, culprit, text } = await inChild(
        async ({ monitor, inPoll, dependency, input }) => {
          const stalls = [];
          monitor({ stallThreshold: 20 }).on('stall', (stall) => stalls.push(stall));
          const helper =
            input === 'worker'
              ? new (require('node:worker_threads').Worker)('./sender.js')
              : require('node:child_process').fork('./sender.js');
          const at = await new Promise((resolve) => helper.once('message', () => resolve(performance.now())));
          await inPoll(() => {});
          const [stall] = dependency('./stall-kit.js').stallsAt(stalls, at);
          return { activity: stall.blocks[0].activity, culprit: stall.culprit, text: `${stall}` };
        },
        { input: sender, files: { 'sender.js': SENDER } },
      );
      assertActivity(activity, `receiving a ${sender}'s message`);
      assert.equal(culprit, null);
      if (activity) assert.ok(text.endsWith(` in ${activity}`), text);
    });
  }

  it('is the handshake in a storm of new TLS connections', async () => {
    const { callbacks, activity } = await inChild(async ({ monitor }) => {
      const { once } = require('node:events');
      const tls = require('node:tls');
      // A shared key needs no certificate, and a large group makes the handshake slow.
      const psk = Buffer.alloc(32, 1);
      const options = { ecdhCurve: 'secp521r1', checkServerIdentity() {} };
      const server = tls.createServer({ ...options, pskCallback: () => psk }, (socket) => socket.end());
      await once(server.listen(0, '127.0.0.1'), 'listening');
      const target = {
        host: '127.0.0.1',
        port: server.address().port,
        secureContext: tls.createSecureContext(options),
      };
      const pskCallback = () => ({ psk, identity: 'client' });
      const clients = Array.from({ length: 100 }, () =>
        tls.connect({ ...options, ...target, pskCallback }).resume(),
      );
      const stalls = [];
      monitor({ stallThreshold: 40 }).on('stall', (stall) => stalls.push(stall));
      await Promise.all(clients.map((client) => once(client, 'close')));
      server.close();
      const [stall] = stalls.sort((a, b) => b.causes.cpu - a.causes.cpu);
      return stall;
    });
    assertActivity(activity, 'TLS handshake');
    assert.ok(callbacks > 10, `${callbacks} callbacks`);
  });

  it('is garbage collection where nothing else set that off', async () => {
    const { activity, samples } = await inChild(
      ({ dependency }) => {
        globalThis.kept = Array.from({ length: 500_000 }, (_, id) => ({ id }));
        return dependency('./stall-kit.js').stallOf(() => [gc(), gc(), gc(), gc()]);
      },
      { flags: ['--expose-gc', '--single-threaded-gc'] },
    );
    assertActivity(activity, 'garbage collection');
    assert.ok(samples.some((sample) => sample.activity === activity));
  });
});
