// Real servers under `register` with no setting, each with 64 calls interleaved.
const assert = require('node:assert/strict');
const path = require('node:path');
const { text } = require('node:stream/consumers');
const { setTimeout: sleep } = require('node:timers/promises');
const { folderWith, root, start, startNode } = require('../support/child.js');
const { logLines, occupyPort } = require('../support/metrics.js');

const HOST = '127.0.0.1';
const FOLDER = path.join(__dirname, 'named-work');
const CLIENTS = 64;
const ROUNDS = 4;
const KIND_OF = { blocksEarly: 'early', blocksLate: 'late', blocksForEver: 'stuck' };
// Next.js would report its use to its makers.
const QUIET = { NEXT_TELEMETRY_DISABLED: '1', NODE_ENV: 'production' };

/** A word that no shape gives away as an id. */
const someName = () =>
  String.fromCharCode(...Array.from({ length: 7 }, () => 97 + Math.floor(Math.random() * 26)));
const orderPath = (kind) => `/shops/${someName()}/${kind}/${crypto.randomUUID()}?token=secret`;
const fetched = (port, url, options) =>
  fetch(`http://${HOST}:${port}${url}`, options).then((answer) => answer.text());

/** Each makes `call(kind)`, which resolves to the answer. `after` takes what closes it. */
const CLIENT = {
  http: (port) => (kind) => fetched(port, orderPath(kind)),
  next: (port) => (kind) => fetched(port, `${kind === 'early' ? '/api' : ''}/${kind}/${someName()}`),
  http2(port, after) {
    const session = require('node:http2')
      .connect(`http://${HOST}:${port}`)
      .on('error', () => {});
    after(() => session.destroy());
    return (kind) => text(session.request({ ':path': orderPath(kind) }));
  },
  graphql: (port) => (kind) =>
    fetched(port, '/graphql', {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ query: `query ${kind}Orders { ${kind} }` }),
    }),
  grpc(port, after) {
    const { Client, credentials } = require('@grpc/grpc-js');
    const client = new Client(`${HOST}:${port}`, credentials.createInsecure());
    after(() => client.close());
    const call = require('node:util').promisify(client.makeUnaryRequest.bind(client));
    return (kind) => call(`/shop.v1.Orders/${kind}`, Buffer.from, String, 'order');
  },
  socket(port, after) {
    const socket = require('socket.io-client').io(`http://${HOST}:${port}`, { reconnection: false });
    after(() => socket.close());
    return (kind) => socket.emitWithAck(kind);
  },
  async queue(port, after) {
    const { Queue, QueueEvents } = require('bullmq');
    const options = { connection: { host: HOST, port } };
    const [queue, events] = [
      new Queue('orders', options),
      new QueueEvents('orders', { ...options, lastEventId: '0' }),
    ];
    after(() => Promise.all([queue.close(), events.close()]));
    queue.setMaxListeners(0);
    await events.setMaxListeners(0).waitUntilReady();
    return async (kind) => (await queue.add(kind, {})).waitUntilFinished(events);
  },
};

const pattern = (kind) => ({ method: 'GET', route: `/shops/:shop/${kind}/:order` });
const folded = (kind) => ({ method: 'GET', route: `/shops/:id/${kind}/:id` });
const operation = (kind) => ({ method: 'POST', route: '/graphql', operation: `${kind}Orders` });
const method = (kind) => ({
  method: 'POST',
  route: `/shop.v1.Orders/${kind}`,
  operation: `shop.v1.Orders/${kind}`,
});

const CASES = [
  ['express', CLIENT.http, pattern],
  ['fastify', CLIENT.http, pattern],
  ['fastify over HTTP/2', CLIENT.http2, pattern],
  ['koa-mount', CLIENT.http, pattern],
  ['hono, required', CLIENT.http, pattern],
  ['hono, imported', CLIENT.http, pattern],
  ['node:http', CLIENT.http, folded],
  ['node:http2', CLIENT.http2, folded],
  ['yoga', CLIENT.graphql, operation],
  ['apollo', CLIENT.graphql, operation],
  ['mercurius', CLIENT.graphql, operation],
  ['grpc', CLIENT.grpc, method],
  ['socket.io', CLIENT.socket, (kind) => ({ operation: kind })],
  ['bullmq', CLIENT.queue, (kind) => ({ operation: `orders ${kind}` })],
  [
    'next',
    CLIENT.next,
    (kind) => ({ method: 'GET', route: `${kind === 'early' ? '/api' : ''}/${kind}/[order]` }),
  ],
];

async function buildNext() {
  const build = [require.resolve('next/dist/bin/next'), 'build', '--webpack'];
  const { code, stderr } = await startNode(build, {
    cwd: path.join(FOLDER, 'next'),
    env: QUIET,
    timeout: 110_000,
  }).ended;
  assert.equal(code, 0, stderr);
}

describe('work in real libraries has its name', function () {
  this.timeout(120_000);
  const closers = [];
  let redis;
  let redisPort;

  before(async () => {
    const { port, release } = await occupyPort();
    await release();
    redisPort = port;
    redis = start('redis-server', ['--bind', HOST, '--port', port, '--save', ''], {
      cwd: folderWith(),
      timeout: 600_000,
    });
    await redis.printed(/Ready to accept/);
  });
  afterEach(() => Promise.all(closers.splice(0).map((close) => close())));
  after(() => redis.child.kill());

  for (const [name, connect, contextOf] of CASES) {
    it(`in ${name}, also in a hang`, async () => {
      if (name === 'next') await buildNext();
      const server = startNode(
        ['-r', path.join(root, 'dist/register.js'), path.join(FOLDER, 'servers.js'), name],
        {
          env: { ...QUIET, REDIS_PORT: redisPort, LOOPSCOPE_LOG_LIMIT: '1000', LOOPSCOPE_HANG_AFTER: '1000' },
        },
      );
      closers.push(() => server.child.kill('SIGKILL'));
      const [, port] = await server.printed(/port (\d+)\n/);
      const call = await connect(port, (close) => closers.push(close));
      let isLoading = true;
      const client = async () => {
        do assert.match(await call('quick'), /ok/);
        while (isLoading);
      };
      const load = Promise.all(Array.from({ length: CLIENTS }, client));
      for (let count = 0; count < 8; count++) await call('quick');
      for (let round = 0; round < ROUNDS; round++) for (const kind of ['early', 'late']) await call(kind);
      isLoading = false;
      await load;
      // A server that has been quiet for this long follows every request again.
      await sleep(1500);
      call('stuck').catch(() => {});
      await server.printed(/"type":"hang".*blocksForEver.*\n/);
      server.child.kill('SIGKILL');

      const seen = { early: [], late: [], stuck: [] };
      for (const { stack, context } of logLines((await server.ended).stderr.replace(/^[^{].*$/gm, ''))) {
        const blocker = stack?.find((frame) => frame.function in KIND_OF);
        seen[KIND_OF[blocker?.function]]?.push(context);
      }
      for (const kind of ['early', 'late']) {
        // Other processes can take so much of a block's time that it is not pinned on any function.
        assert.ok(seen[kind].length > 1, `${kind} was seen ${seen[kind].length} times`);
        const [first, ...later] = seen[kind];
        for (const context of [first ?? later[0], ...later]) assert.deepEqual(context, contextOf(kind));
      }
      assert.deepEqual(seen.stuck[0], contextOf('stuck'));
    });
  }
});
