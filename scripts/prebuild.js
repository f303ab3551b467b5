// Compiles the addon that ships in the package, into prebuilds/.
const { execFileSync } = require('node:child_process');
const path = require('node:path');
const { compileAddon, preferLocalHeaders } = require('../build-lib/cli/compile.js');
const { prebuiltAddon } = require('../build-lib/monitor/addon.js');
const { packageDirectory } = require('../build-lib/paths.js');

const FLAGS = ['--napi', '--strip', '--name=loopscope', `--target=${process.versions.node}`];
if (process.platform === 'linux') FLAGS.push('--tag-libc');

function prebuildify(folder) {
  const GYP_DEFINES = `${process.env.GYP_DEFINES ?? ''} prebuilt=true`;
  // `npm pack --json` has stdout to itself.
  execFileSync(process.execPath, [require.resolve('prebuildify/bin.js'), ...FLAGS], {
    cwd: folder,
    env: { ...process.env, GYP_DEFINES, JOBS: 'max', npm_config_loglevel: 'error' },
    stdio: ['ignore', process.stderr, process.stderr],
  });
  return path.join(folder, path.relative(packageDirectory, prebuiltAddon()));
}

preferLocalHeaders();
compileAddon(prebuiltAddon(), prebuildify);
