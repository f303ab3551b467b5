import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { CONTENT_TYPE } from '../../exporters/metrics/exposition.js';
import { reasonOf } from '../../model/errors.js';
import type { Settings } from '../../model/register.js';
import type { RecentProfile } from './recent-profile.js';
import type { Answer } from './report-page.js';

const LOOPBACK = /^(localhost|(::ffff:)?127(\.\d+){3}|::1|\[::1\])$/i;
const MOST_CONNECTIONS = 512;
const REQUEST_TIMEOUT_MS = 5000;
const ANSWER_TIMEOUT_MS = 30_000;
/** Each with the seconds that it takes if none are asked for. The second is Go's, which scrapers ask by default. */
const PROFILES = new Map([
  ['/profile', null],
  ['/debug/pprof/profile', '30'],
]);
const LONGEST_PROFILE_SECONDS = 300;
const MOST_PROFILES_AT_ONCE = 4;
const PPROF = 'application/octet-stream';

export interface Pages {
  metrics(): string;
  profile: RecentProfile;
  /** Reads what the threads have written since the last look. */
  catchUp(): void;
  /** Undefined where no history is kept. */
  report: ((query: URLSearchParams) => Promise<Answer>) | undefined;
}

/** A proxy on this machine, or a web page whose name was pointed at it, asks for another host. */
export function isLocal(address = '', host = ''): boolean {
  return LOOPBACK.test(address) && LOOPBACK.test(host.replace(/:\d+$/, ''));
}

function send(
  response: ServerResponse,
  status: number,
  body: string | Buffer,
  type = 'text/plain; charset=utf-8',
): void {
  const length = Buffer.byteLength(body);
  response.writeHead(status, { 'Content-Type': type, 'Content-Length': length, Allow: 'GET, HEAD' });
  response.end(body);
}

export function createEndpoint(pages: Pages, access: Settings['profile']): Server {
  let profilesUnderWay = 0;
  let isReporting = false;

  async function sendReport(answer: () => Promise<Answer>, response: ServerResponse): Promise<void> {
    if (isReporting) return send(response, 429, 'A report is being made already\n');
    isReporting = true;
    const { status, text } = await answer().catch((error) => ({ status: 500, text: `${reasonOf(error)}\n` }));
    isReporting = false;
    send(response, status, text, status === 200 ? 'text/html; charset=utf-8' : undefined);
  }

  function profileFor(seconds: number, response: ServerResponse): void {
    const window = pages.profile.openWindow();
    const timer = setTimeout(() => {
      pages.catchUp();
      send(response, 200, window.toPprof(), PPROF);
    }, seconds * 1000);
    profilesUnderWay++;
    response.setTimeout(seconds * 1000 + ANSWER_TIMEOUT_MS).on('close', () => {
      clearTimeout(timer);
      window.close();
      profilesUnderWay--;
    });
  }

  function sendProfile(seconds: string | null | undefined, response: ServerResponse): void {
    pages.catchUp();
    if (!seconds) send(response, 200, pages.profile.toPprof(), PPROF);
    else if (!/^[1-9]\d*$/.test(seconds) || Number(seconds) > LONGEST_PROFILE_SECONDS)
      send(response, 400, `seconds must be a whole number from 1 to ${LONGEST_PROFILE_SECONDS}\n`);
    else if (profilesUnderWay === MOST_PROFILES_AT_ONCE)
      send(response, 429, `${MOST_PROFILES_AT_ONCE} profiles are being taken already\n`);
    else profileFor(Number(seconds), response);
  }

  function respond({ method, url = '', socket, headers }: IncomingMessage, response: ServerResponse): void {
    const [, path, query] = /^(?:https?:\/\/[^/]+)?([^?]*)(.*)/.exec(url) as string[];
    const report = path === '/report' && access !== 'off' ? pages.report : undefined;
    const isFromHere = isLocal(socket.remoteAddress, headers.host);
    response.shouldKeepAlive = false;
    if (method !== 'GET' && method !== 'HEAD') send(response, 405, '');
    else if (path === '/metrics') send(response, 200, pages.metrics(), CONTENT_TYPE);
    else if (report && isFromHere) void sendReport(() => report(new URLSearchParams(query)), response);
    else if (report) send(response, 403, 'Ask on loopback\n');
    else if (!PROFILES.has(path) || access === 'off') send(response, 404, 'The metrics are at /metrics\n');
    else if (access === 'public' || isFromHere)
      sendProfile(new URLSearchParams(query).get('seconds') ?? PROFILES.get(path), response);
    else send(response, 403, 'Ask on loopback, or set LOOPSCOPE_PROFILE=public\n');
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
