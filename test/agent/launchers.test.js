const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { folderWith, startNode } = require('../support/child.js');

const SCRIPT = "console.log(require('loopscope').currentPhase() !== undefined);";
const named = (name) => JSON.stringify({ name });

describe('loopscope/register', () => {
  const applications = ['yarn.js', 'bin/npm.js', 'tsx.js', 'cli.js', 'pm2/lib/ProcessContainerFork.js'];
  const launchers = [
    'opt/yarn-v1.22.22/bin/yarn.js',
    'corepack/dist/pnpm.js',
    'cache/corepack/v1/yarn/4.9.1/yarn.js',
    '.yarn/releases/yarn-berry.cjs',
    'pm2/lib/Daemon.js',
    'npm/bin/npm-cli.js',
  ];
  let cwd;
  before(() => {
    cwd = folderWith({
      'package.json': named('shop'),
      'opt/yarn-v1.22.22/package.json': named('yarn'),
      'corepack/package.json': named('corepack'),
      'corepack/dist/package.json': '{}',
      'pm2/package.json': named('pm2'),
      'npm/package.json': named('npm'),
      'npm/bin/npx-cli.js': "new (require('node:worker_threads').Worker)('./cli.js');",
      ...Object.fromEntries([...applications, ...launchers].map((script) => [script, SCRIPT])),
    });
  });

  async function measuredAmong(scripts) {
    const measured = [];
    for (const script of scripts) {
      const { stdout, stderr } = await startNode(['-r', 'loopscope/register', script], { cwd }).ended;
      assert.match(stdout, /^(true|false)\n$/, stderr);
      if (JSON.parse(stdout)) measured.push(script);
    }
    return measured;
  }

  it("measures an application that has a launcher's name", async () => {
    assert.deepEqual(await measuredAmong(applications), applications);
  });

  it('leaves the launchers alone, also through a link, and their workers', async () => {
    fs.symlinkSync(path.join(cwd, 'npm/bin/npm-cli.js'), path.join(cwd, 'npm-link'));
    assert.deepEqual(await measuredAmong([...launchers, 'npm-link', 'npm/bin/npx-cli.js']), []);
  });
});
