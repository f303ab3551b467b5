import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { CONTENT_TYPE } from '../../exporters/metrics/exposition.js';
import type { Settings } from '../../model/register.js';

const LOOPBACK = /^(localhost|(::ffff:)?127(\.\d+){3}|::1|\[::1\])$/i;
const MOST_CONNECTIONS = 512;
const REQUEST_TIMEOUT_MS = 5000;
const ANSWER_TIMEOUT_MS = 30_000;

export interface Pages {
  metrics(): string;
  profile(): Buffer;
}

/** A proxy on this machine, or a web page whose name was pointed at it, asks for another host. */
export function isLocal(address = '', host = ''): boolean {
  return LOOPBACK.test(address) && LOOPBACK.test(host.replace(/:\d+$/, ''));
}

export function createEndpoint(pages: Pages, access: Settings['profile']): Server {
  function respond({ method, url = '', socket, headers }: IncomingMessage, response: ServerResponse): void {
    const send = (status: number, body: string | Buffer, type = 'text/plain; charset=utf-8'): void => {
      const length = Buffer.byteLength(body);
      response.writeHead(status, { 'Content-Type': type, 'Content-Length': length, Allow: 'GET, HEAD' });
      response.end(body);
    };
    const path = /^(?:https?:\/\/[^/]+)?([^?]*)/.exec(url)?.[1];
    response.shouldKeepAlive = false;
    if (method !== 'GET' && method !== 'HEAD') send(405, '');
    else if (path === '/metrics') send(200, pages.metrics(), CONTENT_TYPE);
    else if (path !== '/profile' || access === 'off') send(404, 'The metrics are at /metrics\n');
    else if (access === 'public' || isLocal(socket.remoteAddress, headers.host))
      send(200, pages.profile(), 'application/octet-stream');
    else send(403, 'Ask on loopback, or set LOOPSCOPE_PROFILE=public\n');
  }

  // Loaded only with a port, because it takes time and memory.
  const { createServer } = require('node:http') as typeof import('node:http');
  const timeouts = { requestTimeout: REQUEST_TIMEOUT_MS, connectionsCheckingInterval: REQUEST_TIMEOUT_MS };
  return Object.assign(createServer(timeouts, respond), {
    maxConnections: MOST_CONNECTIONS,
    // Or a client could queue thousands of scrapes with one write.
    maxRequestsPerSocket: 1,
    timeout: ANSWER_TIMEOUT_MS,
  });
}
