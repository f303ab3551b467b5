import { lstatSync, mkdirSync, readlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

// The shortest limit, which is that of macOS.
const LONGEST_PATH_BYTES = 103;
const GROUP_AND_OTHERS = 0o077;

/** Containers can share a temporary folder and still each have the port. */
function networkNamespace(): string {
  try {
    return readlinkSync('/proc/self/ns/net').replace(/\D/g, '');
  } catch {
    return '';
  }
}

/** Makes the folder if need be. Another user may have made it first, to listen in. */
function isPrivate(folder: string, uid: number): boolean {
  try {
    mkdirSync(folder, { mode: 0o700 });
  } catch {
    // What is there, if anything, is judged below.
  }
  try {
    const stats = lstatSync(folder);
    return stats.isDirectory() && stats.uid === uid && (stats.mode & GROUP_AND_OTHERS) === 0;
  } catch {
    return false;
  }
}

/** The cluster's socket, in a folder that only this user can enter. Undefined if none can be had. */
export function socketPath(cluster: string): string | undefined {
  const name = `${cluster.replace(/[^\w.-]/g, '_').slice(-40)}-${networkNamespace()}`;
  const uid = process.geteuid?.();
  if (uid === undefined) return `\\\\.\\pipe\\loopscope-${tmpdir().replace(/\W/g, '_')}-${name}`;
  // A container with a read-only root still has the last.
  for (const parent of [tmpdir(), '/tmp', '/dev/shm']) {
    const folder = join(parent, `loopscope-user-${uid}`);
    const path = join(folder, name);
    if (Buffer.byteLength(path) <= LONGEST_PATH_BYTES && isPrivate(folder, uid)) return path;
  }
  return undefined;
}
