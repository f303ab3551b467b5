// `node sanitized.js asan|tsan [mocha arguments]`: builds the addon with a sanitizer, beside the
// ordinary build, and runs tests on it. Linux only. Node itself is not instrumented, so the
// sanitizer's library is preloaded, and only reports about the addon count.
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { root } = require('../support/child.js');

const SANITIZE = { asan: 'address,undefined', tsan: 'thread' };
const TESTS = [
  'monitor/lifecycle',
  'monitor/hangs',
  'analysis/stalls',
  'monitor/sampler',
  'analysis/stall-kinds',
  'monitor/hidden-waits',
].map((name) => `test/${name}.test.js`);
const REPORT_START = /^(?==+$|(?:Direct|Indirect) leak|.*: runtime error: )/m;
const OUR_FRAME = /^\s*#\d+ .*(\bnative\/[\w/]+\.(cpp|h):|loopscope\.node)/m;
const NEW_DESCRIPTOR =
  /Write of .*\n\s*#0 (f?open|openat|opendir|dup|pipe|eventfd|socket|socketpair|accept|epoll_create)\d* /;
/** A test's own code has looked into a culprit or a stack that is not there. */
const MISSING_RESULT = /^TypeError: Cannot read properties .*\n\s*at .*\.test\.js:/;
const REPORTS_SHOWN = 10;
const MOST_WRONG_RESULTS = 0.1;

const [name, ...mochaArguments] = process.argv.slice(2);
const folder = path.join(root, `build-${name}`);
const logs = path.join(folder, 'reports');
const compiler = process.env.CXX ?? 'g++';

const output = (command, args, env) => execFileSync(command, args, { cwd: root, encoding: 'utf8', env });
const passes = (args, env) =>
  spawnSync(process.execPath, args, { cwd: root, stdio: 'inherit', env }).status === 0;

/** Laid out like the package, so that LOOPSCOPE_PREBUILD can name it. */
function build() {
  const settings = ['--out', path.join(folder, 'build'), `--CDSANITIZE=${SANITIZE[name]}`];
  output(process.execPath, ['scripts/cmake.js', 'build', '--log-level=error', ...settings]);
}

function preloads() {
  const runtime = output(compiler, [`-print-file-name=lib${name}.so`]).trim();
  if (name === 'asan') return runtime;
  // An empty instrumented library starts TSan, which crashes a shell that runs before that.
  const starter = path.join(folder, 'starter.so');
  output(compiler, ['-shared', '-fPIC', '-fsanitize=thread', '-xc++', '/dev/null', '-o', starter]);
  return `${runtime}:${starter}`;
}

function sanitizedEnvironment() {
  // Exit codes are left to the programs, because a report may be about Node.
  const logging = (prefix) => `log_path='${logs}/${prefix}':exitcode=0`;
  return {
    ...process.env,
    LOOPSCOPE_PREBUILD: folder,
    LD_PRELOAD: preloads(),
    // Looking for leaks adds seconds to every exit on arm64, so one program does it for all.
    ASAN_OPTIONS: `${logging('asan')}:detect_leaks=0`,
    UBSAN_OPTIONS: `${logging('ubsan')}:print_stacktrace=1`,
    TSAN_OPTIONS: `${logging('tsan')}:atexit_sleep_ms=0:suppressions='${__dirname}/tsan-suppressions.txt'`,
  };
}

function checkThatItLoads(env) {
  const find = `require('loopscope').support(); process.report.getReport().sharedObjects.find((file) => file.endsWith('.node'))`;
  const loaded = output(process.execPath, ['--print', find], env);
  if (!loaded.startsWith(folder)) throw new Error(`Expected the addon in ${folder}, but loaded ${loaded}`);
}

/** TSan sees neither the atomics that order Node's own accesses, nor the raw system call with which libuv closes a descriptor. */
function isFalseRace(report) {
  if (!report.includes('ThreadSanitizer: data race')) return false;
  const stacks = report.split('\n\n', 2);
  const accessors = stacks.map((stack) => /^\s*#\d+ (?!uv_|.*libtsan).*/m.exec(stack)?.[0]);
  // The kernel hands out only a number that is free, whoever had it before.
  return NEW_DESCRIPTOR.test(stacks[0]) || !OUR_FRAME.test(accessors.join('\n'));
}

function ourReports() {
  return fs
    .readdirSync(logs)
    .flatMap((file) => fs.readFileSync(path.join(logs, file), 'utf8').split(REPORT_START))
    .filter((report) => OUR_FRAME.test(report) && !isFalseRace(report));
}

/**
 * TSan holds signals back, so samples come late or not at all, and what a test says of them can be
 * false. The tests are only a load for it: a crash or a timeout fails, and so do many wrong results.
 */
function runsToTheEnd(mocha, env) {
  const file = path.join(folder, 'results.json');
  fs.rmSync(file, { force: true });
  passes([...mocha, '--reporter=json', `--reporter-option=output=${file}`], env);
  const { stats, failures } = JSON.parse(fs.readFileSync(file, 'utf8'));
  for (const { fullTitle, err } of failures) console.log(`${fullTitle}\n${err.stack}\n`);
  console.log(`${stats.passes} passing, ${failures.length} not`);
  const isWrongResult = ({ err }) => err.code === 'ERR_ASSERTION' || MISSING_RESULT.test(err.stack);
  return failures.every(isWrongResult) && failures.length < stats.passes * MOST_WRONG_RESULTS;
}

build();
fs.rmSync(logs, { recursive: true, force: true });
fs.mkdirSync(logs);
const env = sanitizedEnvironment();
checkThatItLoads(env);

const mocha = [
  require.resolve('mocha/bin/mocha.js'),
  ...(mochaArguments.length > 0 ? mochaArguments : TESTS),
];
const results = [name === 'asan' ? passes(mocha, env) : runsToTheEnd(mocha, env)];
if (name === 'asan') {
  results.push(
    passes(['test/runners/leak-check.js'], { ...env, ASAN_OPTIONS: `${env.ASAN_OPTIONS}:detect_leaks=1` }),
  );
}

const reports = ourReports();
for (const report of reports.slice(0, REPORTS_SHOWN)) console.error(report);
console.log(
  `${name}: ${reports.length} reports about the addon. The logs are in ${path.relative(root, logs)}.`,
);
if (results.includes(false) || reports.length > 0) process.exitCode = 1;
