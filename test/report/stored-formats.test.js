// Files that released versions wrote. The shop's recording and summary-v2.json are of the same run.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { gzipSync } = require('node:zlib');
const { Snapshot } = require('../../dist/index.js');
const { readSummary } = require('../../build-lib/report/summary-reader.js');
const { assertNear } = require('../support/bounds.js');
const { cli, folderWith } = require('../support/child.js');
const { pageData } = require('../support/recorded.js');

const textOf = (name) => fs.readFileSync(path.join(__dirname, '../support', name), 'utf8');
const sample = (name) => JSON.parse(textOf(name));
const plain = (value) => JSON.parse(JSON.stringify(value));
const SHOP = textOf('recording-v1-shop.jsonl');

/** `actual` may have more fields, but must have every one of `stored`, with its value. */
function assertKeeps(actual, stored, at = 'it') {
  if (typeof stored === 'number') {
    assert.ok(Math.abs(actual - stored) <= 1e-6, `${at} is ${actual}, and was ${stored}`);
  } else if (stored === null || typeof stored !== 'object') {
    assert.equal(actual, stored, at);
  } else {
    if (Array.isArray(stored)) assert.equal(actual.length, stored.length, `the length of ${at}`);
    for (const [key, value] of Object.entries(stored)) assertKeeps(actual?.[key], value, `${at}.${key}`);
  }
}

async function report(recording, ...flags) {
  const cwd = folderWith({ 'out/recording.jsonl.gz': gzipSync(recording) });
  const ended = await cli(['report', 'out', ...flags], { cwd });
  const read = (name) => fs.readFileSync(path.join(cwd, 'out', name), 'utf8');
  return { ...ended, cwd, summary: JSON.parse(read('summary.json')), page: pageData(read('report.html')) };
}

describe('a file of an earlier version opens whole:', () => {
  it('snapshot 1', () => {
    const stored = sample('snapshot-v1.json');
    assertKeeps(plain(Snapshot.fromJSON(stored)), stored);
  });

  for (const version of [1, 2]) {
    it(`summary ${version}`, async () => {
      const name = `summary-v${version}.json`;
      const { format, version: _, generator, startedAt, exit, ...rest } = sample(name);
      const summary = plain(readSummary(sample(name)));
      assertKeeps(summary, { ...rest, startedAt: Date.parse(startedAt), ending: exit });
      assert.match(summary.culprits[0].name, /^(slowThing \(app\.js:2\)|exportOrders \(app\.js:3\))$/);

      const cwd = folderWith({ [name]: textOf(name) });
      const { code, stdout } = await cli(['compare', '--fail-on-regression', name, name], { cwd });
      assert.equal(code, 0);
      assert.ok(stdout.includes(summary.culprits[0].name), stdout);
    });
  }

  it('recording 1, with every thread, counter and stall of the summary that was made of it', async () => {
    const { code, stderr, summary } = await report(SHOP);
    const stored = sample('summary-v2.json');
    assert.deepEqual([code, summary.verdict.status], [0, 'blocked'], stderr);
    assert.deepEqual(summary.missing, { records: 0, stalls: 0, threads: [], end: false });
    // Busy time is divided afresh, from the same samples.
    const threads = stored.threads.map(({ topFunctions, routes, ...measured }) => measured);
    const { command, directory, startedAt, duration, exit } = stored;
    assertKeeps(summary, { command, directory, startedAt, duration, exit, threads });
    for (const [index, { caller, count, total, source }] of stored.culprits.entries()) {
      assertKeeps(summary.culprits[index], { caller, count, source });
      assertNear(summary.culprits[index].total, total, 2);
    }
    const [{ topFunctions, routes }] = summary.threads;
    assert.deepEqual([topFunctions[0].caller.function, routes[0].route], ['exportOrders', 'GET /export']);
    assertNear(routes[0].time, stored.threads[0].routes[0].time, 10);
  });
});

describe('missing data', () => {
  const entries = SHOP.trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  const withoutStalls = entries.filter(({ type }) => type !== 'stall');
  const recordingOf = (lines) => lines.map((line) => JSON.stringify(line)).join('\n');
  const lost = { records: 5, stalls: 3 };
  let whole;

  before(async () => {
    whole = await report(recordingOf(withoutStalls), '--fail-on-stall', '--budget', 'stalls=5');
  });

  it('is all that fails the gates below', () => {
    assert.deepEqual([whole.code, whole.summary.verdict.status], [0, 'healthy']);
  });

  for (const [what, lines, missing, sentence] of [
    [
      'lost records',
      withoutStalls.map((entry) =>
        entry.type === 'counters' && entry.thread === 0 ? { ...entry, lost } : entry,
      ),
      lost,
      'The recording lost 5 records, including 3 stalls.',
    ],
    [
      'a thread that could not be measured',
      withoutStalls.toSpliced(1, 0, { type: 'missing', pid: 7, reason: 'no space \x1b[2J left' }),
      { threads: [{ pid: 7 }] },
      'A thread of process 7 was not measured: no space \\u001b[2J left.',
    ],
    [
      'a recording that breaks off',
      withoutStalls.slice(0, -1),
      { end: true },
      'The recording breaks off before the end of the run.',
    ],
  ]) {
    it(`is shown everywhere and passes no gate: ${what}`, async () => {
      const [budget, noStall] = await Promise.all([
        report(recordingOf(lines), '--budget', 'stalls=5'),
        report(recordingOf(lines), '--fail-on-stall'),
      ]);
      const { stderr, summary, page, cwd } = budget;
      assert.deepEqual([budget.code, noStall.code, summary.verdict.status], [1, 1, 'incomplete']);
      assertKeeps(summary.missing, missing);
      assert.equal(page.verdict.detail, sentence);
      assert.ok(stderr.endsWith(`no limit can be kept with data missing\n  ${sentence}\n`), stderr);

      const runs = [whole.cwd, cwd].map((folder) => path.join(folder, 'out'));
      const comparisons = [runs, runs.toReversed()].map((pair) =>
        cli(['compare', '--fail-on-regression', ...pair]),
      );
      for (const { code, stdout } of await Promise.all(comparisons))
        assert.deepEqual([code, stdout.includes(sentence)], [1, true], stdout);
    });
  }

  it('is a note under any other verdict', async () => {
    const { verdict } = (await report(recordingOf(entries.slice(0, -1)))).summary;
    assert.equal(verdict.status, 'blocked');
    assert.ok(verdict.notes.includes('The recording breaks off before the end of the run.'));
  });

  it('includes a command that starts no Node program', async () => {
    const { code, stderr } = await cli(['run', '--fail-on-stall', '--', 'true']);
    assert.equal(code, 1);
    assert.match(stderr, /stalls was not measured/);
  });
});
