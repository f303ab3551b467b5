// The part of the collector that has the port.
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { DEFAULT_BUCKETS } from '../../exporters/metrics/catalogue.js';
import { CONTENT_TYPE, exposition } from '../../exporters/metrics/exposition.js';
import { gaugeFamily, LAG_FAMILIES, ownFamilies } from '../../exporters/metrics/families.js';
import { CallTree, placeholder } from '../../model/call-tree.js';
import type { Settings } from '../register/protocol.js';
import { ConnectionLimit } from './connection-limit.js';
import { createHttpServer, isLocal, type Request, type Response } from './http.js';
import { Member } from './member.js';
import type { Endpoint, ProcessIdentity } from './protocol.js';
import { type BusyProfile, PROFILE_MS, type RecentProfile } from './recent-profile.js';
import { Registry } from './registry.js';

const MOST_MEMBERS = 256;

const FAMILIES = [
  ...ownFamilies(DEFAULT_BUCKETS),
  gaugeFamily(
    'unresponsive',
    'loopscope_unresponsive_seconds',
    'How long the stall in progress has lasted, or the process has left a scrape unanswered.',
  ),
  gaugeFamily('pid', 'loopscope_pid', 'The id of the process that has these labels now.'),
  gaugeFamily('threadId', 'loopscope_thread_id', 'The threadId of the thread that has these labels now.'),
  ...LAG_FAMILIES,
];

async function listen(
  server: Server,
  address: { path: string } | { host: string; port: number },
): Promise<void> {
  await once(server.listen({ ...address, exclusive: true }), 'listening');
  // A connection that cannot be accepted, for want of descriptors, is no reason to stop.
  server.on('error', () => {});
}

export class ClusterServer {
  readonly registry = new Registry(() => performance.now());
  readonly #endpoint: Endpoint;
  readonly #profileAccess: Settings['profile'];
  readonly #profile: RecentProfile;
  readonly #members = new Set<Member>();
  #writeMetrics: ReturnType<typeof exposition> | undefined;

  constructor(endpoint: Endpoint, profileAccess: Settings['profile'], profile: RecentProfile) {
    this.#endpoint = endpoint;
    this.#profileAccess = profileAccess;
    this.#profile = profile;
  }

  /** Resolves to the port. */
  async takePort(): Promise<number> {
    const { host, port } = this.#endpoint;
    const server = createHttpServer((request) => this.#route(request));
    await listen(server, { host, port });
    return (server.address() as AddressInfo).port;
  }

  /** Only for the process that has the port, so a socket that is there was left by a dead one. */
  async admitMembers(path: string): Promise<void> {
    const strangers = new ConnectionLimit();
    const server = createServer((socket) => {
      strangers.add(socket);
      const member = new Member(socket, this.registry, () => {
        strangers.release(socket);
        if (this.#members.size >= MOST_MEMBERS) throw new Error('too many members');
        this.#members.add(member);
      });
      socket.on('close', () => this.#members.delete(member));
    });
    if (process.platform !== 'win32') rmSync(path, { force: true });
    await listen(server, { path });
  }

  async #route(request: Request): Promise<Response> {
    if (request.path === '/metrics') return this.#metrics();
    if (request.path !== '/profile' || this.#profileAccess === 'off')
      return { status: '404 Not Found', body: 'The metrics are at /metrics\n' };
    if (this.#profileAccess === 'public' || isLocal(request)) return this.#pprof();
    return { status: '403 Forbidden', body: 'Ask on loopback, or set LOOPSCOPE_PROFILE=public\n' };
  }

  async #metrics(): Promise<Response> {
    await Promise.all(Array.from(this.#members, (member) => member.ask('metrics')));
    this.#writeMetrics ??= exposition(FAMILIES);
    return { status: '200 OK', type: CONTENT_TYPE, body: this.#writeMetrics(this.registry.sources()) };
  }

  async #pprof(): Promise<Response> {
    const labelled = (profiles: BusyProfile[], identity: ProcessIdentity): BusyProfile[] => {
      const process = this.registry.nameOf(identity) ?? identity.role;
      for (const { samples } of profiles) for (const { labels } of samples) labels.process = process;
      return profiles;
    };
    const answers = Array.from(this.#members, async (member) =>
      labelled(await member.profiles(), member.identity as ProcessIdentity),
    );
    const profiles = [
      labelled(this.#profile.read(), this.#endpoint.identity),
      ...(await Promise.all(answers)),
    ];
    // Loaded only now, because it and node:zlib take memory.
    const { encodePprof } = require('../../exporters/pprof.js') as typeof import('../../exporters/pprof.js');
    const tree = new CallTree('busy', Infinity);
    for (const { frames, samples } of profiles.flat())
      for (const { stack, duration, labels } of samples)
        tree.add([...stack.map((index) => frames[index]), placeholder(JSON.stringify(labels))], duration);
    const body = encodePprof([tree.root], Math.min(PROFILE_MS, process.uptime() * 1000), (stack) => ({
      stack: stack.slice(0, -1),
      labels: JSON.parse(stack[stack.length - 1].function),
    }));
    return { status: '200 OK', type: 'application/octet-stream', body };
  }
}
