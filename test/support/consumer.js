// A program that uses the package as a dependent would, wherever that has been put.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const manifest = require('../../package.json');
const { root } = require('./child.js');

const ENTRY_POINTS = Object.keys(manifest.exports)
  .filter((subpath) => subpath !== './package.json')
  .map((subpath) => path.posix.join('loopscope', subpath));

function tryMonitoring({ monitor, support, currentPhase }, entryPoints) {
  const outcome = { support: support(), exported: entryPoints.map((each) => Object.keys(each)) };
  const print = (more) => console.log(JSON.stringify({ ...outcome, ...more }));
  let loop;
  try {
    loop = monitor();
  } catch ({ code, message }) {
    return print({ error: { code, message }, phase: currentPhase() });
  }
  const culprits = [];
  loop.on('stall', (stall) => culprits.push(stall.culprit?.function));
  function blocker() {
    for (const end = performance.now() + 200; performance.now() < end; );
    const phase = currentPhase();
    setTimeout(() => print({ phase, culprits }), 20);
  }
  // In a stretch of its own, because a slow start-up would share the blame.
  setImmediate(() => setTimeout(blocker, 20));
}

function consumerSource(load) {
  const names = ENTRY_POINTS.map((_, index) => `entry${index}`);
  const loads = ENTRY_POINTS.map((entryPoint, index) => load(names[index], entryPoint));
  return `${loads.join('\n')}\n(${tryMonitoring})(entry0, [${names}]);\n`;
}

/** Each loads every entry point, tries to monitor a block and prints what came of it. */
const CONSUMERS = {
  'app.cjs': consumerSource((name, entryPoint) => `const ${name} = require('${entryPoint}');`),
  'app.mjs': consumerSource((name, entryPoint) => `import * as ${name} from '${entryPoint}';`),
};

function outcomeOf({ code, signal, stdout, stderr }) {
  assert.deepEqual({ code, signal }, { code: 0, signal: null }, stderr);
  const outcome = JSON.parse(stdout);
  for (const name of ['monitor', 'prometheus', 'opentelemetry', 'pressure', 'assertNoStall']) {
    assert.ok(outcome.exported.flat().includes(name), `${name} is not exported`);
  }
  return outcome;
}

function assertMonitors(ended) {
  const { support, phase, culprits } = outcomeOf(ended);
  assert.deepEqual(support, { native: true, stacks: true, timers: true, reasons: {} });
  assert.equal(phase, 'timers');
  assert.ok(culprits.includes('blocker'), `the culprits are ${culprits}`);
}

/** `support()`, `monitor()` and loopscope/register must all give the `reason`. */
function assertUnavailable(ended, reason) {
  const { support, error, phase } = outcomeOf(ended);
  assert.deepEqual([support.native, support.stacks, support.timers, phase], [false, false, false, undefined]);
  assert.match(support.reasons.native, reason);
  assert.ok(support.reasons.native.includes(`${process.platform}-${process.arch}`));
  assert.deepEqual(error, { code: 'ERR_LOOPSCOPE_UNAVAILABLE', message: support.reasons.native });
  assert.match(JSON.parse(ended.stderr).msg, reason);
}

let scratch;

/** A new project with the consumers in it. Unlike `folderWith`, nothing there finds this checkout. */
function emptyProject() {
  if (!scratch) {
    scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-consumer-')));
    process.on('exit', () => fs.rmSync(scratch, { recursive: true, force: true }));
  }
  const folder = fs.mkdtempSync(path.join(scratch, 'project-'));
  const files = { ...CONSUMERS, 'package.json': '{ "name": "dependent", "private": true }' };
  for (const [name, content] of Object.entries(files)) fs.writeFileSync(path.join(folder, name), content);
  return folder;
}

/** A project with a copy of the package as built here, with or without its addon. */
function projectWithCopy({ addon }) {
  const project = emptyProject();
  const copy = (from, to) =>
    fs.cpSync(path.join(root, from), path.join(project, to), { recursive: true, dereference: true });
  const parts = ['package.json', 'dist', ...(addon ? ['build/Release/loopscope.node'] : [])];
  for (const part of parts) copy(part, `node_modules/loopscope/${part}`);
  return project;
}

module.exports = { CONSUMERS, assertMonitors, assertUnavailable, emptyProject, projectWithCopy };
