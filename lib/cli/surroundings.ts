// What the commands that start a program need from the place where they run.
import { mkdtempSync, rmdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { UsageError } from './usage.js';

const PERMISSION_FLAG = /(^|\s)--(experimental-)?permission(\s|$)/;

/** What a measured process needs under Node's permission model. */
function grants(): string {
  const folders = [tmpdir(), ...(process.platform === 'linux' ? ['/dev/shm'] : [])];
  const writes = folders.map((folder) => `--allow-fs-write="${join(folder, '*')}"`);
  return ['--allow-addons', '--allow-fs-read="*"', ...writes].join(' ');
}

export function checkSurroundings(): void {
  const { permission } = process as { permission?: NodeJS.ProcessPermission };
  if (permission && !(permission.has('child') && permission.has('fs.write', join(tmpdir(), 'loopscope-')))) {
    throw new UsageError(
      `under Node's permission model it needs --allow-child-process ${grants()}, and --allow-fs-write for the folder of --out`,
    );
  }
  try {
    rmdirSync(mkdtempSync(join(tmpdir(), 'loopscope-')));
  } catch (error) {
    throw new UsageError(
      `cannot use the temporary folder (${(error as Error).message}); set TMPDIR to another`,
    );
  }
}

/**
 * For a command of which nothing was measured. Node refuses to load the preload before any code of
 * ours can say why, and the flag may be hidden in an npm script.
 */
export function permissionHint(command: readonly string[], failed: boolean): string {
  const isUsed = PERMISSION_FLAG.test([...command, process.env.NODE_OPTIONS].join(' '));
  if (!isUsed && !failed) return '';
  return `loopscope: ${isUsed ? 'under' : 'if the program runs under'} Node's permission model, it can be measured only with ${grants()}\n`;
}
