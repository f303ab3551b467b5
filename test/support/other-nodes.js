// Node's own builds, with their headers, from npm. Each is installed when first asked for.
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const cache = path.resolve(__dirname, '../../node_modules/.cache/nodes');

/** `version` is a major version or a whole one. */
function nodeBinary(version, arch = process.arch) {
  const name = `node-${process.platform === 'darwin' && arch === 'arm64' ? 'bin-darwin' : process.platform}-${arch}`;
  const prefix = path.join(cache, arch === process.arch ? String(version) : `${version}-${arch}`);
  const binary = path.join(prefix, 'node_modules', name, 'bin/node');
  if (!fs.existsSync(binary)) {
    const flags = ['--no-save', '--no-bin-links', '--ignore-scripts', '--loglevel=error'];
    // npm refuses a package for another CPU.
    if (arch !== process.arch) flags.push('--force');
    execFileSync('npm', ['install', '--prefix', prefix, ...flags, `${name}@${version}`], {
      stdio: 'inherit',
    });
  }
  return binary;
}

module.exports = { nodeBinary };
