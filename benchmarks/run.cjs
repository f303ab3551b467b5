// `npm run bench [name [arguments]]`: installs the peers and Node 26, and runs the benchmarks on it.
// BENCH_NODE picks another version.
const { execFileSync } = require('node:child_process');
const os = require('node:os');
const { nodeBinary } = require('../test/support/other-nodes.js');

const ALL = [
  'accuracy',
  'overhead',
  'http',
  'naming',
  'idle',
  'interfaces',
  'start-up',
  'blame',
  'account',
  'watchdog',
  'scrape',
  'collector',
  'waits',
  'shedding',
  'recording-cost',
  'recording-size',
  'history-day',
  'history-kills',
  'scheduling-check',
  'keep-alive',
];
const [first, ...rest] = process.argv.slice(2);
const major = Number(process.env.BENCH_NODE ?? 26);
const node = nodeBinary(major);
// Node 20 cannot strip types by itself.
const flags = major < 22 ? ['--import', 'tsx'] : [];
const here = { cwd: __dirname, stdio: 'inherit' };

execFileSync('npm', ['install', '--ignore-scripts', '--loglevel=error'], here);

const version = execFileSync(node, ['--version'], { encoding: 'utf8' }).trim();
console.log(`Node ${version}, ${os.type()} ${os.arch()}, ${os.availableParallelism()} cores`);
for (const name of first ? [first] : ALL) execFileSync(node, [...flags, `${name}.ts`, ...rest], here);
