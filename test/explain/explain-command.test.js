const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const fc = require('fast-check');
const { cli, folderWith, root, startCli, startNode } = require('../support/child.js');
const { onPosix } = require('../support/systems.js');

const explain = (files, args, options) => cli(['explain', ...args], { cwd: folderWith(files), ...options });

async function timelineOf(source, { name = 'app.js', flags = [], files } = {}) {
  const { code, stdout, stderr } = await explain({ ...files, [name]: source }, ['--json', ...flags, name]);
  assert.equal(stderr, '');
  const timeline = JSON.parse(stdout);
  const printer = (line) => timeline.steps.find(({ output }) => output.includes(line));
  return { ...timeline, exitCode: code, printer };
}

const lineOf = ({ site }) => path.basename(site).replace(/:\d+$/, '');

// Nothing here depends on time, so every such program has one order.
const DEFERRALS = [
  (body) => `process.nextTick(() => {${body}});`,
  (body) => `queueMicrotask(() => {${body}});`,
  (body) => `Promise.resolve().then(() => {${body}});`,
  (body) => `(async () => Promise.resolve())().then(() => {${body}});`,
  (body) => `(async () => { await null; await 0; ${body}})();`,
  (body) => `setImmediate(() => {${body}});`,
];

function randomProgram() {
  const choices = fc.sample(fc.nat(DEFERRALS.length - 1), 120);
  const block = (depth) =>
    depth === 0
      ? ''
      : [1, 2, 3]
          .map(() => DEFERRALS[choices.pop()](`console.log(${choices.length}); ${block(depth - 1)}`))
          .join('\n');
  return block(4);
}

