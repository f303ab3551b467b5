// Looks at other processes through /proc.
const fs = require('node:fs');
const { PROC } = require('./kit.js');

function read(pid, name) {
  try {
    return fs.readFileSync(`${PROC}/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}

/** A field of its status file. */
const statusOf = (pid, name) => new RegExp(`^${name}:\\s*(.*)`, 'm').exec(read(pid, 'status'))?.[1];

const parentOf = (pid) => Number(statusOf(pid, 'PPid'));

const childrenOf = (parent) =>
  fs
    .readdirSync(PROC)
    .map(Number)
    .filter((pid) => pid && parentOf(pid) === parent);

const collectorsOf = (parent) => childrenOf(parent).filter((pid) => read(pid, 'comm') === 'loopscope\n');

const residentMegabytes = (pid) => Number.parseInt(statusOf(pid, 'VmRSS'), 10) / 1024;

/** One that this process may use, as an argument for `taskset`. */
const firstCpu = () => /\d+/.exec(statusOf('self', 'Cpus_allowed_list'))[0];

module.exports = { childrenOf, collectorsOf, firstCpu, residentMegabytes, statusOf };
