// `npm run test:windows [-- mocha arguments]`: builds the addon with MinGW, and runs Node for Windows under Wine.
// Wine is not Windows: it has the same interfaces, on Linux's scheduler, clocks and files.
const { execFileSync } = require('node:child_process');
const path = require('node:path');
const { root } = require('../support/child.js');
const { nodeBinary } = require('../support/other-nodes.js');
const { buildForWindows } = require('./mingw.js');
const { quoted } = require('./vm.js');
const { runWithWine, windowsPath } = require('./wine.js');

// Each Node has its own layout of V8's objects, so all run the tests of `monitor()`.
const MONITOR = 'test/extended/windows/monitor.test.js';
const TESTS = { 20: [MONITOR], 22: [MONITOR], 24: ['test/extended/windows/*.test.js'], 26: [MONITOR] };
const VERSIONS = process.env.NODE_VERSIONS?.split(',') ?? Object.keys(TESTS);

const folder = buildForWindows();
const pressCtrlC = path.join(folder, 'press-ctrl-c.exe');
execFileSync('x86_64-w64-mingw32-g++-posix', [
  '-static',
  '-municode',
  '-o',
  pressCtrlC,
  path.join(root, 'test/extended/windows/press-ctrl-c.cpp'),
]);

// Node cannot write to a pipe of Linux's, so its output goes through a file.
function scriptFor(version) {
  const node = windowsPath(nodeBinary(version, 'x64', 'win32'));
  const tests = process.argv.length > 2 ? process.argv.slice(2) : TESTS[version];
  const command = [node, 'node_modules/mocha/bin/mocha.js', '--no-color', '--timeout=300000', ...tests];
  return `echo; echo Node ${version} for Windows
WINEPATH=${quoted(path.win32.dirname(node))} wine64 ${command.map(quoted).join(' ')} &> /tmp/output &
tail --follow --retry --lines=+1 --pid=$! /tmp/output 2> /dev/null
wait $! || status=1
`;
}

const variables = { LOOPSCOPE_PREBUILD: windowsPath(folder), TEST_EMULATED: 'true', TEST_WINE: 'true' };
const exported = Object.entries(variables).map(([name, value]) => `export ${name}=${quoted(value)}\n`);
process.exitCode = runWithWine(
  `${exported.join('')}status=0\n${VERSIONS.map(scriptFor).join('')}exit $status`,
);
