// `npm run test:windows [-- mocha arguments]`: builds the addon with MinGW, and runs Node for Windows under Wine.
// Wine is not Windows: it has the same interfaces, on Linux's scheduler, clocks and files.
const { execFileSync } = require('node:child_process');
const path = require('node:path');
const { root } = require('../support/child.js');
const { buildForWindows } = require('./mingw.js');
const { runWindowsNodes } = require('./wine.js');

// Each Node has its own layout of V8's objects, so all run the tests of `monitor()`.
const MONITOR = 'test/extended/windows/monitor.test.js';
const TESTS = { 20: [MONITOR], 22: [MONITOR], 24: ['test/extended/windows/*.test.js'], 26: [MONITOR] };
const VERSIONS = process.env.NODE_VERSIONS?.split(',') ?? Object.keys(TESTS);
const MOCHA = ['node_modules/mocha/bin/mocha.js', '--no-color', '--timeout=300000'];

const pressCtrlC = path.join(buildForWindows(), 'press-ctrl-c.exe');
const source = path.join(root, 'test/extended/windows/press-ctrl-c.cpp');
execFileSync('x86_64-w64-mingw32-g++-posix', ['-static', '-municode', '-o', pressCtrlC, source]);

const chosen = process.argv.length > 2 ? process.argv.slice(2) : undefined;
process.exitCode = runWindowsNodes(
  VERSIONS.map((version) => [version, ...MOCHA, ...(chosen ?? TESTS[version])]),
);
