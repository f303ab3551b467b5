// The package's install script: compiles the addon where no binary that came with it loads.
const { spawnSync } = require('node:child_process');
const path = require('node:path');
const { build } = require('./build-addon.js');

// In a process of its own, because a binary for another system can crash the one that loads it.
function binaryLoads() {
  const load = `require('node-gyp-build')('.')`;
  return spawnSync(process.execPath, ['--eval', load], { cwd: path.dirname(__dirname) }).status === 0;
}

const wantsSource = ['true', 'loopscope'].includes(process.env.npm_config_build_from_source);

if ((wantsSource || !binaryLoads()) && !build()) {
  const why = wantsSource
    ? 'was asked to build from source'
    : `has no prebuilt addon that loads on ${process.platform}-${process.arch}`;
  console.error(`
loopscope ${why}, and compiling failed; the errors are above.
It needs Python 3 and a C++ compiler: g++ or clang with make, or Visual Studio on Windows.
To go on without the addon, install with --ignore-scripts: imports still work, and monitor() throws.`);
  process.exitCode = 1;
}
