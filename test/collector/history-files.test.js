// What is made of the files of a history. Nothing here depends on a clock.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { gzipSync } = require('node:zlib');
const { periodOf } = require('../../build-lib/cli/period.js');
const { hourName, partName } = require('../../build-lib/collector/history/files.js');
const { History } = require('../../build-lib/collector/history/history.js');
const { removeStale, thinOlderParts, trim } = require('../../build-lib/collector/history/upkeep.js');
const { readRecording } = require('../../build-lib/collector/run/replay.js');
const { readEntries, readHeader } = require('../../build-lib/collector/run/saved/reader.js');
const { RecordingWriter } = require('../../build-lib/collector/run/saved/writer.js');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { cli, folderWith } = require('../support/child.js');
const { addPart, cycleOf, Repeater } = require('../support/long-history.js');

const textOf = (name) => fs.readFileSync(path.join(__dirname, '../support', name), 'utf8');
const [PART, HOUR] = ['part', 'hour'].map((kind) => textOf(`history-v1-${kind}.jsonl`));
const [PART_NAME] = JSON.parse(HOUR.split('\n')[0]).thinning.parts;
const HOUR_NAME = '2027-01-02T13Z.hour.jsonl.gz';
const MINUTE = 60_000;
const NIGHT = Date.parse('2026-03-04T02:58:00Z');
const ALL = { from: -Infinity, to: Infinity };

const read = async (folder, period = ALL) => (await (await History.open(folder)).read(period)).run;
const totalsOf = ({ culprits }) => culprits.map(({ name, count, total }) => [name, count, Math.round(total)]);
const filesOf = (folder, kind) => fs.readdirSync(folder).filter((name) => name.includes(`.${kind}.`));

async function report(files, ...args) {
  const cwd = folderWith(files);
  const ended = await cli(['report', ...args], { cwd, env: { TZ: 'Asia/Kolkata' } });
  return {
    ...ended,
    summary: () => JSON.parse(fs.readFileSync(path.join(cwd, 'loopscope-report/summary.json'))),
  };
}

describe('a history of version 1', () => {
  for (const [name, text] of [
    [PART_NAME, PART],
    [HOUR_NAME, HOUR],
  ]) {
    it(`opens from ${name} alone, with times of day`, async () => {
      const { code, stderr, summary } = await report({ [`h/${name}`]: gzipSync(text) }, 'h');
      assert.equal(code, 0, stderr);
      assert.deepEqual(
        totalsOf(summary()),
        [
          ['priceOrders (app.js:1)', 2, 201],
          ['parseForever (app.js:3)', 1, 372],
          ['sendMail (app.js:2)', 1, 69],
        ].sort((a, b) => b[2] - a[2]),
      );
      assert.match(stderr, /stuck in parseForever \(app\.js:3\) when it was killed/);
      assert.match(stderr, /^From 2027-01-02 18:45:57 to 18:46:00 UTC\+05:30:$/m);
      assert.match(stderr, /18:46:00 {2}app\.js \(pid 7502\) was killed$/m);
    });
  }

  it('is stuck in the last callback of its hang, and not in a longer block before it', async () => {
    const lines = PART.trim().split('\n').map(JSON.parse);
    const hang = lines.find(({ type }) => type === 'hang');
    const earlier = hang.stacks.push([hang.frames.push(['warmUp', 0, 9, 30, 9, 1]) - 1]) - 1;
    hang.frames.at(-1)[1] = hang.scripts.findIndex(({ url }) => url.endsWith('app.js'));
    Object.assign(hang, { callbacks: 1, longestCallback: 200, longestCallbackStart: hang.start });
    for (const sample of hang.samples) if (sample.time < hang.start + 200) sample.stack = earlier;
    const run = await read(folderWith({ [PART_NAME]: gzipSync(lines.map(JSON.stringify).join('\n')) }));
    assert.equal(run.culprits.find(({ unfinished }) => unfinished).name, 'parseForever (app.js:3)');
    assert.deepEqual(
      totalsOf(run).filter(([name]) => /warmUp|parseForever/.test(name)),
      [
        ['warmUp (app.js:9)', 1, 200],
        ['parseForever (app.js:3)', 1, 172],
      ],
    );
  });

  it('is read up to where a part is cut off or damaged, and past an empty one', async () => {
    const lines = PART.split('\n');
    const whole = gzipSync(`${lines.slice(0, 6).join('\n')}\n`);
    const empty = { [`h/${PART_NAME.replace('57.459', '58.000')}`]: '' };
    const [cut, damaged] = await Promise.all([
      report(
        { [`h/${PART_NAME}`]: Buffer.concat([whole, gzipSync(lines[7]).subarray(0, 40)]), ...empty },
        'h',
      ),
      report({ [`h/${PART_NAME}`]: Buffer.concat([whole, gzipSync('{"type":"stall"}\n')]) }, 'h'),
    ]);
    for (const { summary, stderr } of [cut, damaged]) {
      assert.deepEqual(totalsOf(summary()), [['priceOrders (app.js:1)', 1, 121]]);
      assert.match(stderr, /was last seen/);
    }
    assert.doesNotMatch(cut.stderr, /could not be read/);
    assert.match(damaged.stderr, /could not be read whole: it is damaged at line 7/);
  });

  it('is refused in one line if it is newer, or has nothing at the time', async () => {
    const [newer, early] = await Promise.all([
      report({ [`h/${PART_NAME}`]: gzipSync(PART.replace('"version":1', '"version":2')) }, 'h'),
      report({ [`h/${PART_NAME}`]: gzipSync(PART) }, 'h', '--at', '2026-05-01T03:00'),
    ]);
    assert.deepEqual([newer.code, early.code], [2, 2]);
    assert.match(newer.stderr, /^.*has version 2.*upgrade loopscope\n$/);
    assert.match(
      early.stderr,
      /^.*has nothing from 2026-05-01 02:55:00 up to 2026-05-01 03:05:00 UTC\+05:30\n$/,
    );
  });
});

