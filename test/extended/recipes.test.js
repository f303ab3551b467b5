// The files of examples/deploy, each run as far as a machine with no container runtime and no service manager can.
const assert = require('node:assert/strict');
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const yaml = require('js-yaml');
const { cli, folderWith, root, start, startNode } = require('../support/child.js');
const { projectWithCopy } = require('../support/consumer.js');
const { asPid1 } = require('../support/containers.js');
const { eventually, logLines, occupyPort, parseMetrics, request } = require('../support/metrics.js');
const { childrenOf } = require('../support/processes.js');

const recipe = (name) => path.join(root, 'examples/deploy', name);
const read = (name) => fs.readFileSync(recipe(name), 'utf8');
const settingsIn = (name, pattern) =>
  Object.fromEntries(Array.from(read(name).matchAll(pattern), ([, key, value]) => [key, value]));

const BLOCK = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400)';
const APP = `process.stdin.on('data', function exportOrders() { ${BLOCK}; });`;

/** Starts APP as the command says, on loopback and with `history` for its folder, and has it stall. */
async function stalled([command, ...args], env, history) {
  const cwd = projectWithCopy({ addon: true });
  fs.writeFileSync(path.join(cwd, 'app.js'), APP);
  for (const folder of [cwd, path.dirname(cwd), path.dirname(history)]) fs.chmodSync(folder, 0o755);
  const local = { LOOPSCOPE_HOST: '127.0.0.1', LOOPSCOPE_PORT: '0', LOOPSCOPE_DIR: history };
  const app = start(command, args, { cwd, env: { ...env, ...local } });
  const [, port] = await app.printed(/"port":(\d+)/);
  app.child.stdin.write('\n');
  await app.printed(/"type":"stall".*exportOrders/);
  const { sum } = parseMetrics((await request(`http://127.0.0.1:${port}/metrics`)).body);
  assert.ok(sum('loopscope_stalls_total', { cause: 'sync-wait' }) >= 1);
  await eventually(() => reportOf(history).then((text) => text.includes('exportOrders')));
  return app;
}

const reportOf = async (history) => {
  const { stdout, stderr } = await cli(['report', history], { cwd: folderWith() });
  return stdout + stderr;
};

describe('the recipe for', function () {
  this.timeout(240_000);

  it('Docker and Kubernetes works as an unprivileged PID 1 on a read-only root, and keeps its history when killed', async () => {
    const env = settingsIn('Dockerfile', /^ENV (\w+)="?([^"\n]*)/gm);
    const command = JSON.parse(/^CMD (.*)/m.exec(read('Dockerfile'))[1]);
    const { ports, volumeMounts, securityContext } = yaml.load(read('kubernetes.yaml')).spec.template.spec
      .containers[0];
    assert.deepEqual(
      [String(ports[0].containerPort), volumeMounts[0].mountPath],
      [env.LOOPSCOPE_PORT, env.LOOPSCOPE_DIR],
    );

    const [volume, user] = [folderWith(), securityContext.runAsUser];
    fs.chownSync(volume, user, user);
    const app = await stalled([...asPid1(user, volume), ...command], env, volume);
    process.kill(childrenOf(app.child.pid)[0], 'SIGKILL');
    const lines = logLines((await app.ended).stderr.replace(/^unshare.*/m, ''));
    assert.deepEqual([...new Set(lines.map(({ pid }) => pid))], [1]);
    assert.deepEqual(
      lines.filter(({ type }) => type === 'warning'),
      [],
    );
    assert.match(await reportOf(volume), /exportOrders/);
  });

  it('systemd is a valid unit, and works with only the system calls that its filter allows', async () => {
    const verified = spawnSync('systemd-analyze', ['verify', recipe('app.service')], { encoding: 'utf8' });
    assert.deepEqual([verified.status, verified.stderr], [0, '']);

    const callsOf = (group) =>
      execFileSync('systemd-analyze', ['syscall-filter', group], { encoding: 'utf8' })
        .match(/(?<=^ +)[@\w-]+$/gm)
        .flatMap((name) => (name.startsWith('@') ? callsOf(name) : name));
    const { SystemCallFilter, ExecStart } = settingsIn('app.service', /^(\w+)=(.*)/gm);
    const allowed = new Set(callsOf(SystemCallFilter));
    const macros = execFileSync('cc', ['-dM', '-E', '-'], {
      input: '#include <sys/syscall.h>',
      encoding: 'utf8',
    });
    const denied = macros.match(/\bSYS_\w+/g).filter((name) => !allowed.has(name.slice('SYS_'.length)));
    assert.ok(denied.includes('SYS_ptrace'));
    const filter = path.join(folderWith(), 'deny-calls');
    execFileSync('cc', [`-DCALLS=${denied}`, '-o', filter, path.join(root, 'test/support/deny-calls.c')]);

    const env = settingsIn('app.service', /^Environment="(\w+)=(.*)"/gm);
    const app = await stalled([filter, ...ExecStart.split(' ')], env, folderWith());
    app.child.stdin.end();
    const { code, stderr } = await app.ended;
    assert.deepEqual([code, logLines(stderr).filter(({ type }) => type === 'warning')], [0, []]);
  });

  it('Next.js puts loopscope in its standalone output, and start-up is no block', async () => {
    const cwd = projectWithCopy({ addon: true });
    const env = { NEXT_TELEMETRY_DISABLED: '1', npm_config_prefer_offline: 'true' };
    const succeed = async (command, ...args) => {
      const { code, stderr } = await start(command, args, { cwd, env, timeout: 110_000 }).ended;
      assert.equal(code, 0, stderr);
    };
    const ours = path.join(cwd, 'node_modules/loopscope');
    fs.renameSync(ours, path.join(cwd, 'aside'));
    const packages = ['next', 'react', 'react-dom'].map(
      (name) => `${name}@${require(`${name}/package.json`).version}`,
    );
    await succeed('npm', 'install', '--ignore-scripts', '--no-audit', ...packages);
    fs.renameSync(path.join(cwd, 'aside'), ours);
    const files = folderWith({
      'next.config.js': read('next.config.js'),
      'node_modules/slow-to-load/index.js': `exports.waited = ${BLOCK};`,
      'instrumentation.js':
        "import { waited } from 'slow-to-load'; export const register = () => console.log(waited);",
      'pages/api/orders/[id].js': `export default (_, response) => response.end(${BLOCK});`,
    });
    fs.cpSync(files, cwd, { recursive: true });
    await succeed(process.execPath, 'node_modules/next/dist/bin/next', 'build');

    const deployed = `${cwd}-deployed`;
    fs.renameSync(path.join(cwd, '.next/standalone'), deployed);
    const { port, release } = await occupyPort();
    await release();
    const app = startNode(['server.js'], {
      cwd: deployed,
      env: { ...env, NODE_OPTIONS: '--require loopscope/register', HOSTNAME: '127.0.0.1', PORT: port },
    });
    await app.printed(/timed-out/);
    await request(`http://127.0.0.1:${port}/api/orders/7`);
    await app.printed(/"route":"\/api\/orders\/\[id\]".*"cause":"sync-wait"/);
    app.child.kill('SIGKILL');
    const slept = logLines((await app.ended).stderr).filter(({ causes }) => causes?.['sync-wait'] > 200);
    assert.deepEqual(
      slept.filter(({ context }) => !context),
      [],
    );
  });
});
