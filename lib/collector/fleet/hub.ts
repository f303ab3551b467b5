// The main script of the thread that serves /metrics. It has a loop of its own, so it answers
// while the application's are stuck, and its work holds none of them up.
import { once } from 'node:events';
import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { performance } from 'node:perf_hooks';
import { workerData } from 'node:worker_threads';
import { log, warnNotServed } from '../../agent/registration/log.js';
import { DEFAULT_BUCKETS } from '../../exporters/metrics/catalogue.js';
import { CONTENT_TYPE, exposition } from '../../exporters/metrics/exposition.js';
import { gaugeFamily, LAG_FAMILIES, ownFamilies } from '../../exporters/metrics/families.js';
import { Connection } from './connection.js';
import { addressOf, type HubSettings, HubState } from './protocol.js';
import { Roster } from './roster.js';

const { fleet, host, port, state } = workerData as HubSettings;
const roster = new Roster(() => performance.now());
const connections = new Set<Connection>();
const write = exposition([
  ...ownFamilies(DEFAULT_BUCKETS),
  gaugeFamily(
    'unresponsive',
    'loopscope_unresponsive_seconds',
    'How long the thread has left a scrape unanswered. Its other series are from before that.',
  ),
  gaugeFamily('pid', 'loopscope_pid', 'The id of the process that has these labels now.'),
  gaugeFamily('threadId', 'loopscope_thread_id', 'The threadId of the thread that has these labels now.'),
  ...LAG_FAMILIES,
]);

function accept(socket: Socket): void {
  const connection = new Connection(socket, fleet.secret, (hello) => {
    const remove = roster.add(hello, () => connection.read());
    connections.add(connection);
    socket.on('close', () => {
      connections.delete(connection);
      remove();
    });
  });
}

async function answer({ method, url = '' }: IncomingMessage, response: ServerResponse): Promise<void> {
  if (url.split('?')[0] !== '/metrics') {
    response.writeHead(404).end('The metrics are at /metrics\n');
  } else if (method !== 'GET' && method !== 'HEAD') {
    response.writeHead(405, { Allow: 'GET, HEAD' }).end();
  } else {
    await Promise.all(Array.from(connections, (connection) => connection.refresh()));
    response.setHeader('Content-Type', CONTENT_TYPE).end(write(roster.sources()));
  }
}

async function serve(): Promise<number> {
  const servers = [createHttpServer(answer), createServer(accept)];
  const [http, members] = servers;
  try {
    await once(http.listen(port, host), 'listening');
    await once(members.listen(addressOf(fleet)), 'listening');
  } catch (error) {
    for (const server of servers) server.close();
    warnNotServed(error);
    return HubState.failed;
  }
  // A connection that cannot be accepted, for want of descriptors, is no reason to stop.
  for (const server of servers) server.on('error', () => {});
  if (port === 0) {
    const chosen = (http.address() as AddressInfo).port;
    log('info', 'listening', `serving /metrics on port ${chosen}`, { host, port: chosen });
  }
  return HubState.serving;
}

serve().then((outcome) => {
  Atomics.store(state, 0, outcome);
  Atomics.notify(state, 0);
});
