// `npm run test:portable [mocha arguments]`: the main suite on Linux, with only what macOS has. The addon is built without its
// Linux code, so stacks come from V8's interrupts, and /proc is hidden in a mount namespace.
const { execFileSync, spawnSync } = require('node:child_process');
const path = require('node:path');
const { root } = require('../support/child.js');

const folder = path.join(root, 'build-portable');
const settings = ['--out', path.join(folder, 'build'), '--CDCMAKE_CXX_FLAGS=-DLOOPSCOPE_PORTABLE'];
execFileSync(process.execPath, ['scripts/cmake.js', 'build', '--log-level=error', ...settings], {
  cwd: root,
});

const tests = process.argv.length > 2 ? process.argv.slice(2) : ['test/{,!(extended)/}*.test.js'];
const mocha = [process.execPath, require.resolve('mocha/bin/mocha.js'), '--reporter=dot', ...tests];
const withoutProc = [
  '--map-root-user',
  '--mount',
  'sh',
  '-c',
  'mount -t tmpfs none /proc && exec "$@"',
  'sh',
];
const env = { ...process.env, LOOPSCOPE_PREBUILD: folder };
process.exitCode =
  spawnSync('unshare', [...withoutProc, ...mocha], { cwd: root, env, stdio: 'inherit' }).status ?? 1;