describe('a long history', () => {
  let cycle, whole, thinned, period;

  // Four minutes around 03:00. The first process is killed, and the next has no sendMail.
  before(async () => {
    cycle = await cycleOf(path.join(folderWith({ part: gzipSync(PART) }), 'part'));
    whole = folderWith();
    const first = new Repeater(cycle, 1, NIGHT);
    for (const kills of [false, true]) await addPart(whole, [first], 30, { kills, upkeep: false });
    const mail = cycle.entries.findLast(({ type }) => type === 'stall');
    const second = new Repeater(cycle, 1, first.now + 500, (entry) => (entry === mail ? undefined : entry));
    for (let part = 0; part < 2; part++) await addPart(whole, [second], 30, { upkeep: false });
    period = { from: NIGHT, restart: first.now, to: second.now };

    thinned = folderWith();
    fs.cpSync(whole, thinned, { recursive: true });
    while (await thinOlderParts(thinned, 'test', NIGHT + 200 * MINUTE));
    for (const name of filesOf(thinned, 'part')) fs.rmSync(path.join(thinned, name));
  });

  it('has the same figures, culprits and restarts once it is thinned', async () => {
    const [full, thin] = [await read(whole), await read(thinned)];
    assert.deepEqual(
      full.culprits.map(({ count }) => count),
      [240, 60],
    );
    for (const [index, { name, count, total }] of full.culprits.entries()) {
      assert.deepEqual([thin.culprits[index].name, thin.culprits[index].count], [name, count]);
      assertNear(thin.culprits[index].total, total, total / 1000);
    }
    assert.deepEqual(
      [filesOf(thinned, 'hour').length, full.history.thinned, thin.missing.stalls],
      [2, null, 0],
    );
    assert.deepEqual(
      thin.history.events.map(({ type }) => type),
      ['start', 'killed', 'restart', 'lost'],
    );
    for (const [index, { snapshot, delay, stalls, topFunctions }] of thin.threads.entries()) {
      const was = full.threads[index];
      assert.deepEqual([snapshot.stalls, delay.max], [was.snapshot.stalls, was.delay.max]);
      assertNear(snapshot.busyTime, was.snapshot.busyTime, 0.001);
      assertBetween(stalls.length, 1, was.stalls.length / 10);
      assertNear(topFunctions[0].time, was.topFunctions[0].time, was.topFunctions[0].time / 10);
    }
  });

  it('still has each held-up request behind its own block once it is thinned', async () => {
    const mail = cycle.entries.findLast(({ type }) => type === 'stall');
    const [block] = mail.blocks;
    const second = (each, key) => ({ ...each, [key]: each[key] + block.duration, stack: 1 });
    const stall = {
      ...mail,
      duration: 2 * mail.duration,
      callbacks: 2,
      blocks: [block, second(block, 'start')],
      frames: [...mail.frames, ['writeLog', 0, 3, 9, 3, 1]],
      stacks: [...mail.stacks, [mail.frames.length]],
      samples: [...mail.samples, ...mail.samples.map((each) => second(each, 'time'))],
    };
    const groups = stall.blocks.map(({ start }, index) => ({
      requests: 2 + index,
      longest: 60,
      routes: [],
      from: start,
      to: start + 60,
    }));
    const heldUp = { type: 'heldUp', during: block.start, requests: 5, longest: 60, routes: [], groups };
    const entries = cycle.entries.flatMap((entry) => (entry === mail ? [stall, heldUp] : entry));
    const [folder, process] = [folderWith(), new Repeater({ ...cycle, entries }, 1, NIGHT)];
    // The second round thins the first one's result again.
    for (const rounds of [1, 2]) {
      await addPart(folder, [process], 10, { upkeep: false });
      while (await thinOlderParts(folder, 'test', NIGHT + 200 * MINUTE));
      for (const name of filesOf(folder, 'part')) fs.rmSync(path.join(folder, name));
      const { culprits } = await read(folder);
      const behind = (name) => culprits.find(({ caller }) => caller?.function === name).heldUp?.requests;
      assert.deepEqual(['sendMail', 'writeLog'].map(behind), [20 * rounds, 30 * rounds]);
    }
  });

  it('gives a period only its own stalls and time, also across parts', async () => {
    const from = NIGHT + 25 * cycle.length;
    const run = await read(whole, { from: from + 1, to: from + 10 * cycle.length - 1 });
    assertNear(run.startedAt, from, 0.01);
    assertNear(run.duration, 10 * cycle.length, 0.01);
    assert.deepEqual([run.culprits.map(({ count }) => count), run.history.events], [[20, 10], []]);
    assertNear(run.threads[0].snapshot.busyTime, 2710, 30);
  });

  it('counts the stalls of a part that has been removed as lost', async () => {
    const folder = folderWith();
    const process = new Repeater(cycle, 1, NIGHT);
    for (let part = 0; part < 3; part++) await addPart(folder, [process], 2, { upkeep: false });
    fs.rmSync(path.join(folder, filesOf(folder, 'part').sort()[1]));
    const { missing, threads } = await read(folder);
    assert.deepEqual([threads[0].snapshot.stalls, missing.stalls], [12, 6]);
  });

  it('is compared before and after a restart', async () => {
    const [from, restart] = [period.from, period.restart].map((instant) => new Date(instant).toISOString());
    const after = new Date(period.restart + 100).toISOString();
    for (const folder of [whole, thinned]) {
      const { stdout, stderr } = await cli([
        'compare',
        '--json',
        '--before',
        `${from}..${restart}`,
        '--after',
        `${after}..`,
        folder,
      ]);
      assert.equal(stderr, '');
      const changes = Object.fromEntries(
        JSON.parse(stdout).callers.map(({ name, change }) => [name, change]),
      );
      assert.deepEqual(changes, { 'priceOrders (app.js:1)': 'same', 'sendMail (app.js:2)': 'gone' });
    }
  });

  it('keeps the last of many short lives in an hour, and says how many it left out', async () => {
    const folder = folderWith();
    for (let life = 0; life < 25; life++)
      await addPart(folder, [new Repeater(cycle, life + 1, NIGHT + 5 * MINUTE + life * 3000)], 1, {
        kills: true,
        upkeep: false,
      });
    while (await thinOlderParts(folder, 'test', NIGHT + 200 * MINUTE));
    for (const name of filesOf(folder, 'part')) fs.rmSync(path.join(folder, name));
    const { threads, history } = await read(folder);
    assert.deepEqual([threads.length, threads.at(-1).pid, history.thinned.droppedThreads], [10, 25, 15]);
  });
});

