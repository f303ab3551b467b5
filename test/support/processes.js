// Looks at other processes through /proc.
const fs = require('node:fs');

function read(pid, name) {
  try {
    return fs.readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}

const parentOf = (pid) => Number(/^PPid:\s*(\d+)/m.exec(read(pid, 'status'))?.[1]);

const childrenOf = (parent) =>
  fs
    .readdirSync('/proc')
    .map(Number)
    .filter((pid) => pid && parentOf(pid) === parent);

const collectorsOf = (parent) => childrenOf(parent).filter((pid) => read(pid, 'comm') === 'loopscope\n');

const residentMegabytes = (pid) => /VmRSS:\s*(\d+)/.exec(read(pid, 'status'))[1] / 1024;

module.exports = { childrenOf, collectorsOf, residentMegabytes };
