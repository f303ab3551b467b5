// Marks the tests that need one kind of system.
const fs = require('node:fs');

/** False under `npm run test:portable`, which hides /proc. */
const isLinux = fs.existsSync('/proc/self/task');

/** `onLinux(it)` and `onLinux(describe)` skip elsewhere. */
const onLinux = (define) => (isLinux ? define : define.skip);
const onPosix = (define) => (process.platform === 'win32' ? define.skip : define);

module.exports = { isLinux, onLinux, onPosix };
