const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { folderWith, inChild, root, start, startNode } = require('../support/child.js');
const { logLines } = require('../support/metrics.js');
const { EXPRESS_ROUTES, expressRoutes, get, routesOf, support } = require('../support/requests.js');

const APP = path.join(__dirname, 'blockers-app.js');
const source = fs.readFileSync(APP, 'utf8').split('\n');
const blockerAt = (line) => /^ {2}(\w+): \(\) =>/.exec(source[line - 1])?.[1];
const BLOCKERS = source.flatMap((_, index) => blockerAt(index + 1) ?? []);

/** The stalls that `register` logs while `load` runs. */
async function stallsUnder(framework, load) {
  const app = startNode(['--require', path.join(root, 'dist/register.js'), APP, framework], {
    env: { LOOPSCOPE_CONTEXT: 'on', LOOPSCOPE_LOG_LIMIT: '100000' },
    timeout: 110_000,
  });
  try {
    const [, port] = await app.printed(/port (\d+)\n/);
    await get(port, '/none');
    await load(port);
    app.child.stdin.end();
    const lines = logLines((await app.ended).stderr);
    // The first stretch is start-up, and the first request runs cold code.
    return lines.filter(
      ({ type, phases, context }) => type === 'stall' && !phases.main && context?.route !== '/none',
    );
  } finally {
    app.child.stdin.end();
  }
}

async function wrk(...args) {
  const { code, stderr } = await start('wrk', ['-t1', '--timeout=30s', ...args]).ended;
  assert.equal(code, 0, stderr);
}

