// Node's own builds, with their headers, from npm. Each is installed when first asked for.
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const cache = path.resolve(__dirname, '../../node_modules/.cache/nodes');

/** `version` is a major version or a whole one. */
function nodeBinary(version, arch = process.arch, platform = process.platform) {
  const system = { win32: 'win', darwin: arch === 'arm64' ? 'bin-darwin' : 'darwin' }[platform] ?? platform;
  const name = `node-${system}-${arch}`;
  const isNative = arch === process.arch && platform === process.platform;
  const prefix = path.join(
    cache,
    isNative ? String(version) : `${version}-${platform === 'win32' ? system : arch}`,
  );
  const binary = path.join(prefix, 'node_modules', name, platform === 'win32' ? 'bin/node.exe' : 'bin/node');
  if (!fs.existsSync(binary)) {
    const flags = ['--no-save', '--no-bin-links', '--ignore-scripts', '--loglevel=error'];
    // npm refuses a package for another CPU or system.
    if (!isNative) flags.push('--force');
    execFileSync('npm', ['install', '--prefix', prefix, ...flags, `${name}@${version}`], {
      stdio: 'inherit',
    });
  }
  return binary;
}

module.exports = { nodeBinary };
