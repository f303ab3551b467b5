// The parts of a container, made with the kernel's own means. They need root.
const fs = require('node:fs');
const path = require('node:path');
const { eventually } = require('./metrics.js');

const CGROUPS = '/sys/fs/cgroup';
const isVersion2 = fs.existsSync(`${CGROUPS}/cgroup.controllers`);

/**
 * Calls `use` with a new cgroup of either version. `enter` is the start of a command that runs in it. The
 * processes are in a group below the limit, as those of a pod are.
 */
async function inCgroup(controller, use) {
  if (isVersion2) fs.writeFileSync(`${CGROUPS}/cgroup.subtree_control`, `+${controller}`);
  const limited = path.join(CGROUPS, isVersion2 ? '' : controller, `loopscope-test-${process.pid}`);
  const inner = path.join(limited, 'inner');
  const file = (name) => path.join(limited, name);
  fs.mkdirSync(inner, { recursive: true });
  if (isVersion2) fs.writeFileSync(file('cgroup.subtree_control'), `+${controller}`);
  const members = () => fs.readFileSync(group.members, 'utf8').match(/\d+/g) ?? [];
  const group = {
    enter: ['sh', '-c', 'echo $$ > "$0/cgroup.procs" && exec "$@"', inner],
    stat: file(`${controller}.stat`),
    members: `${inner}/cgroup.procs`,
    /** The file and the text that allow this share of one CPU in each 100 ms. */
    cpuLimit: (share) => [file(isVersion2 ? 'cpu.max' : 'cpu.cfs_quota_us'), String(share * 100_000)],
    limitMemory(bytes) {
      fs.writeFileSync(file(isVersion2 ? 'memory.max' : 'memory.limit_in_bytes'), String(bytes));
      // Kubernetes has the kernel kill the whole container.
      if (isVersion2) fs.writeFileSync(file('memory.oom.group'), '1');
    },
    oomKills() {
      const events = fs.readFileSync(`${inner}/memory.${isVersion2 ? 'events' : 'oom_control'}`, 'utf8');
      return Number(/^oom_kill (\d+)/m.exec(events)[1]);
    },
    untilEmpty: () => eventually(() => members().length === 0),
  };
  try {
    return await use(group);
  } finally {
    for (const pid of members()) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch {
        // It has just ended.
      }
    }
    await group.untilEmpty();
    for (const folder of [inner, limited]) fs.rmdirSync(folder);
  }
}

/** The start of a command that runs as PID 1 with no privileges. It can write only to /dev/shm and `volume`. */
function asPid1(user, volume) {
  const script = `{ [ -z "$0" ] || mount --bind "$0" "$0"; } && mount -t tmpfs -o size=64m none /dev/shm &&
    mount -o remount,bind,ro / &&
    exec setpriv --reuid ${user} --regid ${user} --clear-groups --no-new-privs --bounding-set -all "$@"`;
  const namespaces = ['--mount', '--pid', '--fork', '--mount-proc', '--kill-child'];
  return ['unshare', ...namespaces, 'sh', '-c', script, volume ?? ''];
}

module.exports = { inCgroup, asPid1 };
