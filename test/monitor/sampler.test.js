const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { gunzipSync } = require('node:zlib');
const { assertBetween } = require('../support/bounds.js');
const { cli, copyOfPackage, folderWith, inChild, startNode, startProgram } = require('../support/child.js');
const { PROC, isLinux, withProc } = require('../support/systems.js');

const kit = JSON.stringify(require.resolve('../support/stall-kit.js'));

const PARSER = `const { stallOf, largeJson } = require(${kit});
const text = largeJson();
const harmless = (rows) => rows.length;
function parse(body) {
  harmless(body);
  return JSON.parse(body);
}
function handle(body) {
  harmless(body);
  return harmless(parse(body));
}
for (let round = 0; round < process.argv[2]; round++) handle('[1]');
stallOf(() => handle(text)).then(({ exact, stack }) => console.log(JSON.stringify({ exact, stack })));
`;

async function printedBy(files, args, options) {
  const cwd = folderWith(files);
  const { stdout, stderr, code } = await startNode(args, { cwd, ...options }).ended;
  assert.equal(code, 0, stderr);
  return { cwd, ...JSON.parse(stdout) };
}

const placesOf = (stack) => stack.map((frame) => `${frame.function}:${frame.line}:${frame.column}`);

/** An interrupt may be answered only when `parse` has returned, and then gives its caller, as inexact. */
function assertParsing({ exact, stack }) {
  const places = placesOf(stack.slice(0, 2));
  if (isLinux || exact) assert.deepEqual([exact, ...places], [true, 'parse:6:15', 'handle:10:19']);
  else assert.doesNotMatch(places.join(), /harmless/);
}

