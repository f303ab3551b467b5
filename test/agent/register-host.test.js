// Under loopscope/register, a program runs as it would without it.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { copyOfPackage, folderWith, start } = require('../support/child.js');
const { logLines, startRegistered } = require('../support/metrics.js');
const { isLinux } = require('../support/systems.js');

const BLOCK = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);';
const env = { LOOPSCOPE_STALL_THRESHOLD: '150' };
const NODE = `"${process.execPath}" --require loopscope/register`;

const shell = (command, files) => start('sh', ['-c', command], { cwd: folderWith(files), env });
const callers = (stderr) => logLines(stderr).map(({ caller }) => caller?.function);

describe('loopscope/register leaves its host alone', () => {
  before(function () {
    if (process.platform === 'win32') this.skip();
  });

  it('and logs a stall when descriptors have run out', async () => {
    const { code, stdout, stderr } = await shell(`ulimit -n 256; exec ${NODE} app.js`, {
      'app.js': `const fs = require('fs'), held = [];
        setTimeout(function work() {
          try { while (held.length < 5000) held.push(fs.openSync('/dev/null', 'r')); } catch {}
          ${BLOCK}
          setTimeout(() => fs.writeSync(1, 'survived'), 20);
        }, 30);`,
    }).ended;
    assert.deepEqual([code, stdout, callers(stderr)], [0, 'survived', ['work']]);
  });

  it('and logs a stall after the package has been deleted', async () => {
    const copy = copyOfPackage();
    const source = `for (const name of ['dist', 'build']) require('fs').rmSync(${JSON.stringify(copy)} + '/' + name, { recursive: true });
      setTimeout(function work() { ${BLOCK} }, 10);`;
    const flags = ['--require', path.join(copy, 'dist/register.js')];
    const { code, stderr } = await startRegistered({ 'app.js': source }, { env, flags }).ended;
    // Only Linux can start the collector from files that have been deleted.
    assert.deepEqual([code, callers(stderr).at(-1)], [0, isLinux ? 'work' : undefined]);
    if (!isLinux) assert.match(stderr, /"type":"warning"/);
  });

  it('and logs a stall after `process` and its methods have been replaced', async () => {
    const source = `for (const name of ['on', 'off', 'nextTick', 'hrtime', 'cwd']) process[name] = undefined;
      process.nextTick = queueMicrotask;
      globalThis.process = {};
      setTimeout(function work() { ${BLOCK} }, 10);`;
    const { code, stderr } = await startRegistered({ 'app.js': source }, { env }).ended;
    assert.deepEqual([code, callers(stderr)], [0, ['work']]);
  });

  it('when a data file takes the place of stderr', async () => {
    const source = `const fs = require('fs');
      fs.closeSync(2);
      let fd; do fd = fs.openSync('data', 'a'); while (fd < 2);
      fs.writeSync(fd, 'mine');
      setTimeout(() => { ${BLOCK} fs.writeSync(1, String(fd)); }, 10);`;
    const app = startRegistered({ 'app.js': `setTimeout(() => { ${source} }, 100);` }, { env });
    const { code, stdout } = await app.ended;
    assert.deepEqual([code, stdout, fs.readFileSync(path.join(app.cwd, 'data'), 'utf8')], [0, '2', 'mine']);
  });

  it('when stderr is a full pipe that nobody reads', async () => {
    const { child } = shell(`mkfifo pipe; exec 3<>pipe; exec ${NODE} app.js 2>pipe`, {
      'app.js': `const fs = require('fs');
        const fd = fs.openSync('pipe', fs.constants.O_WRONLY | fs.constants.O_NONBLOCK);
        try { for (;;) fs.writeSync(fd, 'x'); } catch {}
        setTimeout(() => { ${BLOCK} setTimeout(() => { process.exitCode = 5; }, 100); }, 10);`,
    });
    assert.deepEqual(await once(child, 'exit'), [5, null]);
  });

  it('whose large write to a shared pipe still waits for a slow reader', async () => {
    const { stdout } = await shell(`${NODE} app.js 2>&1 | (sleep 0.3; tr -cd '#' | wc -c)`, {
      'app.js': `require('fs').writeFileSync(1, '#'.repeat(2 ** 20));`,
    }).ended;
    assert.equal(Number(stdout), 2 ** 20);
  });

  it('which sees no worker, no second run of its preload, and no extra profile or coverage', async () => {
    const app = startRegistered(
      {
        'app.js': `process.on('worker', () => console.log('worker'));
          for (let count = 0; count < 10; count++) process.on('exit', () => {});
          setTimeout(() => { ${BLOCK} }, 10);`,
        'preload.js': `require('fs').appendFileSync('loaded', 'x');`,
      },
      {
        flags: ['--cpu-prof', '--cpu-prof-dir=profiles', '-r', './preload.js', '-r', 'loopscope/register'],
        env: { ...env, NODE_V8_COVERAGE: 'coverage', NODE_OPTIONS: '-r ./preload.js' },
      },
    );
    const { code, stdout, stderr } = await app.ended;
    assert.deepEqual([code, stdout, logLines(stderr).at(-1).type], [0, '', 'stall']);
    const files = (folder) => fs.readdirSync(path.join(app.cwd, folder)).length;
    assert.deepEqual(
      [files('profiles'), files('coverage'), fs.statSync(path.join(app.cwd, 'loaded')).size],
      [1, 1, 1],
    );
  });

  it('with one warning where child processes are forbidden, and still publishes stalls', async () => {
    const permission = process.allowedNodeEnvironmentFlags.has('--permission')
      ? '--permission'
      : '--experimental-permission';
    const source = `require('diagnostics_channel').subscribe('loopscope:stall', () => console.log('stall'));
      setTimeout(() => { ${BLOCK} }, 10);`;
    const flags = [
      permission,
      '--no-warnings',
      '--allow-addons',
      '--allow-fs-read=*',
      '-r',
      'loopscope/register',
    ];
    const { code, stdout, stderr } = await startRegistered({ 'app.js': source }, { env, flags }).ended;
    const lines = logLines(stderr);
    assert.deepEqual([code, stdout, lines.length], [0, 'stall\n', 1]);
    assert.match(lines[0].msg, /needs --allow-child-process/);
  });
});
