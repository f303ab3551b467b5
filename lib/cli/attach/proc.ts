// What Linux's /proc says of another process.
import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { endianness } from 'node:os';

const TCP_LISTEN = '0A';

export const procText = (pid: number, file: string): string => readFileSync(`/proc/${pid}/${file}`, 'utf8');

export function procLink(pid: number | 'self', file: string): string | undefined {
  try {
    return readlinkSync(`/proc/${pid}/${file}`);
  } catch {
    return undefined;
  }
}

/** A /proc that was mounted for another namespace numbers its processes differently. */
export const hasOwnProc = (): boolean =>
  existsSync('/proc/self/fd') && readlinkSync('/proc/self') === String(process.pid);

export function statusField(pid: number, name: string): string {
  return new RegExp(`^${name}:\\s*(.*)$`, 'm').exec(procText(pid, 'status'))?.[1] ?? '';
}

export interface Mapping {
  start: number;
  end: number;
  writable: boolean;
  path: string;
}

export function mappingsOf(pid: number): Mapping[] {
  return Array.from(procText(pid, 'maps').matchAll(/^(\w+)-(\w+) (\S+) \S+ \S+ \S+ *(.*)$/gm), (match) => ({
    start: Number.parseInt(match[1], 16),
    end: Number.parseInt(match[2], 16),
    writable: match[3][1] === 'w',
    path: match[4],
  }));
}

export interface ListeningSocket {
  /** An IPv6 address is written in full. */
  host: string;
  port: number;
  inode: string;
  /** Whether the process holds it. */
  isOwn: boolean;
}

function hostOf(hex: string): string {
  const bytes = Buffer.from(hex, 'hex');
  if (endianness() === 'LE') bytes.swap32();
  return bytes.length === 4 ? bytes.join('.') : bytes.toString('hex').replace(/.{4}(?!$)/g, '$&:');
}

/** All TCP sockets that listen in the process's network, whoever holds them. */
export function listeningSockets(pid: number): ListeningSocket[] {
  const rows = readdirSync(`/proc/${pid}/net`)
    .filter((table) => table === 'tcp' || table === 'tcp6')
    .flatMap((table) => procText(pid, `net/${table}`).split('\n'))
    .map((row) => row.trim().split(/\s+/))
    .filter((columns) => columns[3] === TCP_LISTEN);
  const held = new Set(readdirSync(`/proc/${pid}/fd`).map((fd) => procLink(pid, `fd/${fd}`)));
  return rows.map((columns) => {
    const [address, port] = columns[1].split(':');
    const inode = columns[9];
    return {
      host: hostOf(address),
      port: Number.parseInt(port, 16),
      inode,
      isOwn: held.has(`socket:[${inode}]`),
    };
  });
}
