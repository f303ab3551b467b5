const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { cli, folderWith } = require('../support/child.js');
const { record } = require('../support/recorded.js');
const { isLinux } = require('../support/systems.js');

const APP = "console.log('started');";

describe('the folder of --out', () => {
  it('is refused in one line, before the program starts, if it cannot take the files', async () => {
    const cwd = folderWith({ 'app.js': APP, 'mine/report.html': 'my report', 'linked/keep': '' });
    fs.symlinkSync('../elsewhere.json', path.join(cwd, 'linked/trace.json'));
    for (const [out, message] of [
      ['app.js', /cannot write to "app\.js": it is not a folder/],
      ['app.js/out', /cannot write to "app\.js\/out": not a directory/],
      ['mine', /"mine.report\.html" was not written by loopscope/],
      ['linked', /"linked.trace\.json" was not written by loopscope/],
      // Nobody can create a file or a folder here, not even root.
      ...(isLinux ? ['/proc', '/proc/out'].map((each) => [each, /cannot write to "\/proc/]) : []),
    ]) {
      const { code, stdout, stderr } = await cli(['run', '--out', out, 'app.js'], { cwd });
      assert.deepEqual([code, stdout, stderr.split('\n').length], [2, '', 2], stderr);
      assert.match(stderr, message);
    }
    assert.equal(fs.readFileSync(path.join(cwd, 'mine/report.html'), 'utf8'), 'my report');
    assert.deepEqual(fs.readdirSync(cwd), ['app.js', 'linked', 'mine']);
  });

  it("has an earlier run's files replaced, and nobody else's", async () => {
    const first = await record(
      { 'app.js': APP, 'out/notes.txt': 'a', 'out/pid-1-thread-0.cpuprofile': '{}' },
      ['--profile'],
    );
    fs.copyFileSync(
      path.join(first.out, first.summary.threads[0].profile),
      path.join(first.out, 'before.cpuprofile'),
    );
    const second = await record(null, [], { cwd: first.cwd });
    assert.notEqual(second.summary.threads[0].pid, first.summary.threads[0].pid);
    assert.deepEqual(fs.readdirSync(second.out), [
      'before.cpuprofile',
      'notes.txt',
      'pid-1-thread-0.cpuprofile',
      'recording.jsonl.gz',
      'report.html',
      'summary.json',
      'trace.json',
    ]);
  });

  it('keeps a file that the program wrote under one of our names', async () => {
    const { read, stderr } = await record("require('fs').writeFileSync('out/report.html', 'coverage');");
    assert.equal(read('report.html'), 'coverage');
    assert.match(read('2-report.html'), /^<!doctype html>/);
    assert.match(stderr, /Report: out.2-report\.html/);
  });

  it('is made again if the program removed it', async () => {
    const { summary } = await record("require('fs').rmSync('out', { recursive: true });");
    assert.equal(summary.threads.length, 1);
  });

  it('fails the run, after the summary, if it can no longer be written', async () => {
    const cwd = folderWith({
      'app.js': "require('fs').rmSync('out', { recursive: true }); require('fs').writeFileSync('out', '');",
    });
    const { code, stderr } = await cli(['run', '--out', 'out', 'app.js'], { cwd });
    assert.equal(code, 1);
    assert.match(stderr, /utilization.*\nloopscope: cannot write to "out": it is not a folder\n$/s);
  });

  it('still gets a report if the program clears the temporary folder', async () => {
    const TMPDIR = folderWith();
    const { summary } = await record(
      "setTimeout(() => require('fs').rmSync(require('os').tmpdir(), { recursive: true }), 700); setTimeout(() => {}, 900);",
      ['--profile'],
      { env: { TMPDIR } },
    );
    assert.deepEqual([summary.threads.length, summary.exit.code], [1, 0]);
  });

  it('is all that a run leaves behind, even a killed one', async () => {
    const { stdout } = await record(
      "console.log(process.env.LOOPSCOPE_RUN); process.kill(process.pid, 'SIGKILL');",
    );
    const { folders } = JSON.parse(stdout);
    assert.ok(path.isAbsolute(folders[0]));
    assert.deepEqual(
      folders.filter((folder) => fs.existsSync(folder)),
      [],
    );
  });
});
