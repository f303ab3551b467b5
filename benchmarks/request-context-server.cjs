// The server of request-context.ts. It is plain JavaScript, so that every supported Node runs it.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { createServer } = require('node:http');
const { setTimeout: sleep } = require('node:timers/promises');
const { Monitor } = require('../build-lib/monitor/monitor.js');
const { Probe } = require('../build-lib/monitor/probe.js');
const { requestContext } = require('../build-lib/monitor/requests/requests.js');

const WARM_UP_ROUNDS = 6;
const ROUNDS = 24;
// Each switch costs V8 some of its optimised code.
const SETTLE_MS = 70;
const SLICE_MS = 60;

const APPS = {
  express: () =>
    require('express')().get('/users/:id', async (_, response) => response.json({ hello: 'world' })),
  async fastify() {
    const app = require('fastify')().get('/users/:id', async () => ({ hello: 'world' }));
    await app.ready();
    return app.routing;
  },
};

const watch = (context) =>
  new Monitor(Probe.shared(), { stallThreshold: 50, timers: true, profile: false, context }).on(
    'stall',
    () => {},
  );

async function main(createApp) {
  watch();
  // A Fastify keeps the hook that it was given, so each side has an application of its own.
  const plain = await createApp();
  const during = requestContext();
  const followed = await createApp();
  during.release();

  let app = plain;
  let requests = 0;
  const server = createServer((request, response) => {
    requests++;
    app(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}/users/1`;
  const wrk = spawn('wrk', ['-t1', '-c64', '-d60s', url], { stdio: 'ignore' });

  async function microseconds(isOn) {
    const context = isOn ? requestContext() : undefined;
    const loop = watch(context);
    app = isOn ? followed : plain;
    await sleep(SETTLE_MS);
    const [before, start] = [requests, process.cpuUsage()];
    do await sleep(SLICE_MS);
    while (requests === before);
    const { user, system } = process.cpuUsage(start);
    loop.stop();
    context?.release();
    return (user + system) / (requests - before);
  }

  const pairs = [];
  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
    const pair = {};
    for (const side of round % 2 ? ['off', 'on'] : ['on', 'off'])
      pair[side] = await microseconds(side === 'on');
    if (round >= 0) pairs.push(pair);
  }
  wrk.kill();
  console.log(JSON.stringify(pairs));
  process.exit();
}

main(APPS[process.argv[2]]);
