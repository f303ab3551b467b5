// Wine in the virtual machine. It crashes on an arm64 host, and here it has no network to reach.
const { virtualMachine } = require('./vm.js');

// The server stays, or every command would start Wine's services again.
const START = `export WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe=' NODE_SKIP_PLATFORM_CHECK=1
PATH=$PATH:/usr/lib/wine
mkdir -p ~/.wine
wineserver64 --persistent
`;

// No package's install script has run. Wine takes a library for its own if it has this mark.
const SET_UP = `zlib=/usr/lib/x86_64-linux-gnu/wine/x86_64-windows/zlib1.dll
cp /usr/x86_64-w64-mingw32/lib/zlib1.dll $zlib
printf 'Wine builtin DLL\\0' | dd of=$zlib bs=1 seek=64 conv=notrunc status=none
${START}
wine64 wineboot --init
wine64 reg add 'HKCU\\Software\\Wine' /v Version /d win10 /f
wine64 reg add 'HKCU\\Software\\Wine\\Drivers' /v Graphics /d null /f
wine64 reg add 'HKCU\\Software\\Wine\\WineDbg' /v ShowCrashDialog /t REG_DWORD /d 0 /f
wineserver64 --kill
`;

/** Runs a bash script in which `wine64` works, and gives its exit status. */
const runWithWine = (script, options) =>
  virtualMachine({ release: 'trixie', packages: ['base-files', 'wine64'], setUp: SET_UP }).run(
    START + script,
    options,
  );

module.exports = { runWithWine };
