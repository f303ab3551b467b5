// The server of request-context.ts. It is plain JavaScript, so that every supported Node runs it.
const assert = require('node:assert');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { createServer } = require('node:http');
const { Duplex } = require('node:stream');
const { setImmediate: turn } = require('node:timers/promises');
const { Monitor } = require('../build-lib/monitor/monitor.js');
const { Probe } = require('../build-lib/monitor/probe.js');
const { requestContext } = require('../build-lib/monitor/requests/requests.js');

const BATCH = 16;
const WARM_UP_BATCHES = 1000;
const BATCHES = 800;

let requests = 0;
const answer = () => ({ hello: 'world', even: ++requests % 2 });

const APPS = {
  express: () => require('express')().get('/users/:id', async (_, response) => response.json(answer())),
  async fastify() {
    const app = require('fastify')().get('/users/:id', async () => answer());
    await app.ready();
    return app.routing;
  },
};

const SIDES = {
  off: () => undefined,
  // The least that any AsyncLocalStorage for each request costs.
  storage() {
    const storage = new (require('node:async_hooks').AsyncLocalStorage)();
    require('node:diagnostics_channel').subscribe('http.server.request.start', () => storage.enterWith({}));
  },
  on: requestContext,
};

/** The CPU time of a request over real sockets, the kernel's included. */
async function underWrk(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}/users/1`;
  const [before, start] = [requests, process.cpuUsage()];
  await once(spawn('wrk', ['-t1', '-c64', '-d2s', url], { stdio: 'ignore' }), 'exit');
  const { user, system } = process.cpuUsage(start);
  return (user + system) / (requests - before);
}

/** The time of a request over streams in memory. A batch is short, so most are not interrupted. */
async function inMemory(server) {
  const request = Buffer.from('GET /users/1 HTTP/1.1\r\nHost: a\r\n\r\n');
  const discard = (...args) => args.at(-1)();
  const sockets = Array.from(
    { length: BATCH },
    () => new Duplex({ read() {}, write: discard, writev: discard }),
  );
  for (const socket of sockets) server.emit('connection', socket);
  const times = [];
  while (times.length < WARM_UP_BATCHES + BATCHES) {
    const start = performance.now();
    for (const socket of sockets) socket.push(request);
    await turn();
    times.push(((performance.now() - start) * 1000) / BATCH);
  }
  assert.equal(requests, times.length * BATCH);
  return times.slice(WARM_UP_BATCHES).sort((a, b) => a - b)[BATCHES / 4];
}

async function main(framework, side, real) {
  const settings = { stallThreshold: 50, timers: true, profile: false, context: SIDES[side]() };
  new Monitor(Probe.shared(), settings).on('stall', () => {});
  const server = createServer(await APPS[framework]());
  const memory = await inMemory(server);
  console.log(JSON.stringify({ memory, sockets: real && (await underWrk(server)) }));
  process.exit();
}

main(...process.argv.slice(2));
