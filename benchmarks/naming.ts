// What naming requests by default adds to each: npm run bench naming [seconds for a server] [servers]
//
// Two processes differ by more than this costs, so one server under `register` takes turns with itself. Each turn is one
// iteration that answers 32 requests, with loopscope's two wrappers of `emit` or with Node's own `emit`. The server's
// clients run between the turns. The figure is the mean difference of CPU time within a pair of turns, without the pairs that a
// collection or another process has spoilt. A third arm, the same as the first, shows the method's own error. Work
// that goes by the clock all falls on the one arm, so it counts about four times.
import { EventEmitter, once } from 'node:events';
import { createServer, IncomingMessage, type RequestListener } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import { setImmediate as nextIteration } from 'node:timers/promises';
import { benchmark, Child } from './children.ts';
import { median, printTable, quantile, shuffled } from './figures.ts';

const SECONDS = Number(process.argv[2] ?? 20);
const SERVERS = process.argv[3]?.split(',') ?? ['Express', 'hello'];
const CONNECTIONS = 32;
const WARM_UP_ROUNDS = 300;
/** At each end. */
const SPOILT_SHARE = 0.2;
const REQUEST = Buffer.from('GET /users/7/orders HTTP/1.1\r\nHost: localhost\r\n\r\n');
const ORDERS = Array.from({ length: 20 }, (_, id) => ({ id, item: `Item ${id}`, price: id * 1.25 }));

type Round = Record<'bare' | 'named' | 'bareAgain', number>;

/** The listener, and the prototype of its requests. */
async function applicationOf(name: string): Promise<[RequestListener, EventEmitter]> {
  if (name === 'hello') return [(_, response) => response.end('hello'), IncomingMessage.prototype];
  const app = (await import('express')).default();
  app.get('/users/:id/orders', async ({ params }, response) =>
    response.json({ params, orders: await ORDERS }),
  );
  return [app, app.request];
}

/** In ns for a request. */
async function measure(name: string, seconds: number): Promise<Round[]> {
  const [listener, requests] = await applicationOf(name);
  const server = createServer({ keepAliveTimeout: 600_000 }, listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const clients = [];
  while (clients.length < CONNECTIONS) {
    clients.push(
      connect((server.address() as AddressInfo).port, '127.0.0.1')
        .setNoDelay()
        .resume(),
    );
    await once(server, 'connection');
  }
  const { emit } = EventEmitter.prototype;
  const wrapped = [server.emit, requests.emit];
  if (wrapped.includes(emit)) throw new Error('loopscope is not naming requests');

  const rounds: Round[] = [];
  for (let end = Infinity; performance.now() < end; ) {
    const round = { bare: 0, named: 0, bareAgain: 0 };
    for (const arm of shuffled(Object.keys(round) as (keyof Round)[])) {
      [server.emit, requests.emit] = arm === 'named' ? wrapped : [emit, emit];
      await nextIteration();
      for (const client of clients) client.write(REQUEST);
      const start = process.cpuUsage();
      await nextIteration();
      const { user, system } = process.cpuUsage(start);
      round[arm] = ((user + system) * 1000) / CONNECTIONS;
    }
    if (rounds.push(round) === WARM_UP_ROUNDS) end = performance.now() + seconds * 1000;
  }
  return rounds.slice(WARM_UP_ROUNDS);
}

/** The trimmed mean, and its 95% interval. */
function added(rounds: Round[], arm: keyof Round): [mean: number, error: number] {
  const all = rounds.map((round) => round[arm] - round.bare);
  const [low, high] = [quantile(all, SPOILT_SHARE), quantile(all, 1 - SPOILT_SHARE)];
  const meanOf = (values: number[]): number => values.reduce((sum, value) => sum + value) / values.length;
  const mean = meanOf(all.filter((value) => value >= low && value <= high));
  const variance = meanOf(all.map((value) => (Math.min(high, Math.max(low, value)) - mean) ** 2));
  return [mean, (1.96 * Math.sqrt(variance / all.length)) / (1 - 2 * SPOILT_SHARE)];
}

await benchmark(async () => {
  const rows = [['Server', 'Rounds', 'A bare request, µs', 'Added, ns', 'Added, %', 'By nothing, ns']];
  for (const name of SERVERS) {
    const child = new Child(['--require', join(import.meta.dirname, '../dist/register.js')]);
    const rounds = await child.ask<Round[]>(name, SECONDS);
    await child.end();
    const bare = median(rounds.map((round) => round.bare));
    const [named, nothing] = [added(rounds, 'named'), added(rounds, 'bareAgain')];
    rows.push([
      name,
      String(rounds.length),
      (bare / 1000).toFixed(1),
      named.map(Math.round).join(' ± '),
      named.map((time) => ((100 * time) / bare).toFixed(2)).join(' ± '),
      nothing.map(Math.round).join(' ± '),
    ]);
  }
  printTable('The cost of naming a request.', rows);
}, measure);
