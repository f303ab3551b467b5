const assert = require('node:assert/strict');
const { cli, cliPath, folderWith, start } = require('../support/child.js');
const { computeFor } = require('../support/compute.js');

const SAVE = '\x1b7';
const RESTORE = '\x1b8';

describe('loopscope run --live', () => {
  it("draws only below the program's output, and gives the terminal back", async function () {
    // util-linux's `script` provides the terminal.
    if (process.platform !== 'linux') this.skip();
    const cwd = folderWith({
      'app.js': `function slowPart() { ${computeFor(100)} }
        setTimeout(slowPart, 50);
        let count = 0;
        setInterval(() => process.stdout.write(++count % 7 ? count + ',' : count + '\\n'), 5);
        process.stdin.once('data', () => process.exit());`,
    });
    const command = `stty rows 24 cols 100 -echo; "${process.execPath}" "${cliPath}" run --live app.js`;
    const running = start('script', ['-qec', command, '/dev/null'], {
      cwd,
      env: { TERM: 'xterm', NO_COLOR: '1' },
    });
    await running.printed(/delay .* max \d.*phases .*wait \d.*slowPart \(app\.js:1/);
    running.child.stdin.write('\n');
    const { code, stdout } = await running.ended;
    assert.equal(code, 0);

    const [opening, ...rest] = stdout.split(SAVE).map((piece) => piece.split(RESTORE));
    assert.equal(opening[0], `${'\x1bD'.repeat(6)}\x1b[6A`);
    const ours = rest.map(([drawn]) => drawn);
    assert.deepEqual([ours[0], ours.at(-1)], ['\x1b[1;18r', '\x1b[r']);
    for (const drawn of ours.slice(1, -1)) {
      assert.deepEqual(drawn.match(/\d+(?=;1H)/g), ['19', '20', '21', '22', '23', '24']);
      assert.ok(!drawn.includes('\n'));
    }
    const numbers = rest
      .slice(0, -1)
      .map(([, printed]) => printed)
      .join('')
      .split(/,|\r\n/)
      .slice(0, -1);
    assert.ok(numbers.length > 0);
    assert.deepEqual(
      numbers,
      numbers.map((_, index) => String(index + 1)),
    );
    assert.match(rest.at(-1)[1], /utilization/);
  });

  it('says that it is off when stderr is no terminal', async () => {
    const { code, stderr } = await cli(['run', '--live', 'app.js'], { cwd: folderWith({ 'app.js': '' }) });
    assert.equal(code, 0);
    assert.match(stderr, /^loopscope: --live is off, because stderr is not a terminal\n/);
    assert.ok(!stderr.includes('\x1b'));
  });
});
