// The sampler beside real packages, and on hosts that are set up otherwise.
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const path = require('node:path');
const { assertBetween } = require('../support/bounds.js');
const { folderWith, inChild, start } = require('../support/child.js');

/** The environment in which the functions of this C code stand in for the C library's. */
function preloading(code) {
  const includes = ['dlfcn', 'errno', 'netdb', 'string', 'unistd'].map((name) => `#include <${name}.h>\n`);
  const cwd = folderWith({ 'shim.c': includes.join('') + code });
  execFileSync('cc', ['-D_GNU_SOURCE', '-shared', '-fPIC', '-o', 'shim.so', 'shim.c', '-ldl'], { cwd });
  return { LD_PRELOAD: path.join(cwd, 'shim.so') };
}

describe('the thread pool', () => {
  it('has the wait of dns.lookup while other work has none', async () => {
    const env =
      preloading(`int getaddrinfo(const char* name, const char* service, const struct addrinfo* hints, struct addrinfo** found) {
        if (strcmp(name, "slow.test") == 0) return usleep(500000), EAI_NONAME;
        return ((__typeof__(getaddrinfo)*)dlsym(RTLD_NEXT, "getaddrinfo"))("127.0.0.1", service, hints, found); }`);
    const { real, dns, other } = await inChild(
      async ({ monitor, sleep }) => {
        const { lookup } = require('node:dns/promises');
        const loop = monitor();
        for (let count = 0; count < 6; count++) lookup('slow.test').catch(() => {});
        const began = performance.now();
        await lookup('quick.test');
        const real = performance.now() - began;
        await sleep(100);
        const { delay, dnsDelay } = loop.snapshot().threadPool;
        return { real, dns: dnsDelay.max, other: delay.percentile(50) };
      },
      { env },
    );
    assertBetween(dns, real * 0.9, real * 1.1, 'the wait of a lookup');
    assert.ok(real > 1400 && other < 50, `${real} ms for a lookup, ${other} ms for other work`);
  });
});

describe('at the highest rate of sampling', () => {
  it("SQLite's busy timeout is whole, and its caller is named", async () => {
    const { stall, took, code } = await inChild(async ({ dependency }) => {
      const Database = dependency('better-sqlite3');
      globalThis.holder = new Database('data.db').exec('create table t (x); begin exclusive');
      const other = new Database('data.db', { timeout: 600 });
      let [took, code] = [];
      const stall = await dependency('./stall-kit.js').stallOf(
        function insertRow() {
          const began = performance.now();
          try {
            other.exec('insert into t values (1)');
          } catch (error) {
            code = error.code;
          }
          took = performance.now() - began;
        },
        { profile: true },
      );
      return { stall, took, code };
    });
    assert.ok(took >= 600, `it gave up after ${took} ms`);
    assert.deepEqual(
      [code, stall.caller.function, stall.cause, stall.waitsIn],
      ['SQLITE_BUSY', 'insertRow', 'sync-wait', 'nanosleep'],
    );
  });

  it("Datadog's profiler and ours both find the function that blocks", async () => {
    const { culprit, theirs } = await inChild(async ({ dependency }) => {
      const { time } = dependency('@datadog/pprof');
      time.start({ intervalMicros: 1000 });
      const { culprit } = await dependency('./stall-kit.js').stallOf(
        function crunch() {
          for (const end = Date.now() + 300; Date.now() < end; );
        },
        { profile: true },
      );
      return { culprit, theirs: time.stop().stringTable.strings };
    });
    assert.equal(culprit.function, 'crunch');
    assert.ok(theirs.includes('crunch'));
  });
});

describe('the cause of a stall', () => {
  it('is never suspended for spawn() from a large process on a busy host', async () => {
    const hogs = [1, 2, 3].map(() => start('sh', ['-c', 'while :; do :; done'], { timeout: 30_000 }));
    try {
      const stalls = await inChild(async ({ dependency }) => {
        const { spawn } = require('node:child_process');
        globalThis.kept = Array.from({ length: 15 }, () => Buffer.alloc(100 << 20, 1));
        const stalls = [];
        while (stalls.length < 5) {
          const stall = await dependency('./stall-kit.js').stallOf(function launch() {
            for (let child = 0; child < 4; child++) spawn('true');
          });
          stalls.push(stall);
        }
        return stalls;
      });
      for (const { causes, caller } of stalls)
        assert.deepEqual([causes.suspended, caller?.function], [0, 'launch']);
    } finally {
      for (const { child } of hogs) child.kill('SIGKILL');
    }
  });
});
