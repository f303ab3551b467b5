// Runs one workload, and prints what its own clock gave each part: node app.js <index> <milliseconds>
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const { CLIENTS, jobsOf } = require('./jobs.js');
const PARTS = require('./parts.js');

const THRESHOLD = 50;
const { arrival, mix } = require('./workloads.js')[process.argv[2]];
const duration = Number(process.argv[3]);
// Making a key or a database blocks too, but is no job.
const loop = require('../../dist/index.js').monitor();
const parts = loop.expect(() => Object.fromEntries(Object.keys(mix).map((name) => [name, PARTS[name]()])));
loop.stop();
const truth = Object.fromEntries(
  Object.keys(mix).map((name) => [name, { time: 0, blocked: 0, waited: 0, longestOwn: 0 }]),
);

const schedstat = fs.openSync('/proc/thread-self/schedstat');
const text = Buffer.alloc(96);
const waitForCpu = () =>
  text.latin1Slice(0, fs.readSync(schedstat, text, 0, text.length, 0)).split(' ')[1] / 1e6;

function perform(name) {
  const waitedBefore = waitForCpu();
  const start = performance.now();
  let time = 0;
  for (; time < mix[name]; time = performance.now() - start) parts[name]();
  truth[name].time += time;
  const waited = waitForCpu() - waitedBefore;
  truth[name].waited += waited;
  truth[name].longestOwn = Math.max(truth[name].longestOwn, time - waited);
  if (time >= THRESHOLD) truth[name].blocked += time;
  return 'done';
}

/** The client is another process, which is not measured. */
function load(protocol, server) {
  const args = [
    require.resolve('./client.js'),
    protocol,
    server.address().port,
    JSON.stringify(mix),
    duration,
  ];
  return once(spawn(process.execPath, args, { env: {}, stdio: 'inherit' }), 'exit');
}

async function serve(app) {
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  await load('http', server);
}

const eachClient = (run) =>
  Promise.all(Array.from({ length: CLIENTS }, (_, client) => run(jobsOf(mix, duration, client))));

const ARRIVALS = {
  express: () =>
    serve(
      require('express')().get('/:name', (request, response) => response.send(perform(request.params.name))),
    ),
  koa: () =>
    serve(
      new (require('koa'))().use(async (context) => {
        await null;
        context.body = perform(context.path.slice(1));
      }),
    ),
  async fastify() {
    const app = require('fastify')().get('/:name', async ({ params }) => perform(params.name));
    await app.listen({ host: '127.0.0.1', port: 0 });
    await load('http', app.server);
  },
  async websocket() {
    const server = new (require('ws').WebSocketServer)({ host: '127.0.0.1', port: 0 });
    server.on('connection', (socket) => socket.on('message', (name) => socket.send(perform(String(name)))));
    await once(server, 'listening');
    await load('websocket', server);
  },
  timers: () =>
    eachClient(async (jobs) => {
      for await (const name of jobs) await new Promise((done) => setImmediate(() => done(perform(name))));
    }),
  promises: () =>
    eachClient(async (jobs) => {
      for await (const name of jobs) perform(name);
    }),
  stream: () =>
    eachClient((jobs) => {
      const { Readable, Transform, promises } = require('node:stream');
      const work = new Transform({
        objectMode: true,
        transform: (name, _, done) => done(null, perform(name)),
      });
      return promises.pipeline(Readable.from(jobs), work, require('node:zlib').createGzip().resume());
    }),
  messages: () =>
    eachClient(async (jobs) => {
      const { port1, port2 } = new MessageChannel();
      port2.on('message', (name) => port2.postMessage(perform(name)));
      for await (const name of jobs) {
        port1.postMessage(name);
        await once(port1, 'message');
      }
    }),
};

ARRIVALS[arrival]().then(() => {
  console.log(JSON.stringify(truth));
  process.exit();
});
