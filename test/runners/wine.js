// Wine in the virtual machine, which has no network. Node 24 and later need Wine 10, so it is Debian 13's.
const path = require('node:path');
const { root } = require('../support/child.js');
const { nodeBinary } = require('../support/other-nodes.js');
const { buildForWindows } = require('./mingw.js');
const { quoted, virtualMachine } = require('./vm.js');

// Every path has a space and an accent.
const USER = 'tëst user';
const CHECKOUT = 'C:\\Programs\\löop scope';

// The server stays, or every command would start Wine's services again. It needs many descriptors,
// because it closes none of a locked file until the lock ends.
const START = `ulimit -n 65536
export USER='${USER}' WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
export XDG_RUNTIME_DIR=/tmp PATH=$PATH:/usr/lib/wine
mkdir -p ~/.wine
wineserver64 --persistent
`;

// No package's install script has run. Wine takes a library for its own if it has that mark. Drive Z: would
// show Linux's /proc to the program.
const SET_UP = `zlib=/usr/lib/x86_64-linux-gnu/wine/x86_64-windows/zlib1.dll
cp /usr/x86_64-w64-mingw32/lib/zlib1.dll $zlib
printf 'Wine builtin DLL\\0' | dd of=$zlib bs=1 seek=64 conv=notrunc status=none
${START}
(
  wine64 wineboot --init
  wine64 reg add 'HKCU\\Software\\Wine\\Drivers' /v Graphics /d null /f
  wine64 reg add 'HKLM\\Software\\Microsoft\\Windows NT\\CurrentVersion\\AeDebug' /v Debugger /d '' /f
) &> /tmp/log || { cat /tmp/log; exit 1; }
wineserver64 --kill
rm ~/.wine/dosdevices/z:
`;

// Wine has no links, so the checkout is mounted a second time, where programs in the temporary folder find it.
const MOUNT = `for folder in 'users/${USER}/AppData/Local/Temp/node_modules/loopscope' '${CHECKOUT.slice(3).replace('\\', '/')}'; do
  mkdir -p ~/.wine/drive_c/"$folder" && mount --bind ${quoted(root)} ~/.wine/drive_c/"$folder"
done
cd ~/.wine/drive_c/"$folder"
`;

/** What a file of the checkout is called under Wine. */
const windowsPath = (file) => path.win32.join(CHECKOUT, path.relative(root, file));

/** Runs a bash script in the checkout, where `wine64` works, and gives its exit status. */
const runWithWine = (script) =>
  virtualMachine({ release: 'trixie', packages: ['base-files', 'libc-bin', 'wine64'], setUp: SET_UP }).run(
    // The machine stays on while any process holds its output.
    `{ ${START} } &> /dev/null\n${MOUNT}${script}`,
  );

// Node cannot write to a pipe of Linux's, so its output goes through a file.
function scriptFor([version, ...args]) {
  const node = windowsPath(nodeBinary(version, 'x64', 'win32'));
  return `echo; echo Node ${version} for Windows
WINEPATH=${quoted(path.win32.dirname(node))} wine64 ${[node, ...args].map(quoted).join(' ')} &> /tmp/output &
tail --follow --retry --lines=+1 --pid=$! /tmp/output 2> /dev/null
wait $! || status=1
rm /tmp/output
`;
}

/** Builds the addon, and runs each command: a version of Node and its arguments. Gives 1 if any failed. */
function runWindowsNodes(commands) {
  const addon = quoted(windowsPath(buildForWindows()));
  return runWithWine(`export LOOPSCOPE_PREBUILD=${addon} TEST_EMULATED=true TEST_WINE=true
status=0
${commands.map(scriptFor).join('')}exit $status`);
}

module.exports = { runWindowsNodes };
