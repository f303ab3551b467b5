// Compiles the addon that ships in the package, into prebuilds/.
const { compileAddon } = require('../build-lib/cli/compile.js');
const { prebuiltAddon } = require('../build-lib/monitor/addon.js');

const STRIP = { linux: '-s', darwin: '-Wl,-S,-x' };

process.env.LDFLAGS = `${process.env.LDFLAGS ?? ''} ${STRIP[process.platform] ?? ''}`;
compileAddon(prebuiltAddon(), ['--prebuilt=true']);
