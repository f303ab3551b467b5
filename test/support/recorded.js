// Runs programs under `loopscope run --out`, and reads what it wrote.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { folderWith, startCli } = require('./child.js');

/** Source that keeps the CPU busy in the function that contains it. */
const busyFor = (ms) => `for (const end = performance.now() + ${ms}; performance.now() < end; );`;

/** Runs app.js, which is `files` or one of them. `recorded` resolves once the command has ended. */
function startRecording(files, flags = [], options = {}) {
  const cwd = options.cwd ?? folderWith(typeof files === 'string' ? { 'app.js': files } : files);
  const running = startCli(['run', '--out', 'out', ...flags, 'app.js'], { cwd, ...options });
  const out = path.join(cwd, 'out');
  const read = (name) => fs.readFileSync(path.join(out, name), 'utf8');
  const recorded = async () => {
    const ended = await running.ended;
    assert.match(ended.stderr, /^Report: /m);
    const [summary, trace] = ['summary.json', 'trace.json'].map((name) => JSON.parse(read(name)));
    return { ...ended, cwd, out, read, summary, events: trace.traceEvents };
  };
  return { ...running, recorded };
}

const record = (files, flags, options) => startRecording(files, flags, options).recorded();

/** As the page's script reads it. */
function pageData(html) {
  const [, frames, data] = /<script type="application\/jsonl" id="data">(.*)\n(.*?)<\/script>/.exec(html);
  const table = JSON.parse(frames);
  return JSON.parse(data, (_, value) => table[value?.['#']] ?? value);
}

/** Perfetto drops a slice that begins inside another on its track and ends outside it. */
function assertNested(events) {
  const open = new Map();
  const slices = events.filter(({ ph }) => ph === 'X').sort((a, b) => a.ts - b.ts || b.dur - a.dur);
  assert.ok(slices.length > 0);
  for (const { pid, tid, name, ts, dur } of slices) {
    assert.ok(ts >= 0 && dur > 0, `${name} has ts ${ts} and dur ${dur}`);
    const ends = (open.get(`${pid}/${tid}`) ?? []).filter((end) => end > ts);
    assert.ok(
      ends.every((end) => ts + dur <= end),
      `${name} at ${ts} overlaps another slice`,
    );
    open.set(`${pid}/${tid}`, [...ends, ts + dur]);
  }
}

const HOSTILE_NAME = '</script><img src=x onerror="alert(1)"><!-- \'\x1b[2J$&';
const HOSTILE_FILE = '<b>"\'&amp;\x1b[31m.js';
const HOSTILE_PROGRAM = {
  'app.js': `setTimeout(require(${JSON.stringify(`./${HOSTILE_FILE}`)}));`,
  [HOSTILE_FILE]: `module.exports = Object.values({ ${JSON.stringify(HOSTILE_NAME)}() {
  ${busyFor(250)} /* </script><script>alert(2)</script> \x1b[5m */
} })[0];`,
};

module.exports = { busyFor, startRecording, record, pageData, assertNested, HOSTILE_NAME, HOSTILE_PROGRAM };
