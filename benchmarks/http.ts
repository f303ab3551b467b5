// CPU time that each tool adds to a request. It needs Linux, two cores and taskset.
//
//   http [--servers express,fastify,hello,json-server] [--connections 1,32] [--tools monitor,port,...] [--sets 20]
//        [--warm-up REQUESTS]
//
// A set is one fresh server for each tool, all on the first core. This process loads them in turn from
// the second, in short slices and in shuffled order, and reads the CPU time of all their threads, the
// collector's included. Each process has a bias of its own, so the figure is the median over sets.
// set-ups.ts has the tools. A set takes 2 to 4 s for each tool.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { median, printTable, shuffled, withError } from './figures.ts';
import { Program, type SetUp, setUpsOf } from './set-ups.ts';

const { values: options } = parseArgs({
  options: {
    servers: { type: 'string', default: 'express,fastify,hello' },
    connections: { type: 'string', default: '1,32' },
    tools: { type: 'string', default: 'control,monitor,register,port,datadog,profiler' },
    'warm-up': { type: 'string', default: '40000' },
    sets: { type: 'string', default: '20' },
  },
});
const CONNECTIONS = options.connections.split(',').map(Number);
const SET_UPS = setUpsOf(`bare,${options.tools}`);
const REQUEST = Buffer.from('GET /users/7/orders HTTP/1.1\r\nHost: localhost\r\n\r\n');
/** V8 is still compiling Express after 20,000, for a tenth of the CPU time and by uneven amounts. */
const WARM_UP_REQUESTS = Number(options['warm-up']);
const SLICE_MS = 20;
const ROUNDS = 25;

/** In µs. */
type Cost = Record<'all' | 'otherThreads', number>;

class Server {
  readonly program: Program;
  #sockets: Socket[] = [];
  #onAnswer = (_: Socket): void => {};
  #requests = 0;
  #usageAtStart = { cpu: 0, loopCpu: 0 };

  constructor(name: string, setUp: SetUp) {
    // Between its slices a server looks idle to V8, which would shrink its heap and compile its code again.
    const args = ['--no-memory-reducer', '--expose-gc', join(import.meta.dirname, 'http-server.cjs'), name];
    this.program = new Program(setUp, args);
  }

  async connect(): Promise<void> {
    const port = Number(await once(this.program.child.stdout as NodeJS.ReadableStream, 'data'));
    const buffer = Buffer.alloc(1 << 16);
    this.#sockets = Array.from({ length: Math.max(...CONNECTIONS) }, () => {
      // An answer is one small write, so it is one read.
      const callback = (): boolean => {
        if (buffer.toString('latin1', 9, 12) !== '200') throw new Error(`the server said: ${buffer}`);
        this.#onAnswer(socket);
        return true;
      };
      const socket = connect({ host: '127.0.0.1', port, noDelay: true, onread: { buffer, callback } });
      return socket;
    });
  }

  load(connections: number, isDone: (requests: number) => boolean): Promise<void> {
    return new Promise((resolve) => {
      let open = connections;
      this.#onAnswer = (socket) => {
        if (!isDone(++this.#requests)) socket.write(REQUEST);
        else if (--open === 0) resolve();
      };
      for (const socket of this.#sockets.slice(0, connections)) socket.write(REQUEST);
    });
  }

  /** A process's first major collection makes V8 compile much again. It must not fall in some servers' turns only. */
  collectGarbage(): void {
    this.program.child.stdin?.write('\n');
  }

  slice(connections: number): Promise<void> {
    const end = performance.now() + SLICE_MS;
    return this.load(connections, () => performance.now() > end);
  }

  startCounting(): void {
    this.program.findProcesses();
    this.#usageAtStart = this.program.usage();
    this.#requests = 0;
  }

  /** What a tool does between the slices counts too. */
  get cpuPerRequest(): Cost {
    const { cpu, loopCpu } = this.program.usage();
    const all = (cpu - this.#usageAtStart.cpu) / this.#requests;
    return { all, otherThreads: all - (loopCpu - this.#usageAtStart.loopCpu) / this.#requests };
  }

  async end(): Promise<void> {
    for (const socket of this.#sockets) socket.destroy();
    await this.program.end();
  }
}

/** For each number of connections, the µs that a request takes under each set-up. */
async function measureSet(name: string): Promise<Cost[][]> {
  const servers: Server[] = [];
  // One at a time, or they would stall each other, and `register` would start a collector to say so.
  for (const setUp of SET_UPS.values()) {
    const server = new Server(name, setUp);
    await server.connect();
    servers.push(server);
  }
  const most = Math.max(...CONNECTIONS);
  for (let share = 1; share <= 10; share++) {
    for (const server of servers) {
      if (share === 3) server.collectGarbage();
      await server.load(most, (count) => count >= (WARM_UP_REQUESTS * share) / 10);
    }
  }
  const times: Cost[][] = [];
  for (const connections of CONNECTIONS) {
    for (let round = -2; round < ROUNDS; round++) {
      if (round <= 0) for (const server of servers) server.startCounting();
      for (const server of shuffled(servers)) await server.slice(connections);
    }
    times.push(servers.map((server) => server.cpuPerRequest));
  }
  await Promise.all(servers.map((server) => server.end()));
  return times;
}

execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', '1', String(process.pid)]);
const rows = [...SET_UPS.keys()].map((label) => [label === 'bare' ? 'A bare request, µs' : label]);
const header = ['Added, % (in other threads)'];
for (const name of options.servers.split(',')) {
  const sets: Cost[][][] = [];
  while (sets.length < Number(options.sets)) sets.push(await measureSet(name));
  for (const [column, connections] of CONNECTIONS.entries()) {
    const times = sets.map((set) => set[column]);
    header.push(`${name}, ${connections}`);
    for (const [index, row] of rows.entries()) {
      const added = (part: keyof Cost): number[] =>
        times.map((each) => (100 * (each[index][part] - each[0][part])) / each[0].all);
      const cost = `${withError(added('all'), 1)} (${median(added('otherThreads')).toFixed(1)})`;
      row.push(index === 0 ? median(times.map(([bare]) => bare.all)).toFixed(1) : cost);
    }
  }
}
printTable(`CPU time of a request on Node ${process.version}: medians with 95% intervals`, [header, ...rows]);