describe('the size of a history', () => {
  it('is kept by removing its oldest parts, then its oldest hours, and nobody else’s files', async () => {
    const hours = Array.from({ length: 40 }, (_, index) => hourName(NIGHT + index * 60 * MINUTE));
    const parts = Array.from({ length: 100 }, (_, index) =>
      partName(NIGHT + index * 1000, `life${index}`, NIGHT),
    );
    const folder = folderWith(
      Object.fromEntries([...hours, ...parts, 'notes.jsonl.gz'].map((name) => [name, ''])),
    );
    for (const name of fs.readdirSync(folder)) fs.truncateSync(path.join(folder, name), 2 ** 20);
    await trim(folder);
    const left = [...hours.slice(-22), ...parts.slice(-23), 'notes.jsonl.gz'];
    assert.deepEqual(fs.readdirSync(folder).sort(), left.sort());
  });

  it('does not add up over default histories that nobody came for', async () => {
    const parent = folderWith({ 'mine/part': '', 'recent/part': '', 'stale/part': '' });
    const longAgo = new Date(Date.now() - 8 * 24 * 60 * MINUTE);
    for (const name of ['mine', 'stale']) fs.utimesSync(path.join(parent, name), longAgo, longAgo);
    await removeStale(path.join(parent, 'mine'));
    assert.deepEqual(fs.readdirSync(parent).sort(), ['mine', 'recent']);
  });
});

