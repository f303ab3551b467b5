// Compiles the addon into build/. Plain JavaScript, because it runs before the TypeScript is compiled.
const { spawnSync } = require('node:child_process');
const path = require('node:path');
const { preferLocalHeaders } = require('./headers.js');

/** Returns whether it worked. Warnings and errors go to stderr. */
function build() {
  preferLocalHeaders();
  // Package managers put a node-gyp on the PATH of scripts: the checkout's, or else their own.
  const { status, stdout } = spawnSync('node-gyp configure build --jobs=max', {
    cwd: path.dirname(__dirname),
    env: { ...process.env, npm_config_loglevel: 'error' },
    shell: true,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  // MSBuild writes its errors among its progress.
  if (status !== 0) process.stderr.write(stdout ?? '');
  return status === 0;
}

if (require.main === module && !build()) process.exitCode = 1;

module.exports = { build };
