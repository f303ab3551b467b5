// `npm run test:portable [mocha arguments]`: the main suite on Linux, with only what macOS has. The addon is built
// without its Linux code, so stacks come from V8's interrupts, and /proc is hidden in a mount namespace.
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { folderWith, root } = require('../support/child.js');

// Three files stay, for the resident size, which macOS tells in another way. Tests find the rest at TEST_PROC.
const SET_UP = `mount --bind build-portable/build/Release/loopscope.node build/Release/loopscope.node &&
  mount --rbind /proc "$0" && mount -t tmpfs none /proc &&
  mkdir /proc/self && ln -s "$0/self/stat" "$0/self/statm" "$0/self/status" /proc/self && TEST_PROC="$0" exec "$@"`;
// The TypeScript compiler does not start without /proc, nor does a Node that is called by name know its own path.
const NEED_PROC = 'from tsc|type-checks|under npm start';

const settings = ['--out', 'build-portable/build', '--CDPORTABLE=ON'];
execFileSync(process.execPath, ['scripts/cmake.js', 'build', '--log-level=error', ...settings], {
  cwd: root,
});

if (fs.readFileSync(path.join(root, 'build-portable/build/Release/loopscope.node')).includes('schedstat\0'))
  throw new Error('The addon still has its code for Linux');

const tests = process.argv.length > 2 ? process.argv.slice(2) : ['test/{,!(extended)/}*.test.js'];
const mocha = [
  require.resolve('mocha/bin/mocha.js'),
  '--reporter=dot',
  '--invert',
  '--grep',
  NEED_PROC,
  ...tests,
];
const unshare = ['--map-root-user', '--mount', 'sh', '-c', SET_UP, folderWith(), process.execPath];
process.exitCode = spawnSync('unshare', [...unshare, ...mocha], { cwd: root, stdio: 'inherit' }).status ?? 1;
