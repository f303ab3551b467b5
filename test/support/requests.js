// For programs that serve requests: records each stall's request as `register` would.
const { once } = require('node:events');
const net = require('node:net');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const built = (name) => require(path.join(__dirname, '../../build-lib', name));

const requestContext = () => built('monitor/requests/requests.js').requestContext();

/** Returns the list that gets the `context` of each block in a function whose name starts with "blocks". */
function watchRequests(stallThreshold = 25, onStall = () => {}) {
  const { Monitor } = built('monitor/monitor.js');
  const { Probe } = built('monitor/probe.js');
  const context = requestContext();
  const stalls = [];
  new Monitor(Probe.shared(), { stallThreshold, timers: false, profile: false, context }).on(
    'stall',
    (stall) => {
      onStall(stall);
      for (const { stack, causes, context } of stall.blocks.toSorted(
        (one, other) => one.start - other.start,
      )) {
        const name = stack.find((frame) => frame.function.startsWith('blocks'))?.function;
        if (name && causes.cpu > stallThreshold / 2) stalls.push({ name, ...context });
      }
    },
  );
  return stalls;
}

/** Uses `ms` of CPU time, so that it is sampled however busy the machine is. */
function burn(ms = 45) {
  // The CPU time is that of all threads, so it can run ahead of the clock.
  const [start, began] = [process.cpuUsage(), performance.now()];
  while (process.cpuUsage(start).user < ms * 1000 || performance.now() - began < ms)
    for (let i = 0; i < 1e5; i++);
}

/** Writes each of `parts` in turn to one connection, and resolves to all that comes back. */
async function exchange(port, ...parts) {
  const socket = net.connect(port, '127.0.0.1').setEncoding('latin1');
  let text = '';
  socket.on('data', (chunk) => {
    text += chunk;
  });
  const closed = once(socket, 'close');
  for (const part of parts) {
    socket.write(part);
    await sleep(10);
  }
  await closed;
  return text;
}

const head = (line, ...headers) => [`${line} HTTP/1.1`, 'Host: a', ...headers, '\r\n'].join('\r\n');
const get = (port, url, ...headers) => exchange(port, head(`GET ${url}`, 'Connection: close', ...headers));
const traceparent = (number) => `traceparent: 00-${String(number).padStart(32, 'a')}-00f067aa0ba902b7-01`;

/** The body comes after the headers, in two parts. */
function post(port, url, body = '{"a":1}') {
  const headers = ['Connection: close', 'Content-Type: application/json', `Content-Length: ${body.length}`];
  return exchange(port, head(`POST ${url}`, ...headers), body.slice(0, 2), body.slice(2));
}

async function listen(server) {
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return server.address().port;
}

const routesOf = (stalls) => stalls.map(({ method, route }) => (method ? `${method} ${route}` : null));

/** The same cases for each version of Express. */
async function expressRoutes({ dependency, sleep, input }) {
  const { watchRequests, burn, get, post, listen } = require(input.support);
  const stalls = watchRequests();
  const express = dependency(input.express);
  const blocks = (_, response) => {
    burn();
    response.end();
  };
  const blocksLater = async (_, response) => {
    await sleep(2);
    burn();
    response.end();
  };
  const blocksAndFails = () => {
    burn();
    throw new Error('failed');
  };
  const blocksInParser = (key, value) => (key === '' ? (burn() ?? value) : value);
  const orders = express
    .Router()
    .get('/:order', blocksLater)
    .get('/', blocks)
    .get('/:order/x', blocksAndFails);
  const app = express()
    .use((request, _, next) => {
      request.url = request.url.replace('/old/', '/v1/users/me/orders/');
      next();
    })
    .use('/files', blocks)
    .post('/import/:kind', express.json({ reviver: blocksInParser }), (_, response) => response.end())
    .use('/v:version', express.Router().use('/users/:user/orders', orders))
    .use('/shops/:shop', express().use('/orders', orders))
    .use('/teams/:team', express.Router().use('/admin', express().get('/users/:user', blocks)))
    .use(['/east', '/west'], express().get('/u/:name', blocks))
    .use('/called/:tenant', (request, response, next) => orders(request, response, next))
    .use('/failing/:tenant', express().get('/items/:item', blocksAndFails))
    .get(['/one/:a', '/two/:b'], blocks)
    .use((_error, _request, response, _next) => response.end());
  const port = await listen(require('node:http').createServer(app));
  await post(port, '/import/csv?key=secret');
  for (const url of [
    '/v2/users/s/orders/7?a=b',
    '/v2/users/a%20b/orders',
    '/v2/users/2/orders/7/x',
    '/shops/9/orders/7',
    '/files/a.txt?b',
    '/teams/red/admin/users/ann',
    '/west/u/ann',
    '/called/acme/seven',
    '/failing/acme/items/hat',
    '/two/ann',
    '/old/seven',
  ])
    await get(port, url);
  return stalls;
}

const EXPRESS_ROUTES = [
  'POST /import/:kind',
  'GET /v:version/users/:user/orders/:order',
  'GET /v:version/users/:user/orders',
  'GET /v:version/users/:user/orders/:order/x',
  'GET /shops/:shop/orders/:order',
  'GET /files/a.txt',
  'GET /teams/:team/admin/users/:user',
  'GET /west/u/:name',
  'GET /called/:tenant/:order',
  'GET /failing/:tenant/items/:item',
  'GET /two/:b',
  'GET /v:version/users/:user/orders/:order',
];

module.exports = {
  requestContext,
  support: __filename,
  watchRequests,
  burn,
  exchange,
  head,
  get,
  post,
  traceparent,
  listen,
  routesOf,
  expressRoutes,
  EXPRESS_ROUTES,
};
