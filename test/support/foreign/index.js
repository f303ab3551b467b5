const { execFileSync } = require('node:child_process');
const { statSync } = require('node:fs');
const path = require('node:path');
const { preferLocalHeaders } = require('../../../build-lib/cli/compile.js');

/** Compiles handles.cpp if it has changed, and returns the path of the binary. */
function buildForeignAddon() {
  preferLocalHeaders();
  const gyp = [require.resolve('node-gyp/bin/node-gyp.js'), 'configure', 'build', '--loglevel=error'];
  const binary = path.join(__dirname, 'build/Release/foreign.node');
  const changed = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (changed(binary) < changed(path.join(__dirname, 'handles.cpp')))
    execFileSync(process.execPath, gyp, { cwd: __dirname });
  return binary;
}

module.exports = { buildForeignAddon };
