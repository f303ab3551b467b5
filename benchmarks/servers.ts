// The servers that the HTTP benchmarks load. Each calls `onRequest` once for a request.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { require } from './tools.ts';

const ORDERS = Array.from({ length: 20 }, (_, id) => ({
  id,
  item: `Item ${id}`,
  price: id * 1.25,
  paid: id % 2 === 0,
}));

/** Each resolves to the URL to ask for. */
export const SERVERS: Record<string, (onRequest: () => void) => Promise<string>> = {
  async hello(onRequest) {
    const server = createServer((_, response) => {
      onRequest();
      response.end('hello');
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  },
  async Fastify(onRequest) {
    const app = require('fastify')();
    app.get('/users/:id/orders', async ({ params }: { params: { id: string } }) => {
      onRequest();
      return { user: params.id, orders: await Promise.resolve(ORDERS) };
    });
    return `${await app.listen({ port: 0, host: '127.0.0.1' })}/users/7/orders`;
  },
};