describe('the sampler', () => {
  const tiers = {
    interpreted: ['--no-sparkplug', 'parser.js', '0'],
    baseline: ['--sparkplug', '--always-sparkplug', '--no-opt', '--no-maglev', 'parser.js', '0'],
    'optimized and inlined': ['--no-concurrent-recompilation', 'parser.js', '200000'],
  };
  for (const [tier, args] of Object.entries(tiers)) {
    it(`finds a call of JSON.parse, and the call of its function, in ${tier} code`, async () => {
      const { exact, stack } = await printedBy({ 'parser.js': PARSER }, args);
      assertParsing({ exact, stack });
    });
  }

  it('counts lines as V8 does, whatever breaks them and however wide their characters are', async () => {
    const stalls = await inChild(async ({ dependency }) => {
      const { stallOf } = dependency('./stall-kit.js');
      const stalls = [];
      for (const lineBreak of ['\r\n', '\r', '\u2028']) {
        const code = ['// é', '// 漢', '(function 待つ(cell) {', '  Atomics.wait(cell, 0, 0, 60); })'].join(
          lineBreak,
        );
        const wait = require('node:vm').runInThisContext(code, { filename: '/srv/é 漢.js', lineOffset: 10 });
        stalls.push(await stallOf(() => wait(new Int32Array(new SharedArrayBuffer(4)))));
      }
      return stalls;
    });
    for (const { culprit } of stalls)
      assert.deepEqual(culprit, { function: '待つ', file: '/srv/é 漢.js', line: 14, column: 11 });
  });

  it('knows a function by a name that it was given after it was made', async () => {
    const { culprit } = await inChild(({ dependency }) => {
      const cell = new Int32Array(new SharedArrayBuffer(4));
      const wait = Object.defineProperty(() => Atomics.wait(cell, 0, 0, 60), 'name', { value: 'kept' });
      return dependency('./stall-kit.js').stallOf(wait);
    });
    assert.equal(culprit.function, 'kept');
  });

  it('finds the function under a recursion thousands of frames deep', async () => {
    const files = {
      'node_modules/deep/index.js': `const even = (depth, cell) => (depth === 0 ? Atomics.wait(cell, 0, 0, 80) : odd(depth - 1, cell) + '');
        const odd = (depth, cell) => even(depth - 1, cell) + '';
        module.exports = even;`,
    };
    const { caller, culprit } = await inChild(
      ({ dependency }) =>
        dependency('./stall-kit.js').stallOf(function start() {
          require('deep')(3000, new Int32Array(new SharedArrayBuffer(4)));
        }),
      { files },
    );
    // An interrupt takes only the innermost frames.
    assert.deepEqual([caller?.function, culprit.function], [isLinux ? 'start' : undefined, 'even']);
  });

  withProc(it)(
    'sends no signal to a thread that sleeps, in poll or in a call, even at the highest rate',
    async () => {
      const running = startProgram(async ({ monitor, sleep, spin, doze, PROC }) => {
        const status = () => require('node:fs').readFileSync(`${PROC}/thread-self/status`, 'utf8');
        const sleeps = () => Number(/^voluntary_ctxt_switches:\s*(\d+)/m.exec(status())[1]);
        const loop = monitor({ profile: true }).on('stall', () => {});
        spin(20);
        await sleep(30);
        const [before, start] = [loop.snapshot(), sleeps()];
        await sleep(250);
        const [{ iterations }, middle] = [loop.snapshot().since(before), sleeps()];
        doze(250);
        return { iterations, idle: middle - start, blocked: sleeps() - middle };
      });
      const { iterations, idle, blocked } = await running.result();
      // V8 answers an interrupt inside Atomics.wait, and then waits on.
      assert.ok(
        iterations <= 3 && idle <= 6 && (blocked <= 3 || !isLinux),
        JSON.stringify({ iterations, idle, blocked }),
      );
    },
  );

  it('gives short sleeps their time and function in the profile, and cuts none short', async () => {
    const cwd = folderWith({
      'commits.js': `const cell = new Int32Array(new SharedArrayBuffer(4));
        const commit = () => Atomics.wait(cell, 0, 0, 8);
        const times = [];
        (function next() {
          const began = performance.now();
          commit();
          if (times.push(performance.now() - began) < 100) setTimeout(next, 3);
          else require('node:fs').writeFileSync('times.json', JSON.stringify(times));
        })();`,
    });
    const { code, stderr } = await cli(['run', '--out', 'out', 'commits.js'], { cwd });
    assert.equal(code, 0, stderr);
    const read = (name) => fs.readFileSync(path.join(cwd, name));
    const times = JSON.parse(read('times.json'));
    const entries = gunzipSync(read('out/recording.jsonl.gz')).toString().trim().split('\n').map(JSON.parse);
    const weights = entries
      .filter(({ type }) => type === 'profile')
      .flatMap(({ samples, stacks, frames }) =>
        samples.filter(({ stack }) => frames[stacks[stack][0]]?.[0] === 'commit').map(({ weight }) => weight),
      );
    const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
    assert.ok(Math.min(...times) >= 7.9, times.join());
    // A watchdog that waits for a CPU misses some, and without its closer looks it would miss nearly all.
    assertBetween(sum(weights), 400, sum(times) * 1.1, 'the time in commit');
  });

  withProc(it)('looks no more often at an idle loop for having found short sleeps', async () => {
    const { busy, idle } = await inChild(async ({ monitor, sleep, doze, PROC }) => {
      const fs = require('node:fs');
      const sleepsOf = (task) =>
        Number(
          /^voluntary_ctxt_switches:\s*(\d+)/m.exec(fs.readFileSync(`${PROC}/self/task/${task}/status`))[1],
        );
      const earlier = fs.readdirSync(`${PROC}/self/task`);
      monitor({ profile: true }).on('stall', () => {});
      const started = fs.readdirSync(`${PROC}/self/task`).filter((task) => !earlier.includes(task));
      async function msPerLook(work) {
        const looks = () => Math.max(...started.map(sleepsOf));
        const [began, before] = [performance.now(), looks()];
        await work();
        return (performance.now() - began) / (looks() - before);
      }
      const busy = await msPerLook(async () => {
        for (let count = 0; count < 50; count++) await sleep(1).then(() => doze(8));
      });
      return { busy, idle: await msPerLook(() => sleep(400)) };
    });
    assert.ok(idle > 25 && busy < idle / 2, JSON.stringify({ busy, idle }));
  });

  withProc(it)('works beside --cpu-prof, which still writes its whole profile', async () => {
    // V8's thread takes no sample until it has read all existing code. Then it sleeps between samples.
    const awaitProfiler = `const fs = require('node:fs');
      const statusOf = (task) => fs.readFileSync('${PROC}/self/task/' + task + '/status', 'utf8');
      const profiler = fs.readdirSync('${PROC}/self/task').find((task) => statusOf(task).includes('ProfEvntProc'));
      const sleeps = () => Number(/^voluntary_ctxt_switches:\\s*(\\d+)/m.exec(statusOf(profiler))[1]);
      for (const before = sleeps(); sleeps() < before + 50; );`;
    const args = ['--cpu-prof', '--cpu-prof-name=own.json', '-r', './await.js', 'parser.js', '0'];
    const { cwd, ...stall } = await printedBy({ 'parser.js': PARSER, 'await.js': awaitProfiler }, args);
    assertParsing(stall);
    const { nodes } = JSON.parse(fs.readFileSync(path.join(cwd, 'own.json'), 'utf8'));
    const names = nodes.map(({ callFrame }) => callFrame.functionName);
    assert.ok(names.includes('largeJson') && names.includes('parse'));
  });

  it("works beside V8's coverage, and leaves its counts alone", async () => {
    const files = { 'parser.js': `${PARSER}function unused() {}\n` };
    const { cwd, ...stall } = await printedBy(files, ['parser.js', '3'], {
      env: { NODE_V8_COVERAGE: 'coverage' },
    });
    assertParsing(stall);
    const [file] = fs.readdirSync(path.join(cwd, 'coverage'));
    const { result } = JSON.parse(fs.readFileSync(path.join(cwd, 'coverage', file), 'utf8'));
    const { functions } = result.find(({ url }) => url.endsWith('/parser.js'));
    const callsOf = (name) => functions.find(({ functionName }) => functionName === name).ranges[0].count;
    assert.deepEqual([callsOf('parse'), callsOf('unused')], [4, 0]);
  });

  it('works in two copies of the package at once', async () => {
    const names = await inChild(
      async ({ dependency, input }) => {
        const { stallOf, largeJson } = dependency('./stall-kit.js');
        const text = largeJson();
        const count = (rows) => rows.length;
        const parse = () => count(JSON.parse(text));
        await require('node:timers/promises').setTimeout(1);
        const stalls = [];
        require(input)
          .monitor({ stallThreshold: 10 })
          .on('stall', (stall) => stalls.push(stall));
        const ours = await stallOf(parse);
        await require('node:timers/promises').setTimeout(1);
        const [theirs] = dependency('./stall-kit.js').stallsAt(stalls, ours.start + ours.duration / 2);
        return [ours, theirs].map(({ culprit }) => culprit?.function);
      },
      { input: copyOfPackage() },
    );
    assert.deepEqual(names, ['parse', 'parse']);
  });

  it('survives a program that collects, deoptimizes and compiles without pause', async () => {
    const { stalls, named, misplaced } = await inChild(
      ({ dependency }) => dependency('./churn.js').churn(1500),
      { flags: ['--expose-gc'] },
    );
    assert.ok(stalls > 0 && named > 0, `${named} of ${stalls}`);
    assert.equal(misplaced, 0);
  });
});
