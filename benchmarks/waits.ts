// How near waitOf comes to a client's own clock, and what a call costs: npm run bench waits [servers]
//
// 64 kept-alive clients, 8 that connect for each request and 8 that send 500 KB pause at random between requests. Another
// blocks the server for 100 to 400 ms again and again. The truth is the time from a client's write to the server's 'request' event.
import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { median, printTable, quantile } from './figures.ts';

const SERVERS = process.argv[2]?.split(',') ?? ['Express', 'Fastify', 'Next.js'];
const CLIENTS = { keptAlive: 64, fresh: 8, large: 8 };
const LARGE_BODY = Buffer.alloc(500_000);
const WARM_UP_MS = 1500;
const MEASURED_MS = 6000;
const LONGEST_PAUSE_MS = 400;
const env = {
  ...process.env,
  NODE_ENV: 'production',
  NEXT_TELEMETRY_DISABLED: '1',
  LOOPSCOPE_LOG_LIMIT: '0',
};

interface Answer {
  queued: number;
  estimated: boolean;
  behind?: string;
  cost: number;
  truth: number;
}

const clock = (): number => Number(process.hrtime.bigint()) / 1e6;

async function open(port: number): Promise<Socket> {
  const socket = connect({ host: '127.0.0.1', port, noDelay: true }).setEncoding('latin1');
  await once(socket, 'connect');
  return socket;
}

/** Resolves at the response's head. Its body is dropped, during the pause that follows. */
function get(socket: Socket, path: string, body = Buffer.alloc(0)): Promise<Answer> {
  const head = `GET ${path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${body.length}\r\n\r\n`;
  const request = Buffer.concat([Buffer.from(head), body]);
  const sentAt = clock();
  socket.write(request);
  return new Promise((resolve) =>
    socket.on('data', function look(text: string) {
      const header = /^wait: (.*)\r$/m.exec(text);
      if (!header) return;
      socket.off('data', look).resume();
      const { seenAt, ...answer } = JSON.parse(header[1]);
      resolve({ ...answer, truth: seenAt - sentAt });
    }),
  );
}

async function load(port: number): Promise<Record<keyof typeof CLIENTS, Answer[]>> {
  const from = clock() + WARM_UP_MS;
  const answers = { keptAlive: [] as Answer[], fresh: [] as Answer[], large: [] as Answer[] };
  async function client(path: string, isFresh: boolean, into: Answer[]): Promise<void> {
    const kept = isFresh ? undefined : await open(port);
    while (clock() < from + MEASURED_MS) {
      const socket = kept ?? (await open(port));
      const counts = clock() >= from;
      const answer = await get(socket, path, into === answers.large ? LARGE_BODY : undefined);
      if (counts) into.push(answer);
      await sleep(20 + Math.random() * LONGEST_PAUSE_MS);
      if (isFresh) socket.destroy();
    }
    kept?.destroy();
  }
  await Promise.all([
    client('/block', false, []),
    ...Array.from({ length: CLIENTS.keptAlive }, () => client('/api/stock', false, answers.keptAlive)),
    ...Array.from({ length: CLIENTS.fresh }, () => client('/api/stock', true, answers.fresh)),
    ...Array.from({ length: CLIENTS.large }, () => client('/api/stock', false, answers.large)),
  ]);
  return answers;
}

function rowOf(name: string, answers: Answer[]): string[] {
  const errorOf = ({ queued, truth }: Answer): number => Math.abs(queued - truth);
  const share = (some: Answer[], test: (answer: Answer) => boolean): string =>
    `${((100 * some.filter(test).length) / some.length).toFixed(1)}%`;
  const victims = answers.filter(({ truth }) => truth >= 100);
  const costOf = (some: Answer[]): string => `${(median(some.map(({ cost }) => cost)) * 1000).toFixed(1)} µs`;
  return [
    name,
    String(answers.length),
    [0.5, 0.99, 1].map((at) => quantile(answers.map(errorOf), at).toFixed(1)).join(', '),
    share(answers, (answer) => errorOf(answer) <= Math.max(5, answer.truth * 0.05)),
    share(answers, ({ estimated }) => estimated),
    share(victims, ({ behind }) => behind === 'block'),
    `${costOf(answers.filter(({ behind }) => !behind))}, ${costOf(victims)}`,
  ];
}

const inApps = { cwd: join(import.meta.dirname, 'compare-apps'), env };
if (SERVERS.includes('Next.js') && !existsSync(join(inApps.cwd, 'next/.next'))) {
  execFileSync('npm', ['install', '--ignore-scripts', '--loglevel=error'], inApps);
  execFileSync(process.execPath, ['node_modules/next/dist/bin/next', 'build', 'next'], inApps);
}

const rows = [
  [
    'Server',
    'Requests',
    'Error in ms: p50, p99, max',
    'Within 5 ms or 5%',
    'Estimated',
    'Blocker named',
    'A call: without, with a block',
  ],
];
for (const name of SERVERS) {
  const execArgv = ['--require', join(import.meta.dirname, '../dist/register.js')];
  const server = fork(join(import.meta.dirname, 'waits-server.cjs'), [name], { execArgv, env });
  const [port] = await once(server, 'message');
  const { keptAlive, fresh, large } = await load(port);
  server.disconnect();
  rows.push(
    rowOf(`${name}, kept alive`, keptAlive),
    rowOf(`${name}, new`, fresh),
    rowOf(`${name}, 500 KB`, large),
  );
}
printTable(
  'waitOf against the clock of a client. The blocker is of the requests that waited 100 ms or more.',
  rows,
);
