// The server of waits.ts. Each answer has what waitOf said, and when the request was handed to the framework.
const { createServer } = require('node:http');
const { join } = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { waitOf } = require('../dist/index.js');

const clock = () => Number(process.hrtime.bigint()) / 1e6;

function block() {
  for (const end = performance.now() + 100 + Math.random() * 300; performance.now() < end; );
}

/** Half of the requests ask only after an await. */
async function measure(request, response) {
  if (request.url === '/block') block();
  else if (Math.random() < 0.5) await sleep(2);
  const before = clock();
  const { queued, behind, estimated } = waitOf(request);
  const cost = clock() - before;
  const { seenAt } = request;
  response.setHeader(
    'wait',
    JSON.stringify({ queued, estimated, cost, seenAt, behind: behind?.caller?.function }),
  );
}

const LISTENERS = {
  Express: () =>
    require('express')().get('/*path', async (request, response) => {
      await measure(request, response);
      response.json({ hello: 'world' });
    }),
  async Fastify() {
    const app = require('fastify')().get('/*', async (request, reply) => {
      await measure(request.raw, reply.raw);
      return { hello: 'world' };
    });
    await app.ready();
    return app.routing;
  },
  async 'Next.js'() {
    const apps = join(__dirname, 'compare-apps');
    const app = require(require.resolve('next', { paths: [apps] }))({ dir: join(apps, 'next'), quiet: true });
    await app.prepare();
    const handle = app.getRequestHandler();
    return (request, response) => measure(request, response).then(() => handle(request, response));
  },
};

Promise.resolve(LISTENERS[process.argv[2]]()).then((listener) => {
  const server = createServer((request, response) => {
    request.seenAt = clock();
    listener(request, response);
  });
  server.listen(0, '127.0.0.1', () => process.send(server.address().port));
});
process.on('disconnect', () => process.exit());
