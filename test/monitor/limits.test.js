// A program that runs in a sandbox, or close to a limit, runs there with a monitor too.
const assert = require('node:assert/strict');
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { copyOfPackage, folderWith, start } = require('../support/child.js');
const { onLinux } = require('../support/systems.js');

/** It stalls, and then queues more work than the pool has threads. Without an argument it runs bare. */
const PROGRAM = `const fs = require('node:fs');
const status = (name) => Number(new RegExp(name + ':\\\\s*(\\\\d+)').exec(fs.readFileSync('/proc/self/status', 'utf8'))[1]);
const loop = process.argv[2] && require(process.argv[2]).monitor({ stallThreshold: 100 });
const stalls = [];
if (loop) loop.on('stall', (stall) => stalls.push(stall.culprit?.function));
setTimeout(function work() {
  for (const end = Date.now() + 200; Date.now() < end; );
  const hash = () => new Promise((resolve) => require('node:crypto').pbkdf2('', '', 30000, 64, 'sha512', resolve));
  setTimeout(async () => {
    let poolWait, rounds = 0;
    // On a busy machine, the first round can be over before the prober has started.
    do {
      await Promise.all(Array.from({ length: 16 }, hash));
      const pool = loop?.snapshot().threadPool;
      poolWait = pool === null ? null : pool?.delay.max;
    } while (poolWait !== null && poolWait <= 1 && ++rounds < 20);
    fs.writeSync(1, JSON.stringify({ stalls, poolWait, threads: status('Threads'), kilobytes: status('VmSize') }));
  }, 5);
}, 5);`;

async function runUnder([command, ...args], { entry = 'loopscope', cwd = folderWith(), env } = {}) {
  fs.writeFileSync(path.join(cwd, 'app.js'), PROGRAM);
  const { code, signal, stdout, stderr } = await start(
    command,
    [...args, process.execPath, 'app.js', ...(entry ? [entry] : [])],
    { cwd, env },
  ).ended;
  assert.deepEqual({ code, signal, stderr }, { code: 0, signal: null, stderr: '' });
  return JSON.parse(stdout);
}

/** Skips the test where no cgroup of version 1 can be made. */
async function withCgroup(test, controller, use) {
  const group = `/sys/fs/cgroup/${controller}/loopscope-test-${process.pid}`;
  try {
    fs.mkdirSync(group);
  } catch {
    test.skip();
  }
  await use(group).finally(() => fs.rmdirSync(group));
}

onLinux(describe)('under a seccomp filter that kills', () => {
  function denying(...calls) {
    const program = path.join(folderWith(), 'deny-calls');
    const list = calls.map((name) => `SYS_${name}`).join();
    execFileSync('cc', [`-DCALLS=${list}`, '-o', program, require.resolve('../support/deny-calls.c')]);
    return [program];
  }

  it('for process_vm_readv, stalls have their stacks and the pool is measured', async () => {
    const { stalls, poolWait } = await runUnder(denying('process_vm_readv'));
    assert.ok(stalls.includes('work') && poolWait > 1, `${stalls}; ${poolWait}`);
  });

  it('for every call that Node does not make, stacks can come from interrupts', async () => {
    const calls = ['process_vm_readv', 'timer_create', 'timer_settime', 'timer_delete', 'rt_sigtimedwait'];
    const { stalls } = await runUnder(denying(...calls), { env: { LOOPSCOPE_STACKS: 'interrupts' } });
    assert.ok(stalls.includes('work'), `${stalls}`);
  });
});

onLinux(describe)('a monitor starts no thread, and still reports stalls, where the program needs', () => {
  // How many arenas glibc reserves is otherwise a matter of chance.
  const env = { MALLOC_ARENA_MAX: '1' };
  let bare;
  before(async () => {
    bare = await runUnder(['env'], { entry: null, env });
  });

  function assertNoThreads({ stalls, poolWait, threads }) {
    assert.ok(stalls.length > 0);
    assert.deepEqual({ threads, poolWait }, { threads: bare.threads, poolWait: null });
  }

  it('most of its address space', async () => {
    assertNoThreads(await runUnder(['prlimit', `--as=${(bare.kilobytes + 100_000) * 1024}`], { env }));
  });

  it('all the tasks that its user may have', async function () {
    if (process.getuid() !== 0) return this.skip();
    const cwd = copyOfPackage();
    fs.chmodSync(path.dirname(cwd), 0o755);
    const user = 100_000 + (process.pid % 50_000);
    const limitedTo = (tasks) =>
      runUnder(['prlimit', `--nproc=${tasks}`, 'setpriv', `--reuid=${user}`], { cwd, entry: cwd });
    assertNoThreads(await limitedTo(bare.threads));
    assert.equal((await limitedTo(bare.threads + 32)).threads, bare.threads + 2);
  });

  it('all the tasks that its cgroup may have', async function () {
    await withCgroup(this, 'pids', async (group) => {
      fs.writeFileSync(`${group}/pids.max`, String(bare.threads));
      assertNoThreads(await runUnder(['sh', '-c', `echo $$ > ${group}/cgroup.procs; exec "$@"`, 'sh']));
    });
  });
});

onLinux(describe)('a CPU limit', () => {
  it('is seen when it comes after the start, in a cgroup listed under `cpuacct,cpu`', async function () {
    if (spawnSync('unshare', ['--mount', 'true']).status !== 0) return this.skip();
    await withCgroup(this, 'cpu', async (group) => {
      const cwd = folderWith({
        cgroup: `3:cpuset:/\n2:cpuacct,cpu:/${path.basename(group)}\n0::/\n`,
        'app.js': `const burn = (ms) => { for (const end = Date.now() + ms; Date.now() < end; ); };
          const loop = require('loopscope').monitor().on('stall', () => {});
          setTimeout(() => { require('fs').writeFileSync('${group}/cpu.cfs_quota_us', '20000'); burn(10); }, 100);
          setTimeout(() => { loop.on('stall', ({ throttled }) => console.log(throttled)); burn(300); }, 1400);`,
      });
      const script = `echo $$ > ${group}/cgroup.procs; mount --bind cgroup /proc/$$/cgroup && exec "$0" app.js`;
      const { stdout, stderr } = await start('unshare', ['--mount', 'sh', '-c', script, process.execPath], {
        cwd,
      }).ended;
      assert.ok(Number.parseFloat(stdout) > 50, stdout + stderr);
    });
  });
});
