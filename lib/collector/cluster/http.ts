// Just enough HTTP for a scraper: one GET on each connection, so that nothing can be pipelined.
import { createServer, type Server, type Socket } from 'node:net';
import { ConnectionLimit } from './connection-limit.js';

const MOST_HEAD_BYTES = 16 * 1024;
const REQUEST_LINE = /^(?<method>[A-Z]+) (?:https?:\/\/[^/ ]+)?(?<path>\/[^? ]*)\S* HTTP\/1\.[01]\r?\n/;
const LOOPBACK = /^(localhost|(::ffff:)?127(\.\d+){3}|::1|\[::1\])$/i;

export interface Request {
  path: string;
  /** Where it came from. */
  address: string;
  /** The name that it asked for, without a port. */
  host: string;
}

export interface Response {
  status: '200 OK' | '400 Bad Request' | '403 Forbidden' | '404 Not Found' | '405 Method Not Allowed';
  body: string | Buffer;
  type?: string;
}

/** A proxy on this machine, or a web page whose name was pointed at it, asks for another host. */
export function isLocal({ address, host }: Request): boolean {
  return LOOPBACK.test(address) && LOOPBACK.test(host);
}

async function respond(
  socket: Socket,
  head: string,
  route: (request: Request) => Promise<Response>,
): Promise<void> {
  const { method, path } = REQUEST_LINE.exec(head)?.groups ?? {};
  const host = /^host:[ \t]*(\S*?)(:\d+)?[ \t]*\r?$/im.exec(head)?.[1] ?? '';
  let response: Response = { status: '400 Bad Request', body: '' };
  if (method === 'GET' || method === 'HEAD')
    response = await route({ path, host, address: socket.remoteAddress ?? '' });
  else if (method) response = { status: '405 Method Not Allowed', body: '' };

  const { status, body, type = 'text/plain; charset=utf-8' } = response;
  const headers = `Content-Type: ${type}\r\nContent-Length: ${Buffer.byteLength(body)}\r\nAllow: GET, HEAD`;
  socket.cork();
  socket.write(`HTTP/1.1 ${status}\r\n${headers}\r\nConnection: close\r\n\r\n`);
  socket.end(method === 'HEAD' ? '' : body, () => socket.destroy());
}

export function createHttpServer(route: (request: Request) => Promise<Response>): Server {
  const limit = new ConnectionLimit();
  // A client may close its half once it has asked.
  return createServer({ allowHalfOpen: true }, (socket) => {
    limit.add(socket);
    let head = '';
    const giveUp = (): void => void socket.destroy();
    const onData = (bytes: Buffer): void => {
      head += bytes.toString('latin1', 0, MOST_HEAD_BYTES);
      const end = head.search(/\r?\n\r?\n/);
      if (end < 0) {
        if (head.length >= MOST_HEAD_BYTES) giveUp();
        return;
      }
      socket.pause().off('data', onData).off('end', giveUp);
      limit.greeted(socket);
      respond(socket, `${head.slice(0, end)}\n`, route).catch(giveUp);
    };
    socket.on('data', onData).on('end', giveUp);
  });
}
