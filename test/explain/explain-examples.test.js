// One test for each claim of docs/scheduling.md, on the example that the page shows.
const assert = require('node:assert/strict');
const path = require('node:path');
const { assertBetween } = require('../support/bounds.js');
const { cli, root, startNode } = require('../support/child.js');
const { onPosix } = require('../support/systems.js');

const cwd = path.join(root, 'examples/scheduling');

async function explain(...args) {
  const { code, stdout, stderr } = await cli(['explain', '--json', ...args], { cwd });
  assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
  const timeline = JSON.parse(stdout);
  const printing = timeline.steps?.filter((step) => step.output.length > 0);
  return { ...timeline, printing };
}

const told = (steps) => steps.map(({ phase, kind, output }) => `${phase} ${kind}: ${output}`);

describe('what runs when', () => {
  it('a timer is late while an earlier one blocks, and the blocker is named', async () => {
    const [blocker, victim] = (await explain('late-timer.js')).printing;
    assert.deepEqual([blocker.delay, victim.delay, victim.phase], [95, 100, 'timers']);
    assert.ok(blocker.duration >= 149);
    assert.ok(victim.start >= blocker.start + blocker.duration);
    assertBetween(victim.lateness, victim.blockedBy.duration, victim.start - victim.scheduled - 100);
    assert.equal(victim.blockedBy.id, blocker.id);
    assert.equal(victim.blockedBy.site, `${path.join(cwd, 'late-timer.js')}:2:1`);

    const { stdout } = await cli(['explain', 'late-timer.js'], { cwd });
    assert.match(stdout, /timeout 100 ms .*\n.* late: blocked for .* by the timeout from late-timer\.js:2\n/);
  });

  it('a delay of 0, below 0, NaN or above 2^31 - 1 is 1 ms', async () => {
    const timers = (await explain('one-millisecond.js')).steps.filter(({ kind }) => kind === 'timeout');
    assert.deepEqual(
      timers.map(({ delay, output }) => `${delay} ${output}`),
      ['1 one', '1 zero', '1 negative', '1 NaN', '1 too large'],
    );
  });

  it('from the main script, the timeout wins only by being due before the first iteration', async () => {
    const { printing } = await explain('race.js');
    const [timeout, immediate] = ['timeout', 'immediate'].map((kind) =>
      printing.find((step) => step.kind === kind),
    );
    assert.deepEqual([immediate.iteration, immediate.phase], [1, 'check']);
    assert.equal(timeout.start < immediate.start, timeout.iteration === 0);

    const { orders, runs } = await explain('--runs', '8', 'race.js');
    for (const { output } of orders) assert.deepEqual(output.toSorted(), ['immediate', 'timeout']);
    assert.deepEqual([runs, orders.reduce((sum, { count }) => sum + count, 0)], [8, 8]);
  });

  it('from an I/O callback, the immediate always comes before the timeout', async () => {
    const { printing } = await explain('inside-io.js');
    assert.deepEqual(told(printing), [
      'poll io: file read',
      'check immediate: immediate',
      'timers timeout: timeout',
    ]);
    assert.equal(printing[0].resource, 'FSREQCALLBACK');
    assert.match(printing[0].source, /^fs\.readFile/);
    assert.equal(printing[0].iteration, printing[1].iteration);

    const { orders } = await explain('--runs', '5', 'inside-io.js');
    assert.deepEqual(
      orders.map(({ output, share }) => [output, share]),
      [[['file read', 'immediate', 'timeout'], 1]],
    );
  });

  it('nextTick comes before promises, and both follow each callback', async () => {
    const { steps, printing } = await explain('microtasks.js');
    assert.deepEqual(told(printing), [
      'main nextTick: nextTick',
      'main promise: promise',
      'check immediate: first immediate',
      'check nextTick: first nextTick',
      'check promise: first promise',
      'check immediate: second immediate',
      'check nextTick: second nextTick',
      'check promise: second promise',
    ]);
    const [script, first, second] = [steps[0], printing[2], printing[5]].map(({ id }) => id);
    assert.deepEqual(
      printing.map(({ parent }) => parent),
      [script, script, null, first, first, null, second, second],
    );
  });

  it('at the top level of an ES module the promise comes first, up to Node 24', async () => {
    const plain = await startNode(['microtasks.mjs'], { cwd }).ended;
    const order = plain.stdout.trimEnd().split('\n');
    if (Number.parseInt(process.versions.node, 10) <= 24) assert.deepEqual(order, ['promise', 'nextTick']);

    const { steps } = await explain('microtasks.mjs');
    assert.deepEqual(told(steps), ['main script: ', ...order.map((kind) => `main ${kind}: ${kind}`)]);
    assert.deepEqual(
      steps.map(({ parent }) => parent),
      [null, steps[0].id, steps[0].id],
    );
  });

  it('in a module with top-level await the promise comes first on every Node', async () => {
    const { printing } = await explain('microtasks-await.mjs');
    assert.deepEqual(told(printing), ['main promise: promise', 'main nextTick: nextTick']);
  });

  it('recursive nextTick starves the loop, and the command still ends', async () => {
    const { code, stdout } = await cli(['explain', 'starvation.js'], { cwd });
    assert.equal(code, 0);
    assert.match(stdout, /starved by recursive nextTick/);
    assert.match(stdout, /nextTick [\d,]+ times .* starvation\.js:5/);
    assert.match(stdout, /Still waiting .*: the timeout from starvation\.js:2\./);
    assert.doesNotMatch(stdout, /> never printed/);
    assert.ok(stdout.split('\n').length < 30);
  });

  it('an interval counts from the start of its work, and a recursive timeout from the end', async () => {
    const period = 60;
    const { printing } = await explain('drift.js', String(period));
    for (const [kind, least, most] of [
      ['interval', period, () => period + period / 4],
      ['timeout', period * 1.5, (previous) => period + previous.duration],
    ]) {
      const rounds = printing.filter((step) => step.kind === kind);
      assert.equal(rounds.length, 3);
      // When it was due, since the machine may run it late.
      const gaps = rounds
        .slice(1)
        .map(({ start, lateness }, index) => start - lateness - rounds[index].start);
      assert.ok(Math.min(...gaps) >= least, `${kind}: ${gaps}`);
      assert.ok(
        gaps.some((gap, index) => gap <= most(rounds[index])),
        `${kind}: ${gaps}`,
      );
    }
  });

  it('poll does not wait while an immediate is queued', async () => {
    const { printing, waits } = await explain('no-wait.js');
    const [immediate, timeout] = printing;
    assert.equal(waits.find(({ iteration }) => iteration === immediate.iteration).duration, 0);
    const later = waits.reduce((sum, { duration }) => sum + duration, 0);
    assertBetween(later, Number.MIN_VALUE, timeout.start - immediate.start);

    const { stdout } = await cli(['explain', 'no-wait.js'], { cwd });
    assert.match(
      stdout,
      /poll +did not wait: an immediate was queued\n.*check +immediate[\s\S]*poll +waited \d/,
    );
  });

  it("a socket's 'close' runs in close, and 'exit' after the loop", async () => {
    const { printing } = await explain('close-and-exit.js');
    assert.deepEqual(told(printing), ['close close: socket closed', 'exit exit: exit']);
    assert.match(printing[1].source, /^process\.on\('exit'/);
  });

  onPosix(it)('a deferred connection error runs in pending', async () => {
    const { steps, printing } = await explain('pending.js');
    assert.deepEqual(told(printing), ['pending nextTick: ENOENT']);
    const { phase, resource } = steps.find(({ id }) => id === printing[0].parent);
    assert.deepEqual([phase, resource], ['pending', 'PIPECONNECTWRAP']);
  });
});
