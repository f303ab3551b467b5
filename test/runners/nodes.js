// `npm run test:nodes [versions]`: the main suite on other Nodes, with the addon that this one built.
const { spawnSync } = require('node:child_process');
const path = require('node:path');
const { root } = require('../support/child.js');
const { nodeBinary } = require('../support/other-nodes.js');

function passesOn(version) {
  const node = nodeBinary(version);
  console.log(`\nNode ${spawnSync(node, ['--version'], { encoding: 'utf8' }).stdout}`);
  const mocha = [require.resolve('mocha/bin/mocha.js'), '--reporter=dot', 'test/{,!(extended)/}*.test.js'];
  // Some tests start `node` by name.
  const env = { ...process.env, PATH: path.dirname(node) + path.delimiter + process.env.PATH };
  return spawnSync(node, mocha, { cwd: root, env, stdio: 'inherit' }).status === 0;
}

const versions = process.argv.length > 2 ? process.argv.slice(2) : [22, 24, 26];
const failed = versions.filter((version) => !passesOn(version));
if (failed.length > 0) {
  console.error(`The suite failed on Node ${failed.join(', ')}.`);
  process.exitCode = 1;
}
