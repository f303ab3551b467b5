const assert = require('node:assert/strict');
const fs = require('node:fs');
const { cli, cliPath, folderWith, root, startCli, startNode } = require('../support/child.js');
const { computeFor } = require('../support/compute.js');
const { isLinux } = require('../support/systems.js');

const BLOCKER = `function slowPart() {
  ${computeFor(200)}
}
setTimeout(slowPart, 5);
`;
const SERVER = "console.log('ready', process.pid); setInterval(() => {}, 20);";

const run = (files, args, options) => cli(['run', ...args], { cwd: folderWith(files), ...options });
const startRun = (source, options) =>
  startCli(['run', 'app.js'], { cwd: folderWith({ 'app.js': source }), ...options });

describe('loopscope run', () => {
  it('leaves the program its arguments, stdio and exit code', async () => {
    const running = startCli(['run', 'my äpp.js', '--threshold', 'a b', '--', '$HOME'], {
      cwd: folderWith({
        'my äpp.js': `console.log(JSON.stringify([process.argv.slice(2), require('fs').readFileSync(0, 'utf8')]));
          console.error('mine'); process.exitCode = 7;`,
      }),
    });
    running.child.stdin.end('typed');
    const { code, stdout, stderr } = await running.ended;
    assert.equal(code, 7);
    assert.deepEqual(JSON.parse(stdout), [['--threshold', 'a b', '--', '$HOME'], 'typed']);
    assert.match(stderr, /^mine\n\nloopscope: .*\nmy äpp\.js \(pid/s);
    for (const row of [/utilization +\d/, /delay +p50/, /timer lateness/, /\n {2}close /, /\n {2}wait /])
      assert.match(stderr, row);
    assert.ok(!stderr.includes('\x1b'));
  });

  for (const [name, args] of Object.entries({
    'a CommonJS script': ['app.js'],
    'an ES module': ['app.mjs'],
    'node with flags': [process.execPath, '--no-warnings', 'app.js'],
    'npm start': ['npm', 'start'],
    "the project's own tsx": ['tsx', 'app.ts'],
    'a shell script': ['./start'],
  })) {
    it(`names the culprit and its source line for ${name}, and no launcher`, async () => {
      const files = {
        'app.js': BLOCKER,
        'app.mjs': BLOCKER,
        'app.ts': BLOCKER.replace('()', '(): void'),
        'package.json': '{ "scripts": { "start": "node app.js" } }',
        'npm.json': '{}',
        start: '#!/bin/sh\nnode app.js',
        'node_modules/.bin/keep': '',
      };
      const cwd = folderWith(files);
      fs.chmodSync(`${cwd}/start`, 0o755);
      fs.symlinkSync(`${root}/node_modules/tsx/dist/cli.mjs`, `${cwd}/node_modules/.bin/tsx`);
      // `npm test` puts this checkout's tsx on the PATH.
      const PATH = process.env.PATH.replaceAll('node_modules/.bin', 'nowhere');
      const { code, stderr } = await cli(['run', ...args], { cwd, env: { PATH } });
      assert.equal(code, 0, stderr);
      assert.match(stderr, /slowPart \(app\.\w+:2\): .*\n.* in timers.*\n +2 \| for \(const since/);
      assert.equal(stderr.match(/\(pid \d+, (?!worker)/g).length, 1, stderr);
      if (args[0] !== 'tsx') assert.doesNotMatch(stderr, /quiet thread/);
    });
  }

  it('leads with the verdict and advice, and folds quiet threads into a line', async () => {
    const { stderr } = await run(
      {
        'app.js': `const { Worker } = require('worker_threads');
          new Worker('./job.js');
          require('child_process').fork('./job.js');`,
        'job.js': BLOCKER,
      },
      ['--threshold', '150', 'app.js'],
    );
    assert.match(
      stderr,
      /^\nloopscope: slowPart \(job\.js:2\) blocked the event loop of job\.js \(pid \d+\) for /,
    );
    // Elsewhere, a busy machine can leave most of the time without a cause.
    assert.match(
      stderr.split('\n')[3],
      isLinux ? /^ {2}This code computes/ : /This code computes|could not be measured/,
    );
    assert.match(stderr, /^1 quiet thread: busy for .*\n$/m);
    assert.match(stderr, /job\.js \(pid \d+, worker 1/);
    assert.match(stderr, /slowPart .*\n.*; in a worker/);
  });

  it('fails on a stall or a budget when asked, and names the figure and the code', async () => {
    const files = { 'app.js': BLOCKER };
    const strict = await run(files, [
      '--fail-on-stall',
      '--budget=delay.max=0.1s',
      '--budget=stallTime=9s',
      'app.js',
    ]);
    assert.equal(strict.code, 1);
    assert.deepEqual(strict.stderr.match(/\S+(?= is .* over its limit .*\n {2}slowPart \(app\.js:2\))/g), [
      'stalls',
      'delay.max',
    ]);
    const lenient = await run(files, [
      '--fail-on-stall',
      '--budget=delay.p99=20s',
      '--threshold=20000',
      'app.js',
    ]);
    assert.equal(lenient.code, 0);
    assert.match(lenient.stderr, /No stall of 20000 ms/);
  });

  it('reports a program that throws, with its code', async () => {
    const { code, stderr } = await run(
      { 'app.js': `${BLOCKER}setTimeout(() => { throw new Error('boom'); }, 6);` },
      ['app.js'],
    );
    assert.equal(code, 1);
    assert.match(stderr, /boom.*slowPart/s);
  });

  it('reports a program that a signal ends in its first line', async () => {
    // Unlike process.kill(), a fault gives Node no chance to announce the exit.
    const { stderr } = await run({ 'app.js': 'process.abort();' }, ['app.js']);
    assert.match(stderr, /app\.js \(pid \d+.*utilization/s);
  });

  it('reports after Ctrl-C, and ends by that signal', async () => {
    const running = startRun(SERVER, { detached: true });
    await running.printed(/ready/);
    process.kill(-running.child.pid, 'SIGINT');
    const { signal, stderr } = await running.ended;
    assert.equal(signal, 'SIGINT');
    assert.match(stderr, /utilization/);
  });

  for (const [target, sign] of [
    ['the process group', -1],
    ['loopscope alone', 1],
  ]) {
    it(`gives the program one signal when one is sent to ${target}`, async () => {
      const running = startRun(
        `let count = 0;
        process.on('SIGINT', () => ++count === 1 && setTimeout(() => process.exit(10 + count), 400));
        ${SERVER}`,
        { detached: true },
      );
      await running.printed(/ready/);
      process.kill(sign * running.child.pid, 'SIGINT');
      assert.equal((await running.ended).code, 11);
    });
  }

  it('prints a hang while it lasts, and names it after SIGKILL', async () => {
    const running = startRun(
      "function stuck() {\n  for (;;);\n}\nrequire('fs').writeSync(1, 'ready ' + process.pid + '\\n'); setTimeout(stuck);",
    );
    const [, pid] = await running.printed(/ready (\d+)\n/);
    await running.printed(/stuck for \d+ ms in timers.*\n +at stuck \(app\.js:2/);
    process.kill(Number(pid), 'SIGKILL');
    const { signal, stderr } = await running.ended;
    assert.equal(signal, 'SIGKILL');
    assert.match(stderr, /stuck \(app\.js:2\): .*\n.*still stuck in timers/);
  });

  it('shows terminal escapes in names and source as text', async () => {
    const { stderr } = await run(
      {
        'app.js': `const o = { '\\x1b[2Jname'() { /* \x1b[31m */ ${computeFor(100)} } };\nsetTimeout(Object.values(o)[0]);`,
      },
      ['app.js'],
    );
    assert.match(stderr, /\\u001b\[2Jname/);
    assert.ok(!stderr.includes('\x1b'));
  });

  it('says so when the command starts no Node program', async () => {
    assert.match((await run({}, ['--', 'true'])).stderr, /Nothing was measured/);
  });

  it("keeps the program's exit code when stderr is full", async function () {
    if (!fs.existsSync('/dev/full')) this.skip();
    const full = fs.openSync('/dev/full', 'w');
    const { code } = await run({ 'app.js': 'process.exitCode = 7;' }, ['app.js'], {
      stdio: ['pipe', 'pipe', full],
    });
    fs.closeSync(full);
    assert.equal(code, 7);
  });

  it('names the grants that it needs under the permission model, and they are enough', async () => {
    const flag = process.allowedNodeEnvironmentFlags.has('--permission')
      ? '--permission'
      : '--experimental-permission';
    const cwd = folderWith({ 'app.js': '' });
    const grantsIn = ({ stderr }) =>
      stderr.replaceAll('"', '').match(/(?<=^loopscope: under.*)--allow-[a-z-]+(=[^\s,]+|(?<!write)(?= ))/gm);
    for (const attempt of [
      (grants) => cli(['run', process.execPath, flag, ...grants, 'app.js'], { cwd }),
      (grants) => startNode([flag, '--allow-fs-read=*', ...grants, cliPath, 'run', 'app.js'], { cwd }).ended,
    ])
      assert.match((await attempt(grantsIn(await attempt([])))).stderr, /utilization/);
  });

  it('names a temporary folder that cannot be used, as explain does', async () => {
    const cwd = folderWith({ 'app.js': '' });
    for (const command of ['run', 'explain']) {
      const { code, stderr } = await cli([command, 'app.js'], { cwd, env: { TMPDIR: `${cwd}/missing` } });
      assert.equal(code, 2);
      assert.match(stderr, /^loopscope: cannot use the temporary folder .*set TMPDIR to another\n$/);
    }
  });

  it('answers a mistake with one line and exit code 2', async () => {
    for (const [args, message] of [
      [['run'], /nothing to run/],
      [['run', 'missing.js'], /cannot find the script "missing\.js"/],
      [['run', '--', 'no-such-command'], /no such command/],
      [['run', 'no-such-command'], /no such command or script/],
      [['run', '--budget', 'lag=5', 'app.js'], /FIGURE=LIMIT, with stalls, .*received "lag=5"/],
      [['run', '--budget', 'utilization=80', 'app.js'], /a share such as 0.8 or 80% for utilization/],
      [['run', '--treshold', '5', 'app.js'], /unknown option --treshold/],
      [['run', '--threshold', 'soon', 'app.js'], /--threshold must be a number above 0/],
      [['run', '--threshold'], /needs a value/],
      [['run', '--out'], /--out needs a value/],
      [['run', '--live=yes', 'app.js'], /--live takes no value/],
      [['walk'], /unknown command "walk"/],
    ]) {
      const { code, stdout, stderr } = await cli(args, { cwd: folderWith({ 'app.js': '' }) });
      assert.deepEqual([code, stdout, stderr.split('\n').length], [2, '', 2], stderr);
      assert.match(stderr, message);
    }
  });

  it('has help with an example', async () => {
    for (const args of [['--help'], ['run', '--help']])
      assert.match((await cli(args)).stdout, /Examples?:\n {2}loopscope run/);
  });
});
