// Compiles the addon. Plain JavaScript, because it runs before the TypeScript is compiled.
const { spawnSync } = require('node:child_process');
const { existsSync } = require('node:fs');
const path = require('node:path');

// Node's own headers, where it has them, spare node-gyp a download.
const prefix = path.resolve(process.execPath, '../..');
const headers = existsSync(path.join(prefix, 'include/node/node_api.h')) ? [`--nodedir=${prefix}`] : [];

const { status } = spawnSync(
  process.execPath,
  [
    require.resolve('node-gyp/bin/node-gyp.js'),
    'configure',
    'build',
    '--jobs=max',
    '--loglevel=error',
    ...headers,
    ...process.argv.slice(2),
  ],
  { cwd: path.dirname(__dirname), stdio: 'inherit' },
);
process.exitCode = status ?? 1;
