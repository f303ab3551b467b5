// What each tool's cost is measured on. Each does `count` operations.
const { once } = require('node:events');
const http = require('node:http');
const net = require('node:net');

const HOST = '127.0.0.1';

async function listening(server) {
  await once(server.listen(0, HOST), 'listening');
  return server.address().port;
}

const WORKLOADS = {
  timer: {
    count: 20_000,
    async run(count) {
      for (let left = count; left > 0; left -= 2000)
        await new Promise((resolve) => {
          for (let each = 1; each < 2000; each++) setTimeout(() => {}, 1);
          setTimeout(resolve, 1);
        });
    },
  },
  await: {
    count: 20_000,
    async run(count) {
      for (let each = 0; each < count; each++) await each;
    },
  },
  socket: {
    count: 500,
    async run(count) {
      const server = net.createServer((socket) => socket.end());
      const port = await listening(server);
      for (let each = 0; each < count; each++) await once(net.connect(port, HOST).resume(), 'close');
      server.close();
    },
  },
  'Express request': {
    count: 1000,
    async run(count) {
      const app = require('express')().get('/', async (_, response) => {
        const deadline = setTimeout(() => response.end(), 30_000);
        response.json(await { ok: true });
        clearTimeout(deadline);
      });
      const [server, agent] = [http.createServer(app), new http.Agent({ keepAlive: true })];
      const port = await listening(server);
      for (let each = 0; each < count; each++)
        await new Promise((resolve) =>
          http.get({ host: HOST, port, agent }, (response) => response.resume().on('end', resolve)),
        );
      agent.destroy();
      server.close();
    },
  },
};

/** Microseconds of the process's CPU time for one operation of each, after as many again to warm up. */
module.exports = async function measure() {
  const costs = {};
  for (const [name, { count, run }] of Object.entries(WORKLOADS)) {
    await run(count);
    const before = process.cpuUsage();
    await run(count);
    const { user, system } = process.cpuUsage(before);
    costs[name] = (user + system) / count;
  }
  return costs;
};