describe('a recording', () => {
  const SHOP = { recording: gzipSync(textOf('recording-v1-shop.jsonl')) };

  it('that reaches its limit keeps its ending, and says what it lacks', async () => {
    const file = path.join(folderWith(SHOP), 'recording');
    const pieces = [];
    const writer = new RecordingWriter(await readHeader(file), (bytes) => pieces.push(bytes), 0.002);
    const entries = [];
    await readEntries(file, () => (entry) => entries.push(entry));
    const early = entries.splice(0, entries.findIndex(({ type }) => type === 'counters') + 1);
    for (const entry of early) writer.add(entry);
    while (pieces.length === 0) await new Promise((resolve) => setTimeout(resolve, 20));
    for (const entry of entries) writer.add(entry);
    fs.writeFileSync(file, Buffer.concat(pieces));
    const { run, flaw } = await readRecording(file);
    assert.deepEqual(
      [pieces.length, flaw, run.ending, run.verdict.status],
      [2, null, entries.at(-1).ending, 'incomplete'],
    );
    assert.match(run.verdict.detail, /had reached its limit of 0.002 MB/);
  });

  it('is cut to a period too', async () => {
    const whole = (await report(SHOP, 'recording', '--out', 'loopscope-report')).summary();
    const [{ origin, stalls }] = whole.threads;
    const since = new Date(Date.parse(whole.startedAt) + origin + stalls.at(-1).start).toISOString();
    const late = (await report(SHOP, 'recording', '--since', since)).summary();
    assertBetween(late.threads[0].stalls.length, 1, stalls.length - 1);
    assert.deepEqual([late.threads[0].stalls.at(-1), late.exit], [stalls.at(-1), whole.exit]);
  });
});

describe('the times of a period', () => {
  const local = (day, hour, minute = 0) => new Date(2026, 5, day, hour, minute).getTime();
  const [end, now] = [local(10, 2), local(12, 9)];
  const period = (flags) => periodOf(flags, end, undefined, now);

  it('count back from now, or are the last such time of day that the history has', () => {
    assert.deepEqual(period({ since: '90m' }), { from: local(12, 7, 30), to: Infinity });
    assert.deepEqual(period({ at: '03:00' }), { from: local(9, 2, 55), to: local(9, 3, 5) });
    assert.deepEqual(period({ since: '23:30', until: '1:00' }), { from: local(9, 23, 30), to: local(10, 1) });
    assert.deepEqual(period({ since: '2026-06-09', until: '2026-06-11T00:00Z' }), {
      from: local(9, 0),
      to: Date.UTC(2026, 5, 11),
    });
  });

  it('are refused if they are none, or the wrong way round', () => {
    for (const since of ['10', '25:00', 'yesterday', '2026-02-30', '2026-13-01T03:00'])
      assert.throws(() => period({ since }), /--since must be a time such as/);
    assert.throws(() => period({ since: '1h', until: '2h' }), /"2h" is not later than "1h"/);
    assert.throws(() => period({ at: '1h', until: '2h' }), /cannot go with/);
  });
});
