// The verdict and summary.json of real programs.
const assert = require('node:assert/strict');
const { setTimeout: sleep } = require('node:timers/promises');
const { Snapshot } = require('../../dist/index.js');
const { assertBetween } = require('../support/bounds.js');
const { computeFor } = require('../support/compute.js');
const { assertNested, record, startRecording } = require('../support/recorded.js');
const { SLEEPING, isLinux } = require('../support/systems.js');

// Above what a busy host adds by itself.
const PATIENT = ['--threshold', '120'];

const stallOf = (thread, name) => thread.stalls.find(({ culprit }) => culprit?.function === name);
const culpritNamed = (summary, name) => summary.culprits.find(({ caller }) => caller?.function === name);

describe('the summary of a real run', () => {
  it('has every thread, with a snapshot that can be read back, and workers apart from main threads', async () => {
    const { summary } = await record(`const { Worker, isMainThread } = require('worker_threads');
      function crunch() { ${computeFor(120)} }
      setTimeout(crunch, 10);
      if (isMainThread) setTimeout(() => new Worker(__filename).on('exit', () => setTimeout(crunch, 10)), 20);`);
    const { format, version, exit, command, threads, culprits, verdict } = summary;
    assert.deepEqual(
      [format, version, exit, command],
      ['loopscope.summary', 2, { code: 0, signal: null }, ['node', 'app.js']],
    );
    assert.equal(threads.length, 2);
    for (const thread of threads) {
      const snapshot = Snapshot.fromJSON(thread.snapshot);
      assert.equal(snapshot.stalls, thread.stalls.length);
      assert.equal(snapshot.delay.max, thread.delay.max);
      assert.deepEqual(thread.folded, { iterations: 0, stalls: 0 });
    }
    const crunches = culprits.filter(({ caller }) => caller?.function === 'crunch');
    assert.deepEqual(crunches.map(({ inWorker, count }) => [inWorker, count]).sort(), [
      [false, 2],
      [true, 1],
    ]);
    assert.match(verdict.headline, /^crunch \(app\.js:2\) blocked the event loop for .* over 2 stalls$/);
  });

  it('does not call a program that crashes in require healthy', async () => {
    const { summary } = await record("require('./missing.js');", ['--threshold', '5000']);
    assert.deepEqual(
      [summary.verdict.status, summary.verdict.headline],
      ['failed', 'The program failed with exit code 1'],
    );
  });

  for (const [how, source, reason] of [
    ['throws', "throw new Error('boom\\nand more')", 'an uncaught exception: boom'],
    ['aborts', "process.kill(process.pid, 'SIGABRT')", 'SIGABRT'],
  ]) {
    it(`leads with a child that ${how}, though the program goes on and ends well`, async () => {
      const { summary, code } = await record({
        'app.js': `const { fork } = require('child_process');
          for (const job of ['./job.js', './recovers.js']) fork(job, { stdio: 'ignore' });
          setTimeout(() => { ${computeFor(150)} });`,
        'job.js': `setTimeout(() => { ${source} }, 20);`,
        'recovers.js': "process.on('uncaughtException', () => process.exit(3)); throw new Error('handled');",
      });
      const { pid } = summary.threads.find(({ script }) => script.endsWith('job.js'));
      assert.deepEqual(
        [code, summary.crashes, summary.verdict.thread],
        [0, [{ pid, reason }], { pid, threadId: 0 }],
      );
      assert.equal(summary.verdict.headline, `job.js (pid ${pid}) crashed with ${reason}`);
    });
  }

  it('finds a full thread pool, with the wait that fs.stat measured', async () => {
    const { summary, stdout } = await record(
      `const { pbkdf2 } = require('crypto');
      for (let job = 0; job < 16; job++) pbkdf2('a', 'b', 150_000, 64, 'sha512', () => {});
      const start = performance.now();
      require('fs').stat(__filename, () => console.log(performance.now() - start));`,
      PATIENT,
    );
    const { status, advice } = summary.verdict;
    assert.equal(status, 'pool-saturated');
    assert.match(advice, /UV_THREADPOOL_SIZE above 4/);
    assertBetween(summary.threads[0].threadPool.delay.max / Number(stdout), 0.5, 2);
  });

  it('does not take waiting for the thread pool at exit for a hang', async () => {
    const { summary, code } = await record(
      `for (let job = 0; job < 12; job++) require('crypto').pbkdf2('a', 'b', 200_000, 64, 'sha512', () => {});
      setTimeout(() => process.exit(0), 20);`,
      [...PATIENT, '--fail-on-stall'],
    );
    assert.equal(code, 0);
    assert.match(summary.verdict.status, /^(healthy|pool-saturated)$/);
    assert.match(summary.verdict.notes.join(), /waiting for the thread pool at exit/);
  });

  it('fails the gate for a worker that was terminated in a block, and names both', async () => {
    const { summary, code, stderr } = await record(
      `const { Worker, isMainThread, parentPort } = require('worker_threads');
      function endless() { ${computeFor(200)} parentPort.postMessage(''); for (;;); }
      if (!isMainThread) setTimeout(endless, 10);
      else new Worker(__filename, { name: 'resize' }).on('message', function () { setTimeout(() => this.terminate(), 500); });`,
      [...PATIENT, '--fail-on-stall'],
    );
    assert.equal(code, 1, stderr);
    assert.match(
      summary.verdict.headline,
      /^app\.js \(pid \d+, worker 1( "resize")?\) was stuck in endless \(app\.js:2\)/,
    );
    assert.ok(stallOf(summary.threads[1], 'endless').unfinished);
  });

  it('shows loading, an expected block and a suspension, and fails no gate for them', async () => {
    const running = startRecording(
      {
        'app.js': `require('large');
          const loop = require('loopscope').monitor();
          setTimeout(() => {
            loop.expect(() => { ${computeFor(250)} });
            setTimeout(() => console.log('idle', process.pid), 50);
            process.stdin.resume();
          }, 50);`,
        'node_modules/large/index.js': computeFor(250),
      },
      [...PATIENT, '--fail-on-stall', '--budget', 'delay.max=150'],
    );
    const pid = Number((await running.printed(/idle (\d+)\n/))[1]);
    process.kill(pid, 'SIGSTOP');
    await sleep(800);
    process.kill(pid, 'SIGCONT');
    await sleep(200);
    running.child.stdin.end();
    const { summary, code, stderr } = await running.recorded();
    assert.deepEqual([code, summary.verdict.status], [0, 'healthy'], stderr);
    assert.match(
      summary.verdict.notes.join('\n'),
      /^Loading modules .*\nExpected blocks .*\nPauses of the whole process/,
    );
  });

  it('calls many short callbacks overload, and says where their time went', async () => {
    const { summary, stderr } = await record(
      `function small() { ${computeFor(2)} }
      setTimeout(() => { for (let job = 0; job < 200; job++) setImmediate(small); }, 20);`,
      PATIENT,
    );
    assert.deepEqual([summary.verdict.status, summary.culprits[0].caller], ['overloaded', null], stderr);
    assert.match(stderr, /Busy time by function:\n(.*waiting for a CPU.*\n)?.* small \(app\.js:1\)/);
  });

  it('gives advice that fits the cause', async () => {
    const { summary } = await record(`
      function shellOut() { require('child_process').execSync('sleep 0.4'); }
      function hash() { require('crypto').pbkdf2Sync('a', 'b', 500_000, 64, 'sha512'); }
      function compute() { ${computeFor(150)} }
      async function starve() { for (const end = Date.now() + 700; Date.now() < end; ) await null; }
      const jobs = [shellOut, hash, compute, starve];
      (function next() { if (jobs.length > 0) setTimeout(async () => next(await jobs.shift()()), 30); })();`);
    assert.equal(summary.verdict.status, 'blocked');
    for (const [name, diagnosis, advice] of [
      ['shellOut', SLEEPING, /^execSync has an asynchronous form/],
      ['hash', 'cpu', /^pbkdf2Sync has an asynchronous form/],
      ['compute', 'cpu', /worker thread/],
    ]) {
      const culprit = culpritNamed(summary, name);
      // Outside Linux, a wait for a CPU has no cause either.
      const isUnmeasured = !isLinux && culprit?.diagnosis === 'unknown';
      if (!isUnmeasured) assert.equal(culprit?.diagnosis, diagnosis, JSON.stringify(summary.culprits));
      assert.match(culprit.advice, isUnmeasured ? /could not be measured|has an asynchronous form/ : advice);
    }
    const starved = summary.culprits.filter(({ diagnosis }) => diagnosis === 'starvation');
    assert.deepEqual(
      starved.map(({ count, longest }) => [count, longest > 690]),
      [[1, true]],
    );
    assert.match(starved[0].advice, /chain of promises/);
  });

  it('says that a healthy run is healthy', async () => {
    const { summary } = await record('setTimeout(() => {}, 100);', ['--threshold', '5000']);
    assert.deepEqual([summary.verdict.status, summary.culprits], ['healthy', []]);
  });

  for (const [name, ending, exit] of [
    ['throws', "throw new Error('boom')", { code: 1, signal: null }],
    ['calls process.exit', 'process.exit(3)', { code: 3, signal: null }],
    ['kills itself', "process.kill(process.pid, 'SIGKILL')", { code: null, signal: 'SIGKILL' }],
  ]) {
    it(`names the last block of a program that ${name} in it`, async () => {
      const { summary, code, signal } = await record(
        `function last() {\n${computeFor(400)}\n${ending};\n}\nsetTimeout(last, 5);`,
      );
      assert.deepEqual([summary.exit, { code, signal }], [exit, exit]);
      assert.equal(stallOf(summary.threads[0], 'last').unfinished, exit.signal !== null);
    });
  }

  it('names the hang that Ctrl-C ended, first in the verdict', async () => {
    const running = startRecording(
      `function earlier() { ${computeFor(100)} }
      function stuck() {
        for (let told = false, since = Date.now(); ; ) {
          if (!told && Date.now() - since > 700) told = require('fs').writeSync(1, 'stuck');
        }
      }
      setTimeout(() => setTimeout(stuck, 20, earlier()));`,
      [],
      { detached: true },
    );
    await running.printed(/stuck/);
    process.kill(-running.child.pid, 'SIGINT');
    const { summary, signal, events } = await running.recorded();
    assert.equal(signal, 'SIGINT');
    assert.deepEqual(
      [summary.verdict.status, summary.verdict.headline.replace(/:[34]/, '')],
      ['hung', 'The program was stuck in stuck (app.js) when it ended'],
    );
    assert.ok(stallOf(summary.threads[0], 'earlier'));
    assert.ok(events.some(({ name }) => name === 'hang: stuck'));
    assertNested(events);
  });
});
