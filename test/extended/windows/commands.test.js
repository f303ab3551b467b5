const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { cli, cliPath, folderWith, start } = require('../../support/child.js');
const { isAlive } = require('../../../build-lib/collector/processes.js');
const { record } = require('../../support/recorded.js');

const CONTROL_C_EXIT = 0xc000_013a;

// The first samples of a process are slow under emulation, so another stall goes first.
const BLOCKER = `const cell = new Int32Array(new SharedArrayBuffer(4));
function slowPart() {
  Atomics.wait(cell, 0, 0, 1500);
}
setTimeout(() => Atomics.wait(cell, 0, 0, 300) && setTimeout(slowPart, 300));
`;

/** A folder of its own for temporary files, and the files that are left in it. */
function ownTemp() {
  const TEMP = folderWith();
  return {
    env: { TEMP },
    left: () =>
      fs.readdirSync(TEMP, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile()),
  };
}

describe('the commands on Windows', () => {
  it('run names an ES module’s source line, leaves no file behind, and report reads the recording', async () => {
    const map = {
      version: 3,
      sources: ['src/prïce list.ts'],
      names: [],
      mappings: 'AAAA;AACA;AACA;AACA;AACA',
    };
    const files = {
      'package.json': '{ "type": "module" }',
      'app.js': `${BLOCKER}//# sourceMappingURL=app.js.map`.replaceAll('\n', '\r\n'),
      'app.js.map': JSON.stringify(map),
      'src/prïce list.ts': BLOCKER,
    };
    const temp = ownTemp();
    const { code, stderr, cwd, read } = await record(files, ['--profile'], { env: temp.env });
    assert.equal(code, 0, stderr);
    assert.match(stderr, /slowPart \(src\\prïce list\.ts:3\)[\s\S]*3 \| Atomics\.wait/);
    assert.deepEqual(temp.left(), []);

    const again = await cli(['report', 'out', '--out', 'again'], { cwd });
    assert.equal(again.code, 0, again.stderr);
    const culpritsIn = (text) => JSON.parse(text).culprits.map(({ name }) => name);
    assert.deepEqual(
      culpritsIn(fs.readFileSync(path.join(cwd, 'again/summary.json'))),
      culpritsIn(read('summary.json')),
    );
  });

  it('run starts a project’s batch file with its arguments as typed, and stops all of it in time', async () => {
    const words = ['a b', 'x&y', '%PATH%', 'say "hi"', '^'];
    const cwd = folderWith({
      'node_modules/.bin/serve': '#!/bin/sh\nexit 1',
      'node_modules/.bin/serve.cmd': '@node "%~dp0\\..\\..\\app.js" %*\r\n',
      'app.js':
        'console.log(JSON.stringify([process.pid, process.argv.slice(2)])); setInterval(() => {}, 500);',
    });
    const { code, stdout, stderr } = await cli(['run', '--timeout', '20000', 'serve', ...words], { cwd });
    const [pid, received] = JSON.parse(stdout);
    assert.deepEqual([code, received, isAlive(pid)], [124, words, false], stderr);
    assert.match(stderr, /1 timer \(every 500 ms\) from app\.js:1/);
  });

  it('run reports after Ctrl-C, which is no failure, and ends as the program did', async () => {
    const cwd = folderWith({
      'app.js': `${BLOCKER}setTimeout(() => setInterval(console.log, 500, 'ready'), 3000);`,
    });
    const env = { COMMAND: `"${process.execPath}" "${cliPath}" run app.js` };
    // Hidden, it has a console of its own.
    const running = start(path.join(process.env.LOOPSCOPE_PREBUILD, 'press-ctrl-c.exe'), [], {
      cwd,
      env,
      windowsHide: true,
    });
    await running.printed(/ready/);
    running.child.stdin.write('\n');
    const { code, stderr } = await running.ended;
    assert.equal(code, CONTROL_C_EXIT, stderr);
    assert.match(stderr, /slowPart \(app\.js:3\)/);
    assert.doesNotMatch(stderr, /failed|killed/);
  });

  it('explain gives each callback its phase, its line and its output', async () => {
    const source = `require('fs').stat('.', () => {
      setTimeout(() => console.log('timeout'));
      setImmediate(() => console.log('immediate'));
      process.nextTick(() => console.log('tick'));
    });`;
    const cwd = folderWith({ 'my äpp.js': source });
    const { code, stdout, stderr } = await cli(['explain', '--json', '--timeout', '100000', 'my äpp.js'], {
      cwd,
    });
    assert.equal(code, 0, stderr);
    const printing = JSON.parse(stdout).steps.filter(({ output }) => output.length > 0);
    assert.deepEqual(
      printing.map(({ output, phase, site }) => [...output, phase, site.replace(/:\d+$/, '')]),
      [
        ['tick', 'poll', path.join(cwd, 'my äpp.js:4')],
        ['immediate', 'check', path.join(cwd, 'my äpp.js:3')],
        ['timeout', 'timers', path.join(cwd, 'my äpp.js:2')],
      ],
    );
  });

  it('bench finds the phases', async () => {
    const { code, stdout, stderr } = await cli([
      'bench',
      '--json',
      '--time',
      '20',
      '--repeats',
      '2',
      '--only',
      'immediate,timeout0,message',
    ]);
    assert.equal(code, 0, stderr);
    assert.deepEqual(
      JSON.parse(stdout).cases.map(({ phase }) => phase),
      ['check', 'timers', 'poll'],
    );
  });
});
