const assert = require('node:assert/strict');
const { inChild } = require('../support/child.js');
const { EXPRESS_ROUTES, expressRoutes, routesOf, support } = require('../support/requests.js');

const run = (program, flags) => inChild(program, { input: { support, express: 'express' }, flags });

describe("a stall's request", () => {
  it('is the whole pattern in Express, through routers, applications, errors and body parsing', async () => {
    assert.deepEqual(routesOf(await run(expressRoutes)), EXPRESS_ROUTES);
  });

  it('is the pattern in Fastify, with its prefix, also in body parsing and after await', async () => {
    const stalls = await run(async ({ dependency, sleep, input }) => {
      const { watchRequests, burn, get, post } = require(input.support);
      const stalls = watchRequests();
      const app = dependency('fastify')();
      app.addContentTypeParser('application/json', { parseAs: 'string' }, function blocks(_, text, done) {
        burn();
        done(null, text);
      });
      const routes = async (scope) => {
        scope.post('/import/:kind', async () => 'ok');
        scope.get('/orders/:order', async function blocks() {
          await sleep(2);
          await app.inject({ method: 'POST', url: '/shops/1/import/csv' });
          burn();
          return 'ok';
        });
      };
      await app.register(routes, { prefix: '/shops/:shop' }).listen({ port: 0, host: '127.0.0.1' });
      await post(app.server.address().port, '/shops/1/import/csv');
      await get(app.server.address().port, '/shops/1/orders/2?token=secret');
      await app.close();
      return stalls;
    });
    assert.deepEqual(routesOf(stalls), ['POST /shops/:shop/import/:kind', 'GET /shops/:shop/orders/:order']);
  });

  it('is counted under its own mount, when one router has several', async () => {
    const mounts = ['/2024', '/2025', '/users/me', '/users/0', '/users/:user'];
    const bases = ['/2024', '/2025', '/users/7', '/users/8', '/users/0', '/users/me', '/users/9', '/2024'];
    const names = await inChild(
      async ({ dependency, input }) => {
        const { requestContext, get, listen } = require(input.support);
        const names = [];
        requestContext().onAnswer = (store) => names.push(store.name());
        const express = dependency('express');
        const orders = express.Router().get('/orders', (_, response) => response.end());
        const app = input.mounts.reduce((each, mount) => each.use(mount, orders), express());
        const port = await listen(require('node:http').createServer(app));
        for (const base of input.bases) await get(port, `${base}/orders`);
        return names;
      },
      { input: { support, mounts, bases } },
    );
    assert.deepEqual(
      names,
      bases.map((base) => `GET ${mounts.includes(base) ? base : '/users/:user'}/orders`),
    );
  });

  it('is the bare path in plain http, in every listener of a kept-alive or pipelined connection', async () => {
    const stalls = await run(async ({ sleep, input }) => {
      const { watchRequests, burn, exchange, head, get, post, listen } = require(input.support);
      const stalls = watchRequests();
      const blocks = () => burn();
      const port = await listen(
        require('node:http').createServer(async (request, response) => {
          const event = /data|end/.exec(request.url)?.[0];
          if (event)
            request
              .once(event, blocks)
              .on('end', () => response.end())
              .resume();
          else if (request.url === '/quick') response.end();
          else if (request.url === '/after') response.end() && blocks();
          else await sleep(5).then(() => response.end(blocks()));
        }),
      );
      await post(port, '/data?secret');
      await post(port, '/end#secret');
      await get(port, 'http://user:secret@host/proxied?secret');
      await get(port, '/after');
      const last = head('GET /quick', 'Connection: close');
      await exchange(port, head('GET /quick') + head('GET /pipelined') + head('GET /quick') + last);
      await exchange(port, head('GET /quick'), head('GET /end/kept-alive'), last);
      return stalls;
    });
    const expected = [
      'POST /data',
      'POST /end',
      'GET /proxied',
      'GET /after',
      'GET /pipelined',
      'GET /end/kept-alive',
    ];
    assert.deepEqual(routesOf(stalls), expected);
  });

  it('is never another of 64 interleaved requests', async () => {
    const { stalls, blocked } = await run(async ({ sleep, turn, input }) => {
      const { watchRequests, burn, get, listen, traceparent } = require(input.support);
      const stalls = watchRequests();
      const blocked = [];
      let arrived = 0;
      let turnsLeft = Infinity;
      const server = require('node:http').createServer(async function blocks({ url, headers }, response) {
        const trace = headers.traceparent.split('-')[1];
        if (++arrived === 64) turnsLeft = 16 * 5;
        for (const number = Number(url.slice(1)); turnsLeft > 0; await turn()) {
          await null;
          if (number === 0) turnsLeft--;
          if (turnsLeft % 5 !== 2 || number !== (turnsLeft * 7) % 64 || blocked.includes(trace)) continue;
          blocked.push(trace);
          burn();
        }
        response.end();
      });
      const port = await listen(server);
      await Promise.all(
        Array.from({ length: 64 }, (_, number) => get(port, `/${number}`, traceparent(number))),
      );
      await sleep(1);
      return { stalls, blocked };
    });
    assert.ok(blocked.length >= 15);
    assert.deepEqual(
      stalls.map(({ traceId }) => traceId),
      blocked,
    );
  });

  it('is none for a timer left behind by a request, answered or dropped, and that request is collected', async () => {
    const { stalls, alive } = await run(
      async ({ sleep, turn, input }) => {
        const { watchRequests, burn, get, listen } = require(input.support);
        const stalls = watchRequests();
        const requests = [];
        const jobs = [];
        const startWorker = () => setInterval(() => jobs.pop()?.(), 5).unref();
        const port = await listen(
          require('node:http').createServer((request, response) => {
            requests.push(new WeakRef(request));
            request.worker = startWorker();
            if (request.url === '/answered') response.end();
            else request.socket.destroy();
          }),
        );
        for (const url of ['/answered', '/dropped']) {
          await get(port, url);
          await sleep(5);
        }
        for (let count = 0; count < 4; count++) {
          jobs.push(function blocks() {
            burn();
          });
          while (jobs.length > 0) await sleep(7);
          await turn();
        }
        await sleep(5);
        gc();
        return { stalls, alive: requests.map((request) => request.deref() !== undefined) };
      },
      ['--expose-gc'],
    );
    assert.deepEqual(routesOf(stalls), [null, null, null, null]);
    assert.deepEqual(alive, [false, false]);
  });

  it("loads no HTTP module by itself, and survives a request's getters that throw", async () => {
    const { loaded, stalls, answer } = await run(async ({ input }) => {
      const { watchRequests, burn, get, listen } = require(input.support);
      const stalls = watchRequests();
      const loaded = process.moduleLoadList.filter((name) => /^NativeModule _?http/.test(name));
      const server = require('node:http').createServer(function blocks(request, response) {
        Object.defineProperty(request, 'route', { get: () => require('node:assert').fail() });
        burn();
        response.end('fine');
      });
      return { loaded, answer: await get(await listen(server), '/a'), stalls };
    });
    assert.deepEqual([loaded, routesOf(stalls)], [[], ['GET /a']]);
    assert.match(answer, /fine$/);
  });

  it('hides no stall that comes while a sample is given its request', async () => {
    const stalls = await run(async ({ doze, sleep, input }) => {
      const { watchRequests, burn, get, listen } = require(input.support);
      const durations = [];
      watchRequests(800, ({ duration }) => durations.push(duration));
      const server = require('node:http').createServer(async (request, response) => {
        let held = false;
        Object.defineProperty(request, 'route', {
          get() {
            held ||= doze(900);
            return undefined;
          },
        });
        for (; !held; await sleep(1)) burn(15);
        response.end();
      });
      await get(await listen(server), '/');
      return durations;
    });
    assert.ok(
      stalls.some((duration) => duration >= 900),
      stalls.join(),
    );
  });
});
