// A Fastify service in its own process spends 4 ms of CPU on each request. Its capacity is measured
// first, unprotected. Requests then arrive at a fixed rate whatever the service does, each on an
// idle keep-alive connection, and latency counts from when a request was due to be sent. Both
// protections run at several settings; an argument picks some by a pattern. The last table times the
// handler's path for an accepted request.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep, setImmediate as turn } from 'node:timers/promises';
import { printTable, quantile, withError } from './figures.ts';
import { require } from './tools.ts';

const WORK_MS = 4;
const CONNECTIONS = 2000;
const OVERLOAD_LASTS = 8000;
const BLOCK = 300;

interface Protection {
  name: string;
  loopscope?: object;
  peer?: object;
}

const ours = (maxDelay: number, maxUtilization?: number): Protection => ({
  name: `loopscope, ${maxDelay} ms${maxUtilization ? ` and ${maxUtilization}` : ''}`,
  loopscope: { maxDelay, maxUtilization },
});

const peer = (
  sampleInterval: number,
  maxEventLoopDelay: number,
  maxEventLoopUtilization?: number,
): Protection => ({
  name: `under-pressure every ${sampleInterval} ms, ${maxEventLoopDelay} ms${maxEventLoopUtilization ? ` and ${maxEventLoopUtilization}` : ''}`,
  peer: { sampleInterval, maxEventLoopDelay, maxEventLoopUtilization, eventLoopUtilizationMode: 'interval' },
});

// Sampling every 10 ms, the peer finds its histogram empty and refuses nearly everything.
const PROTECTIONS = [
  ours(100, 0.98),
  ...[100, 50, 25].map((maxDelay) => ours(maxDelay)),
  ...[1000, 100].map((interval) => peer(interval, 100, 0.98)),
  ...[50, 20].flatMap((interval) => [100, 25, 10].map((maxDelay) => peer(interval, maxDelay))),
].filter(({ name }) => new RegExp(process.argv[2] ?? '').test(name));

interface Outcome {
  accepted: boolean;
  due: number;
  answered: number;
}

interface Service {
  request(due: number): Promise<Outcome>;
  block(): void;
}

async function withService<Result>(
  protection: Protection | null,
  use: (service: Service) => Promise<Result>,
): Promise<Result> {
  const child = fork(new URL('./shedding-service.ts', import.meta.url), [
    JSON.stringify({ work: WORK_MS, ...protection }),
  ]);
  const [port] = await once(child, 'message');
  const idle: Socket[] = [];
  while (idle.length < CONNECTIONS) {
    idle.push(connect({ port, host: '127.0.0.1', noDelay: true }));
    await once(idle[idle.length - 1], 'connect');
  }
  // Start-up must be out of every protection's window.
  await sleep(1500);

  async function request(due: number): Promise<Outcome> {
    const socket = idle.pop();
    if (!socket) throw new Error(`more than ${CONNECTIONS} requests are waiting`);
    socket.write('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n');
    const [response] = await once(socket, 'data');
    idle.push(socket);
    return { accepted: response.toString('latin1', 9, 12) === '200', due, answered: performance.now() };
  }

  try {
    return await use({ request, block: () => child.send(BLOCK) });
  } finally {
    for (const socket of idle) socket.destroy();
    child.disconnect();
    await once(child, 'exit');
  }
}

async function measureCapacity({ request }: Service): Promise<number> {
  const start = performance.now();
  let served = 0;
  const client = async (): Promise<void> => {
    for (; performance.now() - start < 1500; served++) await request(0);
  };
  await Promise.all(Array.from({ length: 8 }, client));
  return (served * 1000) / (performance.now() - start);
}

async function offer({ request }: Service, perSecond: number, duration: number): Promise<Outcome[]> {
  const outcomes: Promise<Outcome>[] = [];
  const start = performance.now();
  for (let due = start; due < start + duration; due += 1000 / perSecond) {
    while (performance.now() < due) await sleep(1);
    outcomes.push(request(due));
  }
  return Promise.all(outcomes);
}

async function timeHandler(): Promise<number[]> {
  const loop = require('../dist/index.js').monitor();
  const { handler } = require('../dist/pressure.js').pressure(loop, { maxDelay: 10_000 });
  const calls = 200_000;
  const times: number[] = [];
  let passed = 0;
  const next = (): number => passed++;
  while (times.length < 50) {
    const start = performance.now();
    for (let call = 0; call < calls; call++) handler(null, null, next);
    times.push(((performance.now() - start) * 1e6) / calls);
    await turn();
  }
  loop.stop();
  if (passed !== calls * times.length) throw new Error('the handler refused a request');
  return times;
}

const capacity = await withService(null, measureCapacity);
const overloadRows = [];
const blockRows = [];
for (const protection of PROTECTIONS) {
  const { name } = protection;
  const outcomes = await withService(protection, (service) => offer(service, 2 * capacity, OVERLOAD_LASTS));
  const latencies = outcomes.filter(({ accepted }) => accepted).map(({ due, answered }) => answered - due);
  const span = Math.max(...outcomes.map(({ answered }) => answered)) - outcomes[0].due;
  overloadRows.push([
    name,
    ...[0.5, 0.99].map((share) => quantile(latencies, share).toFixed(0)),
    ((latencies.length * 1000) / span).toFixed(0),
  ]);

  const refused = await withService(protection, async (service) => {
    setTimeout(service.block, 500);
    return (await offer(service, capacity / 4, 3000)).filter(({ accepted }) => !accepted);
  });
  const lasted = refused.length && refused[refused.length - 1].answered - refused[0].answered;
  blockRows.push([name, refused.length, lasted.toFixed(0)]);
}

printTable(`Twice the capacity of ${capacity.toFixed(0)} requests a second`, [
  ['Protection', 'Accepted p50 (ms)', 'Accepted p99 (ms)', 'Accepted a second'],
  ...overloadRows,
]);
printTable(`One ${BLOCK} ms block at a quarter of the capacity`, [
  ['Protection', 'Requests refused', 'Shedding lasted (ms)'],
  ...blockRows,
]);
printTable('Cost of an accepted request', [
  ['Call', 'ns'],
  ['pressure().handler', withError(await timeHandler(), 1)],
]);
