// `npm run test:x64 [-- mocha arguments]`: cross-compiles the addon for x64 Linux, and runs tests on it under
// QEMU. Mocha runs natively, and the programs that the tests start are emulated.
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { compileAddon, runNodeGyp } = require('../../build-lib/cli/compile.js');
const { root } = require('../support/child.js');
const { nodeBinary } = require('../support/other-nodes.js');

const VERSIONS = process.env.NODE_VERSIONS?.split(',') ?? [20, 26];
const TESTS = ['monitor/smoke', 'monitor/phases', 'analysis/stalls', 'analysis/blaming'].map(
  (name) => `test/${name}.test.js`,
);
// QEMU translates code when it first runs, which spoils fine timing and shares of CPU time.
const SKIPPED = ['--invert', '--grep', 'within 0.5 ms|a good part of a time'];
const TARGET = 'x86_64-linux-gnu';

const folder = path.join(root, 'build-x64');
const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

function passesOn(version) {
  const launcher = path.join(folder, 'node');
  const hook = path.join(folder, 'use-launcher.js');
  // The kernel cannot start an x64 binary by itself, so every Node must take the launcher for its own path.
  fs.writeFileSync(hook, `process.execPath = ${JSON.stringify(launcher)};\n`);
  const command = ['qemu-x86_64', '-L', `/usr/${TARGET}`, nodeBinary(version, 'x64'), '--require', hook];
  const script = `#!/bin/sh\nTEST_EMULATED=true LOOPSCOPE_PREBUILD=${quoted(folder)} exec ${command.map(quoted).join(' ')} "$@"\n`;
  fs.writeFileSync(launcher, script, { mode: 0o755 });

  const identify = `process.arch + ' ' + process.version + ' ' + JSON.stringify(require('loopscope').support())`;
  const { stdout, stderr } = spawnSync(launcher, ['--print', identify], { cwd: root, encoding: 'utf8' });
  console.log(`\n${stdout}${stderr}`);
  const tests = process.argv.length > 2 ? process.argv.slice(2) : [...SKIPPED, ...TESTS];
  const mocha = ['--require', hook, require.resolve('mocha/bin/mocha.js'), '--reporter=dot', ...tests];
  return (
    /^x64 .*"native":true/.test(stdout) &&
    spawnSync(process.execPath, mocha, { cwd: root, stdio: 'inherit' }).status === 0
  );
}

if (process.arch === 'x64') {
  console.log('This machine is x64: "npm test" runs these tests without emulation.');
} else {
  const GYP_DEFINES = `${process.env.GYP_DEFINES ?? ''} prebuilt=true`;
  Object.assign(process.env, { CXX: `${TARGET}-g++`, npm_config_arch: 'x64', GYP_DEFINES });
  compileAddon(path.join(folder, 'build/Release/loopscope.node'));
  // The tests' own addon has one place, whatever the CPU.
  const foreign = path.join(root, 'test/support/foreign');
  const removeForeignBuild = () => fs.rmSync(path.join(foreign, 'build'), { recursive: true, force: true });
  removeForeignBuild();
  process.on('exit', removeForeignBuild);
  runNodeGyp(foreign);
  const failed = VERSIONS.filter((version) => !passesOn(version));
  if (failed.length > 0) {
    console.error(`The tests failed on x64 Node ${failed.join(', ')}.`);
    process.exitCode = 1;
  }
}
