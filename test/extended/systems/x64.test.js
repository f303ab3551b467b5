// What only the CPU and the kernel of `npm run test:x64` can show. Nothing here depends on their speed.
const assert = require('node:assert/strict');
const { inChild } = require('../../support/child.js');

describe('on x64', () => {
  it("a stack is followed out of OpenSSL's assembly, which has other uses for the frame pointer", async () => {
    const found = await inChild(async ({ dependency }) => {
      const { stallOf, used } = dependency('./stall-kit.js');
      const crypto = require('node:crypto');
      const bytes = Buffer.alloc(1 << 20);
      const group = crypto.getDiffieHellman('modp14');
      group.generateKeys();
      const works = {
        md5: () => crypto.createHash('md5').update(bytes),
        sha256: () => crypto.createHash('sha256').update(bytes),
        sha512: () => crypto.createHash('sha512').update(bytes),
        aes: () => crypto.createCipheriv('aes-256-gcm', Buffer.alloc(32), Buffer.alloc(12)).update(bytes),
        modexp: () => group.computeSecret(Buffer.alloc(200, 3)),
      };
      const found = {};
      for (const [name, work] of Object.entries(works)) {
        work();
        const { activity, stack } = await stallOf(function caller() {
          for (const end = used() + 800; used() < end; ) for (let count = 0; count < 5; count++) work();
        });
        found[name] = [activity, stack.some((frame) => frame.function === 'caller')];
      }
      return found;
    });
    for (const [name, facts] of Object.entries(found)) assert.deepEqual(facts, ['cryptography', true], name);
  });

  it('a sleep has its function, and the name of its system call', async () => {
    const stalls = await inChild(async ({ dependency }) => {
      const { stallOf } = dependency('./stall-kit.js');
      const { execSync, spawn } = require('node:child_process');
      execSync('mkfifo slow');
      const works = {
        wait: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000),
        shell: () => execSync('sleep 2'),
        read() {
          spawn('sh', ['-c', 'exec > slow; sleep 2']);
          require('node:fs').readFileSync('slow');
        },
      };
      const stalls = [];
      for (const work of Object.values(works)) stalls.push(await stallOf(work, { stallThreshold: 200 }));
      return stalls;
    });
    assert.deepEqual(
      stalls.map(({ culprit, cause, waitsIn }) => [culprit.function, cause, waitsIn]),
      [
        ['wait', 'sync-wait', 'futex'],
        ['shell', 'sync-wait', 'epoll_wait'],
        ['read', 'sync-wait', 'read'],
      ],
    );
  });
});
