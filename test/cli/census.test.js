// Timers by their code, spins, and what keeps a program alive, as the commands and `register` report them.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { constants, gunzipSync } = require('node:zlib');
const { cli, folderWith, startCli } = require('../support/child.js');
const { eventually, logLines, startRegistered } = require('../support/metrics.js');
const { onPosix } = require('../support/systems.js');

const DOZE = 'const doze = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);';

async function summaryOf(lines, flags = []) {
  const cwd = folderWith({ 'app.js': lines.join('\n') });
  const ended = await cli(['run', '--out', 'out', ...flags, 'app.js'], { cwd });
  const summary = JSON.parse(fs.readFileSync(path.join(cwd, 'out/summary.json'), 'utf8'));
  return { ...ended, cwd, summary, thread: summary.threads[0] };
}

const findingsOf = ({ verdict }) => [verdict.headline, ...verdict.notes].join('\n');

describe('loopscope run', () => {
  it('charges timers to the lines that made them, and names the block that made one late', async () => {
    const { thread, stderr, cwd } = await summaryOf([
      DOZE,
      'function renew() { if (++runs === 3) clearInterval(this); }',
      'let runs = 0;',
      'setImmediate(function render() { setInterval(renew, 10); doze(500); });',
      'for (let each = 0; each < 4; each++) setTimeout(function slow() { doze(5); }, 700);',
    ]);
    const [renew, slow] = ['renew', 'slow'].map((name) => thread.timers.find((each) => each.name === name));
    assert.deepEqual([renew.kind, renew.delay, renew.place.line, renew.runs], ['interval', 10, 4, 3]);
    assert.deepEqual(
      [slow.kind, slow.delay, slow.place.line, slow.made, slow.runs],
      ['timeout', 700, 5, 4, 4],
    );
    assert.ok(renew.worstLateness >= 480 && slow.time >= 19, JSON.stringify([renew, slow]));
    assert.equal(renew.behind.what, 'block');
    assert.equal(thread.resources, null);
    assert.match(stderr, /renew \(app.js:4\), every 10.0 ms\n +waited .* for a block/);
    assert.match((await cli(['report', 'out'], { cwd })).stderr, /renew \(app.js:4\), every 10.0 ms/);
  });

  it('names intervals whose delay overflowed', async () => {
    const { summary } = await summaryOf([
      "process.removeAllListeners('warning'); let runs = 0;",
      'for (let each = 0; each < 50; each++) setInterval(function expire() { if (++runs === 5000) process.exit(); }, 30 * 864e5);',
    ]);
    assert.match(findingsOf(summary), /50 intervals of 1 ms ran expire \(app.js:2\) 5,000 times/);
  });

  it('counts handled exceptions and immediates, and lets the last exception end the program', async () => {
    const { thread, code } = await summaryOf([
      'let count = 0;',
      "function fail() { throw Object.assign(new Error('lost'), { code: 'EPIPE' }); }",
      "process.on('uncaughtException', function logCrash() { if (++count === 300) process.off('uncaughtException', logCrash);",
      '  setImmediate(fail); });',
      'fail();',
    ]);
    const { name, place, count, error } = thread.exceptions;
    assert.deepEqual([code, name, place.line, count, error], [1, 'logCrash', 3, 300, 'EPIPE']);
    assert.ok(thread.immediates.some(({ name, place }) => name === 'fail' && place.line === 4));
  });

  it('stops a program at --timeout, even one that ignores SIGTERM, and exits with 124', async () => {
    const { code } = await summaryOf(
      ["process.on('SIGTERM', () => {}); setInterval(() => {}, 1e6);"],
      ['--timeout', '500'],
    );
    assert.equal(code, 124);
  });

  onPosix(it)('lists what is alive at an interruption, as of the last turn of the loop', async () => {
    const source = `const first = setTimeout(function gone() {}, 1e6);
      setImmediate(() => setImmediate(() => { clearTimeout(first); setTimeout(function later() {}, 2e6); }));`;
    const cwd = folderWith({ 'app.js': source });
    const running = startCli(['run', '--out', 'out', 'app.js'], { cwd });
    await untilRecorded(path.join(cwd, 'out/recording.jsonl.gz'), /"detail":"later/);
    // A census from the last 50 ms before a signal may be the program's answer to it, and is left out.
    await sleep(100);
    running.child.kill('SIGINT');
    const { stderr } = await running.ended;
    assert.match(
      stderr,
      /\nAlive when it was stopped:\n {2}1 timer \(later, after 33.3 min\) from app.js:2\n\n/,
    );
  });
});

async function untilRecorded(file, pattern) {
  const text = () => gunzipSync(fs.readFileSync(file), { finishFlush: constants.Z_SYNC_FLUSH }).toString();
  await eventually(() => fs.existsSync(file) && pattern.test(text()));
}

describe('loopscope explain', () => {
  onPosix(it)('lists what is alive when it cuts a script', async () => {
    const source = `setTimeout(function later() {}, 1e6);
      setTimeout(() => process.kill(process.ppid, 'SIGINT'), 1).unref();`;
    const { stdout } = await cli(['explain', 'app.js'], { cwd: folderWith({ 'app.js': source }) });
    assert.match(
      stdout,
      /Alive when the script was stopped:\n {2}1 timer \(later, after 16.7 min\) from app.js:1\n/,
    );
  });
});

describe('loopscope/register', () => {
  it('logs timers that a block made over a second late, within the limit, and exports live counts', async () => {
    const app = startRegistered(
      {
        'app.js': `${DOZE} process.stdin.resume().on('end', process.exit); setInterval(() => {}, 100).unref();
          for (let each = 0; each < 7; each++) setTimeout(() => {}, 1e6);
          setImmediate(function render() { setTimeout(function renewLock() {}, 1); setTimeout(function other() {}, 1); doze(1100); });`,
      },
      { env: { LOOPSCOPE_PORT: '0', LOOPSCOPE_LOG_LIMIT: '1' } },
    );
    await app.printed(/late-timer/);
    const timers = (metrics) => metrics.select('loopscope_active_resources', { resource_type: 'timer' })[0];
    await app.scrapeUntil((metrics) => timers(metrics)?.value === 7);
    app.child.stdin.end();
    const late = logLines((await app.ended).stderr).filter(({ type }) => type === 'late-timer');
    assert.deepEqual(
      late.map(({ timer }) => [timer.name, timer.kind, timer.place.line]),
      [['renewLock', 'timeout', 3]],
    );
    assert.ok(late[0].lateness > 1000 && late[0].block.duration >= 1099, JSON.stringify(late));
  });
});
