// The servers of http.ts: `node http-server.cjs NAME` prints its port. Each answers /users/7/orders.
const http = require('node:http');

const ORDERS = Array.from({ length: 20 }, (_, id) => ({
  id,
  item: `Item ${id}`,
  price: id * 1.25,
  paid: id % 2 === 0,
}));
const ROUTE = '/users/:id/orders';
const ordersOf = async ({ params }) => ({ user: params.id, orders: await ORDERS });

const SERVERS = {
  hello: () => http.createServer((_, response) => response.end('hello')),
  async fastify() {
    const app = require('fastify')().get(ROUTE, ordersOf);
    await app.ready();
    return app.server;
  },
  'json-server'() {
    const { create, defaults, router } = require('json-server');
    const orders = ORDERS.map((order) => ({ ...order, userId: 7 }));
    return http.createServer(
      create().use(defaults({ logger: false }), router({ users: [{ id: 7 }], orders })),
    );
  },
  express: () =>
    http.createServer(
      require('express')().get(ROUTE, async (request, response) => response.json(await ordersOf(request))),
    ),
};

Promise.resolve(SERVERS[process.argv[2]]()).then((server) => {
  // A connection must outlast the turns of the other servers.
  server.keepAliveTimeout = 600_000;
  server.listen(0, '127.0.0.1', () => console.log(server.address().port));
});
// It ends with the benchmark, however that ends.
process.stdin.on('data', () => gc()).on('end', () => process.exit());
