// `node servers.js NAME` starts one server, and prints its port. Each has a call for each kind in work.js.
const { once } = require('node:events');
const http = require('node:http');
const work = require('./work.js');

const HOST = '127.0.0.1';
const KINDS = Object.keys(work);
const byKind = (make) => Object.fromEntries(KINDS.map((kind) => [kind, make(kind)]));
const answer = (kind) => work[kind]().then(() => 'ok');
const typeDefs = `type Query { ${KINDS.map((kind) => `${kind}: String`).join(' ')} }`;
const resolvers = { Query: byKind((kind) => () => answer(kind)) };

async function listen(server) {
  await once(server.listen(0, HOST), 'listening');
  return server.address().port;
}

function honoServer({ Hono }, { createAdaptorServer }) {
  const shop = new Hono();
  for (const kind of KINDS) shop.get(`/${kind}/:order`, async (context) => context.text(await answer(kind)));
  const app = new Hono().use((_, next) => next()).route('/shops/:shop', shop);
  return listen(createAdaptorServer(app));
}

const SERVERS = {
  express() {
    const express = require('express');
    const shop = express.Router();
    for (const kind of KINDS)
      shop.get(`/${kind}/:order`, async (_, response) => response.send(await answer(kind)));
    return listen(http.createServer(express().use('/shops/:shop', shop)));
  },
  fastify(options) {
    const app = require('fastify')(options);
    for (const kind of KINDS) app.get(`/shops/:shop/${kind}/:order`, () => answer(kind));
    return app.ready().then(() => listen(app.server));
  },
  'fastify over HTTP/2': () => SERVERS.fastify({ http2: true }),
  'koa-mount'() {
    const [Koa, mount, { Router }] = ['koa', 'koa-mount', '@koa/router'].map(require);
    const router = new Router();
    for (const kind of KINDS)
      router.get(`/:shop/${kind}/:order`, async (context) => {
        context.body = await answer(kind);
      });
    return listen(
      http.createServer(new Koa().use(mount('/shops', new Koa().use(router.routes()))).callback()),
    );
  },
  'hono, required': () => honoServer(require('hono'), require('@hono/node-server')),
  'hono, imported': async () => honoServer(await import('hono'), await import('@hono/node-server')),
  'node:http': () =>
    listen(http.createServer(async ({ url }, response) => response.end(await answer(url.split('/')[3])))),
  'node:http2': () =>
    listen(
      require('node:http2')
        .createServer()
        .on('stream', async (stream, headers) => stream.end(await answer(headers[':path'].split('/')[3]))),
    ),
  yoga() {
    const { createSchema, createYoga } = require('graphql-yoga');
    return listen(http.createServer(createYoga({ schema: createSchema({ typeDefs, resolvers }) })));
  },
  async apollo() {
    const { ApolloServer } = require('@apollo/server');
    const { startStandaloneServer } = require('@apollo/server/standalone');
    const server = new ApolloServer({ typeDefs, resolvers });
    return new URL((await startStandaloneServer(server, { listen: { port: 0, host: HOST } })).url).port;
  },
  async mercurius() {
    const app = require('fastify')().register(require('mercurius'), { schema: typeDefs, resolvers });
    await app.ready();
    return listen(app.server);
  },
  grpc() {
    const { Server, ServerCredentials } = require('@grpc/grpc-js');
    const server = new Server();
    const same = (bytes) => bytes;
    server.addService(
      byKind((kind) => ({
        path: `/shop.v1.Orders/${kind}`,
        requestDeserialize: same,
        responseSerialize: same,
      })),
      byKind((kind) => async (_, done) => done(null, Buffer.from(await answer(kind)))),
    );
    const bind = require('node:util').promisify(server.bindAsync.bind(server));
    return bind(`${HOST}:0`, ServerCredentials.createInsecure());
  },
  'socket.io'() {
    const server = http.createServer();
    new (require('socket.io').Server)(server).on('connection', (socket) => {
      for (const kind of KINDS) socket.on(kind, async (done) => done(await answer(kind)));
    });
    return listen(server);
  },
  bullmq() {
    const connection = { host: HOST, port: process.env.REDIS_PORT };
    new (require('bullmq').Worker)('orders', ({ name }) => answer(name), { connection, concurrency: 64 });
    return connection.port;
  },
  async next() {
    // Pages are bundled, which would take the names off the functions.
    globalThis.answer = answer;
    const app = require('next')({ dir: `${__dirname}/next` });
    await app.prepare();
    return listen(http.createServer(app.getRequestHandler()));
  },
};

Promise.resolve(SERVERS[process.argv[2]]()).then((port) => console.log(`port ${port}`));
process.stdin.resume().on('end', () => process.exit());
