// An x64 virtual machine with Debian's kernel and no network, emulated by QEMU. Making its disk needs root.
const { execFileSync, spawnSync } = require('node:child_process');
const { createHash } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { folderWith, root } = require('../support/child.js');

const CACHE = path.join(root, 'node_modules/.cache/machines');
const PACKAGES = ['linux-image-amd64', 'busybox-static', 'bash', 'coreutils', 'dash', 'libstdc++6'];
const MODULES = ['virtio_pci', 'virtio_blk', 'crc32c_generic', 'ext4', '9pnet_virtio', '9p'];
const SHARED = 'trans=virtio,version=9p2000.L,msize=512000';

const output = (command, ...args) => execFileSync(command, args, { encoding: 'utf8' }).trim();
const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

// The first process. It mounts the disk, and hands over to the job's own script.
const initFor = (modules) => `#!/busybox sh
${modules.map((name) => `/busybox insmod /${name}`).join('\n')}
/busybox mkdir -p /dev /disk
/busybox mount -t devtmpfs none /dev
/busybox mount -t ext4 /dev/vda /disk
/busybox mount --move /dev /disk/dev
/busybox mkdir -p /disk/job
/busybox mount -t 9p -o ${SHARED} job /disk/job
exec /busybox switch_root /disk /bin/sh /job/boot
`;

// Through `cat`, so that the script has no terminal. Busybox fills in the commands that no package brought.
const BOOT = `export PATH=/usr/sbin:/usr/bin:/sbin:/bin:/busybox HOME=/root LANG=C.UTF-8
/bin/busybox mount -t proc none /proc
mkdir -p /busybox /dev/pts /dev/shm ${quoted(root)}
/bin/busybox --install -s /busybox
mount -t sysfs none /sys
mount -t cgroup2 none /sys/fs/cgroup
mount -t devpts none /dev/pts
mount -t tmpfs none /dev/shm
ln -s /proc/self/fd /dev/fd
mount -t 9p -o ${SHARED},ro,cache=loose checkout ${quoted(root)}
ip link set lo up
stty -onlcr
cd ${quoted(root)}
{ bash -e /job/script; echo $? > /job/status; } < /dev/null 2>&1 | cat
sync
poweroff -f
`;

function makeInitramfs(system, target) {
  const [version] = fs.readdirSync(path.join(system, 'lib/modules'));
  output('depmod', '--basedir', system, version);
  const needed = output('modprobe', '-d', system, '-S', version, '--show-depends', '--all', ...MODULES);
  const modules = [...new Set(needed.match(/\/\S+\.ko\S*/g))];
  const folder = folderWith({ init: initFor(modules.map((file) => path.basename(file))) });
  fs.chmodSync(path.join(folder, 'init'), 0o755);
  for (const file of [path.join(system, 'bin/busybox'), ...modules])
    fs.copyFileSync(file, path.join(folder, path.basename(file)));
  const input = fs.readdirSync(folder).join('\n');
  execFileSync('cpio', ['--quiet', '--create', '--format=newc', '-O', target], { cwd: folder, input });
  return version;
}

function makeDisk(folder, release, packages) {
  const system = path.join(folderWith(), 'system');
  const include = `--include=${[...PACKAGES, ...packages]}`;
  output('mmdebstrap', '--quiet', '--variant=extract', '--arch=amd64', include, release, system);
  const version = makeInitramfs(system, path.join(folder, 'initramfs'));
  fs.copyFileSync(path.join(system, `boot/vmlinuz-${version}`), path.join(folder, 'kernel'));
  fs.rmSync(path.join(system, 'lib/modules'), { recursive: true });
  fs.writeFileSync(path.join(system, 'etc/hosts'), '127.0.0.1 localhost\n');
  fs.writeFileSync(path.join(system, 'etc/passwd'), 'root:x:0:0::/root:/bin/bash\n');
  output('mke2fs', '-q', '-t', 'ext4', '-O', '^has_journal', '-d', system, path.join(folder, 'disk'), '6G');
  fs.rmSync(system, { recursive: true });
}

function boot(folder, script, { cpus = 1, minutes = 20, job = folderWith(), keepsChanges = false }) {
  fs.writeFileSync(path.join(job, 'boot'), BOOT);
  fs.writeFileSync(path.join(job, 'script'), script);
  const option = (file) => file.replaceAll(',', ',,');
  const share = (tag, shared) =>
    `local,mount_tag=${tag},security_model=none,multidevs=remap,path=${option(shared)}`;
  const disk = `if=virtio,format=raw,cache=unsafe,snapshot=${keepsChanges ? 'off' : 'on'}`;
  // Wine crashes on QEMU's newest CPU.
  const machine = [
    '-cpu',
    'Nehalem',
    '-smp',
    String(cpus),
    '-m',
    '4G',
    '-accel',
    `tcg,thread=${cpus > 1 ? 'multi' : 'single'},tb-size=2048`,
  ];
  const args = [
    ...machine,
    ...['-nodefaults', '-nic', 'none', '-display', 'none', '-serial', 'stdio', '-no-reboot'],
    ...['-kernel', path.join(folder, 'kernel'), '-initrd', path.join(folder, 'initramfs')],
    // Mitigations make each system call much slower to emulate.
    ...['-append', 'console=ttyS0 loglevel=1 panic=-1 mitigations=off tsc=reliable no_timer_check'],
    ...['-drive', `${disk},file=${option(path.join(folder, 'disk'))}`],
    ...['-virtfs', `${share('checkout', root)},readonly=on`, '-virtfs', share('job', job)],
  ];
  const limits = { timeout: minutes * 60_000, killSignal: 'SIGKILL' };
  const { error } = spawnSync('qemu-system-x86_64', args, {
    stdio: ['ignore', 'inherit', 'inherit'],
    ...limits,
  });
  if (error) throw error;
  return Number(fs.readFileSync(path.join(job, 'status'), 'utf8'));
}

/**
 * A machine with these Debian `packages` unpacked, on which the script `setUp` has run once. It is made when
 * first asked for. `run` boots it afresh, runs a bash script as root and gives the exit status. The script
 * starts in the checkout, which is read-only and has the same path as here. The folder `job` is its /job.
 */
function virtualMachine({ release = 'bookworm', packages = [], setUp } = {}) {
  const id = createHash('sha256').update(
    JSON.stringify([release, PACKAGES, packages, setUp, initFor(MODULES)]),
  );
  const folder = path.join(CACHE, id.digest('hex').slice(0, 12));
  if (!fs.existsSync(folder)) {
    const draft = `${folder}.draft`;
    fs.rmSync(draft, { recursive: true, force: true });
    fs.mkdirSync(draft, { recursive: true });
    makeDisk(draft, release, packages);
    if (setUp && boot(draft, setUp, { keepsChanges: true }) !== 0)
      throw new Error('The machine was not set up');
    fs.renameSync(draft, folder);
  }
  return { run: (script, options = {}) => boot(folder, script, options) };
}

module.exports = { virtualMachine, quoted };
