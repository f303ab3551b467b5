// `npm run test:x64 [-- mocha arguments]`: compiles the addon that ships for x64 Linux, and runs tests on it in a
// virtual machine.
const fs = require('node:fs');
const path = require('node:path');
const { compileAddon } = require('../../build-lib/cli/compile.js');
const { root } = require('../support/child.js');
const { nodeBinary } = require('../support/other-nodes.js');
const { quoted, virtualMachine } = require('./vm.js');

const VERSIONS = process.env.NODE_VERSIONS?.split(',') ?? ['20', '26'];
const ADDON = 'build-x64/loopscope.node';

// The emulated CPU is slow and jerky, so these are tests that hold at any speed, by a part of their titles.
const ON_EACH_NODE = {
  'test/monitor/smoke.test.js': ['the addon on this platform'],
  'test/extended/systems/x64.test.js': ['on x64'],
  'test/analysis/stalls.test.js': ['is delivered when'],
  'test/analysis/blaming.test.js': ['goes to the caller of WebAssembly'],
  'test/monitor/sampler.test.js': [
    'finds a call of JSON.parse',
    'counts lines as V8 does',
    'finds the function under a recursion',
  ],
};
const ON_LAST_NODE = {
  'test/extended/containers.test.js': [
    'under a CPU limit',
    'under a memory limit',
    'as an unprivileged PID 1',
  ],
};

function argumentsFor(tests) {
  if (process.argv.length > 2) return process.argv.slice(2);
  for (const [file, titles] of Object.entries(tests)) {
    const gone = titles.find((title) => !fs.readFileSync(path.join(root, file), 'utf8').includes(title));
    if (gone) throw new Error(`${file} has no test "${gone}"`);
  }
  return ['--forbid-pending', '--grep', Object.values(tests).flat().join('|'), ...Object.keys(tests)];
}

const runs = VERSIONS.map((version) => {
  const tests = { ...ON_EACH_NODE, ...(version === VERSIONS.at(-1) && ON_LAST_NODE) };
  const mocha = ['node_modules/mocha/bin/mocha.js', '--timeout=300000', ...argumentsFor(tests)];
  // A copy, since the tests' unprivileged user may not be let into the checkout.
  return `cp ${quoted(nodeBinary(version, 'x64'))} /usr/bin/node
node --version
node ${mocha.map(quoted).join(' ')} || status=1
rm /usr/bin/node`;
});

const GYP_DEFINES = `${process.env.GYP_DEFINES ?? ''} prebuilt=true`;
Object.assign(process.env, { CXX: 'x86_64-linux-gnu-g++', npm_config_arch: 'x64', GYP_DEFINES });
compileAddon(path.join(root, ADDON));

process.exitCode = virtualMachine({ packages: ['libatomic1', 'mount', 'util-linux'] }).run(`
mount --bind ${ADDON} build/Release/loopscope.node
export TEST_EMULATED=true
uname -srm
status=0
${runs.join('\n')}
exit $status`);
