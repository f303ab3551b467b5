// Reads Prometheus's text format strictly, and runs applications under loopscope/register.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const http = require('node:http');
const { text } = require('node:stream/consumers');
const { setTimeout: sleep } = require('node:timers/promises');
const { folderWith, startNode } = require('./child.js');

const LABEL = /(\w+)="((?:[^"\\\n]|\\[\\"n])*)"/g;
const SAMPLE = new RegExp(`^(?<name>\\w+)(?:\\{(?<labels>(?:${LABEL.source},?)+)\\})? (?<value>\\S+)$`);

function parseMetrics(exposition) {
  const lines = exposition.split('\n').filter((line) => line !== '' && !line.startsWith('#'));
  const samples = lines.map((line) => {
    const { name, labels = '', value } = SAMPLE.exec(line)?.groups ?? assert.fail(`not a sample: ${line}`);
    const pairs = Array.from(labels.matchAll(LABEL), ([, key, escaped]) => [
      key,
      escaped.replace(/\\(.)/g, (_, character) => (character === 'n' ? '\n' : character)),
    ]);
    return { series: `${name}{${labels}}`, name, labels: Object.fromEntries(pairs), value: Number(value) };
  });
  assert.equal(new Set(samples.map(({ series }) => series)).size, samples.length, 'a series is repeated');

  const select = (name, wanted = {}) =>
    samples.filter(
      (sample) =>
        sample.name === name && Object.entries(wanted).every(([key, value]) => sample.labels[key] === value),
    );
  const sum = (name, wanted) => {
    const found = select(name, wanted);
    assert.ok(found.length > 0, `no ${name} with ${JSON.stringify(wanted)}`);
    return found.reduce((total, { value }) => total + value, 0);
  };
  /** Those of the threads that `name` is reported for, as "process/thread". */
  const threads = (name = 'loopscope_pid') =>
    select(name)
      .map(({ labels }) => `${labels.process}/${labels.thread}`)
      .sort();
  return { samples, select, sum, threads };
}

async function request(url, options) {
  const [response] = await once(http.request(url, { agent: false, ...options }).end(), 'response');
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

/** Resolves to the first truthy result of `look`. */
async function eventually(look, limit = 30_000) {
  for (const deadline = Date.now() + limit; Date.now() < deadline; await sleep(25)) {
    const result = await look();
    if (result) return result;
  }
  assert.fail(`never came true: ${look}`);
}

/** A loopback server that holds a port. */
async function occupyPort(listener) {
  const server = http.createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { port: server.address().port, release: () => once(server.close(), 'close') };
}

/** Source text that gives an application `spin`, `doze` and the rest of ./kit.js. */
const KIT = `const { spin, doze, sleep, inPoll } = require(${JSON.stringify(require.resolve('./kit.js'))});`;

/** Starts the first of `files`. A function stands for a script that calls it, with KIT in scope. */
function startRegistered(files, { flags = ['--require', 'loopscope/register'], ...options } = {}) {
  const sources = Object.entries(files).map(([name, source]) => [
    name,
    typeof source === 'function' ? `${KIT}\n(${source})({ spin, doze, sleep, inPoll });\n` : source,
  ]);
  const cwd = folderWith(Object.fromEntries(sources));
  const running = startNode([...flags, sources[0][0]], { cwd, ...options });
  let listening;
  const url = async () => {
    listening ??= running.printed(/"port":(\d+)/);
    return `http://127.0.0.1:${(await listening)[1]}/metrics`;
  };
  const scrape = async () => parseMetrics((await request(await url())).body);
  const scrapeUntil = (holds) => eventually(() => scrape().then((metrics) => holds(metrics) && metrics));
  return { ...running, cwd, url, scrape, scrapeUntil };
}

/** The lines of a stream, each of which must be JSON. */
const logLines = (output) => output.split('\n').filter(Boolean).map(JSON.parse);

/** Four cluster workers. The second blocks for BLOCK ms at a time, and each lasts until stdin closes. */
function clusterOfFour({ doze }) {
  const cluster = require('node:cluster');
  if (cluster.isPrimary) {
    for (let count = 0; count < 4; count++) cluster.fork();
    process.stdin.on('end', () => process.exit()).resume();
  } else if (cluster.worker.id === 2) {
    // A hair under BLOCK, so that oversleeping does not carry it into the next bucket.
    const block = () => {
      console.log('blocked', doze(process.env.BLOCK * 0.97));
      setTimeout(block, 100);
    };
    setTimeout(block, 100);
  } else if (cluster.worker.id === 3 && process.env.TRAFFIC) {
    // Rare and short, so that this worker's delay stays under the alert's limit.
    const server = require('node:http').createServer((_, response) => response.end(String(doze(60))));
    const call = () =>
      require('node:http').get(
        { host: '127.0.0.1', port: server.address().port, path: '/orders/1', agent: false },
        (response) => response.resume(),
      );
    server.listen({ host: '127.0.0.1', port: 0, exclusive: true }, () => setInterval(call, 2000));
    setInterval(() => require('node:fs').stat('.', () => {}), 50);
  }
}

/** Every public figure of a Snapshot, whether a field or a getter. */
function figuresOf(snapshot) {
  const descriptors = Object.getOwnPropertyDescriptors(Object.getPrototypeOf(snapshot));
  return [
    ...Object.keys(snapshot),
    ...Object.keys(descriptors).filter((name) => descriptors[name].get),
  ].sort();
}

module.exports = {
  parseMetrics,
  request,
  eventually,
  occupyPort,
  startRegistered,
  logLines,
  clusterOfFour,
  figuresOf,
};
