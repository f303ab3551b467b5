// Marks the tests that need one kind of system.
const fs = require('node:fs');
const { PROC } = require('./kit.js');

/** Whether loopscope has Linux's facilities. False under `npm run test:portable`, which hides /proc from it. */
const isLinux = fs.existsSync('/proc/self/task');

/** The cause of a stall in which the thread slept. Only a sampler tells that from a wait for a CPU. */
const SLEEPING =
  isLinux || (process.platform === 'win32' && process.arch === 'x64') ? 'sync-wait' : 'unknown';

const only = (holds) => (define) => (holds ? define : define.skip);

/** `onLinux(it)` and `onLinux(describe)` skip elsewhere. */
const onLinux = only(isLinux);
/** For what loopscope says where it lacks those facilities. */
const outsideLinux = only(!isLinux);
/** For a test that itself looks at processes through `PROC`. */
const withProc = only(fs.existsSync(`${PROC}/self/task`));
const onPosix = only(process.platform !== 'win32');

module.exports = { PROC, SLEEPING, isLinux, onLinux, outsideLinux, withProc, onPosix };
