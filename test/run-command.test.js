const assert = require('node:assert/strict');
const { cli, folderWith, root, startCli } = require('./support/child.js');

const BLOCKER = `function slowPart() {
  for (const end = Date.now() + 200; Date.now() < end; );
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
    assert.match(stderr, /^mine\n\nloopscope: my äpp\.js/);
    for (const row of [/utilization +\d/, /delay +p50/, /timer lateness/, /\n {2}close /, /\n {2}wait /])
      assert.match(stderr, row);
    assert.ok(!stderr.includes('\x1b'));
  });

  for (const [name, args] of Object.entries({
    'a CommonJS script': ['app.js'],
    'an ES module': ['app.mjs'],
    'node with flags': ['--', process.execPath, '--no-warnings', 'app.js'],
    'npm start': ['--', 'npm', 'start'],
    tsx: ['--', process.execPath, `${root}/node_modules/tsx/dist/cli.mjs`, 'app.ts'],
  })) {
    it(`names the culprit and its source line for ${name}, and no launcher`, async () => {
      const files = {
        'app.js': BLOCKER,
        'app.mjs': BLOCKER,
        'app.ts': BLOCKER.replace('()', '(): void'),
        'package.json': '{ "scripts": { "start": "node app.js" } }',
      };
      const { code, stderr } = await run(files, args);
      assert.equal(code, 0, stderr);
      assert.match(stderr, /slowPart \(app\.\w+:2:\d+\)\n.*1 stall, .* in timers\n +2 \| for \(const end/);
      const threads = stderr.match(/^loopscope: .*\(pid \d+, (?!worker)/gm);
      assert.equal(threads.length, 1, stderr);
    });
  }

  it('reports workers and child processes too', async () => {
    const { stderr } = await run(
      {
        'app.js':
          "new (require('worker_threads').Worker)('./job.js'); require('child_process').fork('./job.js');",
        'job.js': BLOCKER,
      },
      ['app.js'],
    );
    assert.equal(stderr.match(/^loopscope: /gm).length, 3, stderr);
    assert.match(stderr, /job\.js \(pid \d+, worker 1/);
    assert.match(stderr, /slowPart .*\n +2 stalls/);
  });

  it('fails on a stall only when asked, at the threshold given', async () => {
    const files = { 'app.js': BLOCKER };
    assert.equal((await run(files, ['--fail-on-stall', 'app.js'])).code, 1);
    const lenient = await run(files, ['--fail-on-stall', '--threshold=20000', 'app.js']);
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
    assert.match(stderr, /stuck \(app\.js:2:\d+\)\n.*still stuck in timers/);
  });

  it('shows terminal escapes in names and source as text', async () => {
    const { stderr } = await run(
      {
        'app.js':
          "const o = { '\\x1b[2Jname'() { for (const end = Date.now() + 200; Date.now() < end; ); /* \x1b[31m */ } };\nsetTimeout(Object.values(o)[0]);",
      },
      ['app.js'],
    );
    assert.match(stderr, /\\u001b\[2Jname/);
    assert.ok(!stderr.includes('\x1b'));
  });

  it('says so when the command starts no Node program', async () => {
    assert.match((await run({}, ['--', 'true'])).stderr, /nothing was measured/);
  });

  it('answers a mistake with one line and exit code 2', async () => {
    for (const [args, message] of [
      [['run'], /nothing to run/],
      [['run', 'missing.js'], /cannot find the script "missing\.js"/],
      [['run', '--', 'no-such-command'], /no such command/],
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