describe('loopscope explain', () => {
  for (const name of ['app.js', 'app.mjs']) {
    it(`keeps the order that plain Node gives ${name}`, async () => {
      const source = randomProgram();
      const plain = await startNode([name], { cwd: folderWith({ [name]: source }) }).ended;
      const { steps } = await timelineOf(source, { name });
      const printed = steps.flatMap(({ output }) => output);
      assert.equal(printed.length, 120);
      assert.deepEqual(printed, plain.stdout.trimEnd().split('\n'), source);
    });
  }

  it('leaves the script its arguments, stdin, environment and exit code', async () => {
    const running = startCli(['explain', 'app', '--json', '--', '--all', 'a b'], {
      cwd: folderWith({
        'app.js': `console.log(JSON.stringify([process.argv.slice(2), require('fs').readFileSync(0, 'utf8'),
          process.execArgv, process.env.NODE_OPTIONS, Object.keys(process.env).filter((key) => /^LOOPSCOPE_EX/.test(key))]));
          process.exitCode = 7;`,
      }),
      env: { NODE_OPTIONS: '--no-deprecation' },
    });
    running.child.stdin.end('typed');
    const { code, stdout } = await running.ended;
    assert.equal(code, 7);
    const seen = JSON.parse(JSON.parse(stdout).steps[0].output[0]);
    assert.deepEqual(seen, [['--all', 'a b'], 'typed', [], '--no-deprecation', []]);
  });

  it('gives each callback its output, however it was written', async () => {
    const { printer } = await timelineOf(`setImmediate(() => console.error('stderr'));
      setImmediate(() => require('fs').writeSync(1, 'raw é'));
      setImmediate(() => require('child_process').execFileSync(process.execPath, ['-p', '"child"'], { stdio: 'inherit' }));
      const { AsyncResource } = require('async_hooks');
      setImmediate(() => new AsyncResource('X').runInAsyncScope(() => console.log('nested')));`);
    assert.deepEqual(['stderr', 'raw é', 'child', 'nested'].map(printer).map(lineOf), [
      'app.js:1',
      'app.js:2',
      'app.js:3',
      'app.js:5',
    ]);
  });

  it("folds Node's own callbacks away unless --all is given", async () => {
    const source = "require('fs').readFile(__filename, () => console.log('read'));";
    const [brief, all] = await Promise.all([timelineOf(source), timelineOf(source, { flags: ['--all'] })]);
    const reads = all.steps.filter(({ resource }) => resource === 'FSREQCALLBACK');
    assert.deepEqual([reads.at(-1).output, reads.at(-1).internal], [['read'], false]);
    // Such as the open before the read, and the tick that follows console.log.
    assert.ok(all.steps.some(({ internal }) => internal));
    assert.ok(brief.steps.every(({ internal }) => !internal));
    assert.deepEqual([brief.steps.length + brief.folded, all.folded], [all.steps.length, 0]);
  });

  it('follows top-level await, and shows the top level once', async () => {
    const { steps, printer } = await timelineOf(
      `import { stat } from 'node:fs/promises';
      console.log('top');
      await stat('.');
      console.log('after');`,
      { name: 'app.mjs' },
    );
    assert.deepEqual(
      steps.filter(({ kind }) => kind === 'script'),
      [printer('top')],
    );
    const after = printer('after');
    assert.deepEqual([after.kind, after.phase, lineOf(after)], ['promise', 'poll', 'app.mjs:3']);
    assert.equal(steps.find(({ id }) => id === after.parent).resource, 'FSREQPROMISE');
  });

  it("names the script's line rather than a dependency's", async () => {
    const { printer } = await timelineOf("\nrequire('later')(() => console.log('ran'));", {
      files: { 'node_modules/later/index.js': 'module.exports = (work) => setImmediate(work);' },
    });
    assert.equal(lineOf(printer('ran')), 'app.js:2');
  });

  const TYPED = "interface A {\n  x: number;\n}\n\nsetImmediate((a: A) => console.log('typed'));\n";

  it("runs TypeScript with the project's tsx, and names the original line", async () => {
    const cwd = folderWith({ 'app.ts': `enum E { A }\n${TYPED}`, 'node_modules/.keep': '' });
    fs.symlinkSync(path.join(root, 'node_modules/tsx'), path.join(cwd, 'node_modules/tsx'), 'junction');
    const { stdout } = await cli(['explain', 'app.ts'], { cwd });
    assert.match(stdout, /check +immediate .* app\.ts:6 +setImmediate\(\(a: A\).*\n +> typed/);
  });

  it('runs TypeScript without tsx where Node can, and otherwise says what to install', async () => {
    const { code, stdout, stderr } = await explain({ 'app.ts': TYPED }, ['app.ts']);
    if (process.features.typescript) assert.match(stdout, /immediate .* app\.ts:5 /);
    else assert.match(`${code} ${stderr}`, /^2 loopscope: .*install tsx.*\n$/);
  });

  it('shows a throw where it happened, then exit handlers and the report', async () => {
    const { steps, exitCode, printer } = await timelineOf(`process.once('exit', () => console.log('bye'));
      setImmediate(() => { throw new RangeError('boom'); });`);
    assert.equal(exitCode, 1);
    assert.equal(steps.find(({ kind }) => kind === 'immediate').error, 'RangeError: boom');
    assert.deepEqual([printer('bye').kind, lineOf(printer('bye'))], ['exit', 'app.js:1']);
    assert.equal(printer('RangeError: boom'), steps.at(-1));
  });

  it("gives an ES module's throw to its top level", async () => {
    const { steps } = await timelineOf("console.log('top'); throw new TypeError('boom');", {
      name: 'app.mjs',
    });
    assert.deepEqual(
      steps.filter(({ kind }) => kind !== 'other').map(({ kind, output, error }) => [kind, output, error]),
      [['script', ['top'], 'TypeError: boom']],
    );
  });

  it('goes on after a caught exception and after beforeExit, and ends at process.exit()', async () => {
    const { steps, exitCode } =
      await timelineOf(`process.on('uncaughtException', () => console.log('caught'));
      process.once('beforeExit', () => setImmediate(() => { console.log('again'); process.exit(3); }));
      process.on('exit', () => console.log('bye'));
      throw new Error('top');`);
    assert.equal(exitCode, 3);
    assert.deepEqual(
      steps.map(({ kind, resource, output }) => `${resource ?? kind}: ${output}`),
      ['script: ', 'uncaughtException: caught', 'beforeExit: ', 'immediate: again', 'exit: bye'],
    );
    assert.ok(steps.every(({ unfinished }) => !unfinished));
  });

  it('counts a long but finite run of microtasks, and carries on', async () => {
    const { steps, cut, printer } = await timelineOf(`(async () => {
      for (let i = 0; i < 5000; i++) await i;
      await new Promise((resolve) => setImmediate(resolve));
      console.log('done');
    })();`);
    assert.equal(cut, null);
    const awaits = steps.filter(({ kind, phase }) => kind === 'promise' && phase === 'main');
    assert.equal(
      awaits.reduce((sum, { count = 1 }) => sum + count, 0),
      5000,
    );
    assert.deepEqual([printer('done').kind, printer('done').phase], ['promise', 'check']);
  });

  it('cuts an endless script at --limit, and says so', async () => {
    const { steps, cut, exitCode } = await timelineOf("setInterval(() => console.log('tick'), 1);", {
      flags: ['--limit', '7'],
    });
    assert.equal(steps.filter(({ kind }) => kind === 'interval').length, 7);
    assert.deepEqual([exitCode, cut.reason], [0, 'limit']);
    assert.match(cut.note, /7 callbacks.*--limit/);
  });

  it('cuts a stuck script at --timeout, and shows where it is stuck', async () => {
    const { steps, cut } = await timelineOf("setImmediate(() => { console.log('in'); for (;;); });", {
      flags: ['--timeout', '2000'],
    });
    const { kind, unfinished, output } = steps.at(-1);
    assert.deepEqual([cut.reason, kind, unfinished, output], ['timeout', 'immediate', true, ['in']]);
  });

  onPosix(it)('shows what a server has done when it is interrupted, and leaves nothing behind', async () => {
    const cwd = folderWith({
      'tmp/.keep': '',
      'app.js': `const http = require('http');
        const server = http.createServer((request, response) => { console.log(request.url); response.end(); });
        server.listen(0, '127.0.0.1', () => http.get('http://127.0.0.1:' + server.address().port + '/page', () => {
          console.log(process.pid);
          require('fs').writeFileSync('served', '');
        }));`,
    });
    const running = startCli(['explain', 'app.js'], { cwd, env: { TMPDIR: path.join(cwd, 'tmp') } });
    while (!fs.existsSync(path.join(cwd, 'served')) && running.child.exitCode === null) await sleep(20);
    running.child.kill('SIGINT');
    const { signal, stdout } = await running.ended;
    assert.equal(signal, 'SIGINT');
    assert.match(stdout, /I\/O HTTP request .*\n.*> \/page\n[\s\S]*Cut by SIGINT/);
    assert.throws(() => process.kill(Number(/> (\d+)\n/.exec(stdout)[1]), 0), { code: 'ESRCH' });
    assert.deepEqual(fs.readdirSync(path.join(cwd, 'tmp')), ['.keep']);
  });

  it('keeps paths, source and output as text, and colours only when asked', async () => {
    const name = 'my földer/ä b.mjs';
    const files = { [name]: "\ufeff// first\r\nsetImmediate(() => console.log('\x1b[2J\\rx'));\r\n" };
    const [plain, coloured, refused] = await Promise.all(
      [{}, { FORCE_COLOR: '1', NO_COLOR: undefined }, { FORCE_COLOR: '1', NO_COLOR: '1' }].map((env) =>
        explain(files, [name], { env }),
      ),
    );
    assert.match(plain.stdout, /ä b\.mjs:2 {2}setImmediate.*\n +> \\u001b\[2J\\u000dx\n/);
    assert.deepEqual(
      [plain, coloured, refused].map(({ stdout }) => stdout.includes('\x1b')),
      [false, true, false],
    );
  });

  it('counts each order of --runs, whatever durations the lines hold', async () => {
    const source = `const fs = require('fs');
      fs.appendFileSync('runs', 'x');
      const run = fs.statSync('runs').size;
      const lines = ['a', 'took ' + run + ' ms'];
      console.log((run === 1 ? lines.reverse() : lines).join('\\n'));`;
    const { stdout } = await explain({ 'app.js': source }, ['app.js', '--runs', '4']);
    assert.match(
      stdout,
      /75\.0% +3 runs\n +> a\n +> took # ms\n\n 25\.0% +1 run\n +> took 1 ms\n +> a\n\nA race/,
    );
  });

  it('stops --runs at a script that does not end', async () => {
    const { runs, orders } = await timelineOf('setInterval(() => {}, 50);', {
      flags: ['--runs', '100', '--timeout', '200'],
    });
    assert.deepEqual([runs, orders[0].cut.reason], [1, 'timeout']);
  });

  it('has help with an example', async () => {
    const { code, stdout } = await cli(['explain', '--help']);
    assert.equal(code, 0);
    assert.match(stdout, /Examples:\n {2}loopscope explain script\.js/);
  });

  for (const [args, cause] of [
    [[], 'no script given'],
    [['missing.js'], 'cannot find the script "missing.js"'],
    [['--bogus', 'app.js'], 'unknown option --bogus'],
    [['--runs', '1.5', 'app.js'], '--runs must be a whole number'],
    [['app.js', '--limit', '0'], '--limit must be a whole number'],
    [['--timeout', 'soon', 'app.js'], '--timeout must be a number'],
    [['--runs', '2', '--all', 'app.js'], 'cannot go with --all'],
  ]) {
    it(`answers "${args.join(' ')}" with one line and code 2`, async () => {
      const { code, stdout, stderr } = await explain({ 'app.js': '' }, args);
      assert.deepEqual([code, stdout, stderr.split('\n').length], [2, '', 2]);
      assert.ok(stderr.includes(cause), stderr);
    });
  }
});