describe('requests in real frameworks', function () {
  this.timeout(120_000);

  for (const framework of ['express', 'fastify']) {
    it(`logs the user's line and the route for every stall of ten libraries in ${framework}`, async () => {
      const script = `local names, count = { "${BLOCKERS.join('", "')}" }, 0
request = function()
  count = count + 1
  return wrk.format("GET", "/shops/7/" .. names[count % #names + 1] .. "/" .. count .. "?token=secret")
end`;
      const lua = path.join(folderWith({ 'routes.lua': script }), 'routes.lua');
      const stalls = await stallsUnder(framework, async (port) => {
        // Each at least once, however slow the machine is.
        for (const name of BLOCKERS) await get(port, `/shops/7/${name}/0`);
        await wrk('-c4', '-d10s', '-s', lua, `http://127.0.0.1:${port}`);
      });
      // With no culprit, the time was taken by other processes or spread over many callbacks.
      const blocks = stalls.filter(({ culprit, duration, causes }) => culprit || causes.cpu > duration / 2);
      const named = new Set();
      for (const line of blocks) {
        const { caller, context, msg, kind } = line;
        if (kind === 'overload') continue;
        const name = caller?.file === APP && blockerAt(caller.line);
        // On a busy host, the code that sends the answer can reach the threshold too.
        if (!name && line.cause === 'descheduled') continue;
        assert.ok(name, JSON.stringify(line));
        assert.deepEqual(context, { method: 'GET', route: `/shops/:shop/${name}/:id` }, msg);
        named.add(name);
      }
      assert.deepEqual([named.size, [...named].sort()], [10, BLOCKERS.toSorted()]);
    });
  }

  it("calls Express's res.send('ok') at 1,000 connections overload", async () => {
    const load = (port) => wrk('-c1000', '-d6s', `http://127.0.0.1:${port}/ok`);
    const stalls = await stallsUnder('express', load);
    const overloads = stalls.filter(({ kind }) => kind === 'overload');
    assert.ok(overloads.length > 0);
    for (const { culprit, context } of overloads) assert.deepEqual([culprit, context], [null, undefined]);
    // One callback can reach the threshold only by a collection, or by losing the CPU.
    for (const { kind, causes, longestCallback, msg } of stalls)
      assert.ok(
        kind === 'overload' || (causes.gc ?? 0) + (causes.descheduled ?? 0) > longestCallback - 50,
        msg,
      );
  });

  it('has the whole pattern in Express 4', async () => {
    const stalls = await inChild(expressRoutes, { input: { support, express: 'express4' } });
    assert.deepEqual(routesOf(stalls), EXPRESS_ROUTES);
  });

  it("has the pattern of Koa's router, imported or required", async () => {
    const koa = async ({ dependency, sleep, input }) => {
      const { watchRequests, burn, get, listen } = require(input.support);
      const stalls = watchRequests();
      const Koa = input.url ? (await import(input.url)).default : dependency('koa');
      const { Router } = dependency('@koa/router');
      const orders = new Router().get('/orders/:order', async function blocks(context) {
        await sleep(2);
        burn();
        context.body = 'ok';
      });
      const app = new Koa().use(new Router().use('/shops/:shop', orders.routes()).routes());
      await get(await listen(require('node:http').createServer(app.callback())), '/shops/1/orders/2?a');
      return stalls;
    };
    for (const url of [
      undefined,
      require('node:url').pathToFileURL(path.join(__dirname, 'node_modules/koa/dist/koa.mjs')),
    ]) {
      assert.deepEqual(routesOf(await inChild(koa, { input: { support, url } })), [
        'GET /shops/:shop/orders/:order',
      ]);
    }
  });

  for (const [platform, adapter] of [
    ['express', 'ExpressAdapter'],
    ['fastify', 'FastifyAdapter'],
  ]) {
    it(`has the pattern in NestJS on ${platform}`, async () => {
      const nest = async ({ dependency, sleep, input }) => {
        const { watchRequests, burn, get } = require(input.support);
        const stalls = watchRequests();
        dependency('reflect-metadata');
        const { Controller, Get, Module } = dependency('@nestjs/common');
        class Orders {
          async blocks() {
            await sleep(2);
            burn();
          }
        }
        class App {}
        Get(':order')(
          Orders.prototype,
          'blocks',
          Object.getOwnPropertyDescriptor(Orders.prototype, 'blocks'),
        );
        Controller('shops/:shop/orders')(Orders);
        Module({ controllers: [Orders] })(App);
        const adapter = new (dependency(`@nestjs/platform-${input.platform}`)[input.adapter])();
        const app = await dependency('@nestjs/core').NestFactory.create(App, adapter, { logger: false });
        await app.setGlobalPrefix('api').listen(0, '127.0.0.1');
        await get(app.getHttpServer().address().port, '/api/shops/1/orders/2');
        await app.close();
        return stalls;
      };
      const stalls = await inChild(nest, { input: { support, platform, adapter } });
      assert.deepEqual(routesOf(stalls), ['GET /api/shops/:shop/orders/:order']);
    });
  }

  it('has the path over https', async () => {
    const cwd = folderWith();
    const subject = ['-subj', '/CN=localhost', '-keyout', 'key.pem', '-out', 'cert.pem'];
    await start('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...subject], { cwd }).ended;
    const [key, cert] = ['key.pem', 'cert.pem'].map((name) => fs.readFileSync(path.join(cwd, name), 'utf8'));
    const secure = async ({ turn, input: { support, key, cert } }) => {
      const { watchRequests, burn, listen } = require(support);
      const stalls = watchRequests();
      const https = require('node:https');
      const server = https.createServer({ key, cert }, (request, response) =>
        request.resume().on('end', function blocks() {
          response.end(burn());
        }),
      );
      const options = {
        port: await listen(server),
        host: '127.0.0.1',
        servername: 'localhost',
        ca: cert,
        agent: false,
      };
      await require('node:events').once(
        https.request({ ...options, method: 'PUT', path: '/a?b' }).end('c'),
        'response',
      );
      await turn();
      server.closeAllConnections();
      return stalls;
    };
    assert.deepEqual(routesOf(await inChild(secure, { input: { support, key, cert } })), ['PUT /a']);
  });
});
