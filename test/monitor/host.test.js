// What a monitor must not do to the program that it watches.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { copyOfPackage, folderWith, inChild, start, startNode } = require('../support/child.js');
const { PROC, withProc } = require('../support/systems.js');

const blocking = (setUp, entry = 'loopscope') => `const fs = require('node:fs');
const loop = require(${JSON.stringify(entry)}).monitor({ hang: { after: 40 } });
loop.on('stall', (stall) => stall.duration >= 80 && fs.writeSync(1, \`\${stall.culprit?.function}\\n\`));
setTimeout(function work() {
  ${setUp};
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 80);
}, 5);
`;

withProc(describe)('a stall is still reported, and the program runs on,', () => {
  const cases = {
    'once descriptors have run out': () => blocking("try { for (;;) fs.openSync('/dev/null'); } catch {}"),
    'once its descriptors have been closed': () =>
      blocking(
        `for (const fd of fs.readdirSync('${PROC}/self/fd')) try { if (fd === '2' || fs.readlinkSync('${PROC}/self/fd/' + fd).startsWith('/proc')) fs.closeSync(+fd); } catch {}`,
      ),
    'once the package has been deleted': (entry = copyOfPackage()) =>
      blocking(`fs.rmSync(${JSON.stringify(entry)}, { recursive: true })`, entry),
    "once process's methods throw": () =>
      blocking(
        "for (const name of ['on', 'off', 'nextTick', 'hrtime', 'cwd', 'prependListener']) process[name] = () => { throw new Error(name); }",
      ),
    'once process is replaced': () => blocking('globalThis.process = {}'),
  };
  for (const [name, source] of Object.entries(cases)) {
    it(name, async () => {
      const cwd = folderWith({ 'app.js': source() });
      const { code, stdout } = await start(
        'sh',
        ['-c', 'ulimit -n 256; exec "$0" app.js', process.execPath],
        { cwd },
      ).ended;
      assert.deepEqual({ code, stdout }, { code: 0, stdout: 'work\n' });
    });
  }
});

describe('a monitor', () => {
  it('throws nothing at a stall or at exit once the array iterator is gone', async () => {
    const cwd = folderWith({
      'app.js': `${blocking('delete Array.prototype[Symbol.iterator]')} process.exitCode = 3;`,
    });
    const { code, stderr } = await startNode(['app.js'], { cwd }).ended;
    assert.equal(code, 3, stderr);
  });

  it("that starts late leaves errors and timers on V8's fast paths", async () => {
    const fast = await inChild(
      async ({ monitor, sleep }) => {
        await sleep(1);
        monitor().on('stall', () => {});
        const hasFastProperties = new Function('value', 'return %HasFastProperties(value)');
        return [Error, setTimeout(() => {})].map((each) => hasFastProperties(each));
      },
      { flags: ['--allow-natives-syntax'] },
    );
    assert.deepEqual(fast, [true, true]);
  });

  it('with a hang notice for a pipe leaves require following symbolic links', async () => {
    const cwd = folderWith({
      'store/node_modules/outer/index.js': "module.exports = require('inner');",
      'store/node_modules/inner/index.js': "module.exports = 'found';",
      'node_modules/.keep': '',
      'app.js': "require('loopscope').monitor({ hang: {} }); console.log(require('outer'));",
    });
    fs.symlinkSync(
      path.join(cwd, 'store/node_modules/outer'),
      path.join(cwd, 'node_modules/outer'),
      'junction',
    );
    const { stdout, stderr } = await startNode(['app.js'], { cwd }).ended;
    assert.equal(stdout, 'found\n', stderr);
  });
});

withProc(describe)('a program that has closed stdin and stderr', () => {
  it("is not aborted when the pool's prober ends", async () => {
    const size = await inChild(async ({ monitor, sleep, PROC }) => {
      const fs = require('node:fs');
      const loop = monitor();
      for (const fd of [0, 2]) fs.closeSync(fd);
      do await fs.promises.stat('.');
      while (!loop.snapshot().threadPool?.delay.count);
      const threads = fs.readdirSync(`${PROC}/self/task`).length;
      loop.stop();
      while (fs.readdirSync(`${PROC}/self/task`).length >= threads) await sleep(1);
      return loop.snapshot().threadPool.size;
    });
    assert.equal(size, 4);
  });
});
