// Runs the script once, within bounds, and collects what it leaves behind.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, fstatSync, mkdtempSync, openSync, readFileSync, readSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { hrtime } from '../model/clock.js';
import type { Cut, Outcome } from '../model/explanation.js';
import { formatDuration } from '../model/format.js';

const CHECK_EVERY = 50;
const MOST_MEGABYTES = 32;
/** Ctrl-C reaches the script too, which may have a handler for it. */
const GRACE = 300;

export interface Launch {
  /** Node's arguments. */
  args: string[];
  timeout: number;
  interrupted: AbortSignal;
  stdin: 'inherit' | 'ignore';
  env?(traceFile: string): NodeJS.ProcessEnv;
  /** Called now and then while the script runs. */
  onProgress?(elapsed: number, lastLine: string | undefined): void;
}

export interface Remains extends Outcome {
  output: Buffer;
  trace: string;
  /** The `uv_hrtime` at which the process ended, in milliseconds. */
  endedAt: number;
}

export function outputLines(output: Buffer): string[] {
  return output.length === 0
    ? []
    : output
        .toString()
        .replace(/\r?\n$/, '')
        .split(/\r?\n/);
}

function lastLine(fd: number): string | undefined {
  const tail = Buffer.alloc(500);
  const length = readSync(fd, tail, { position: Math.max(0, fstatSync(fd).size - tail.length) });
  return outputLines(tail.subarray(0, length)).at(-1);
}

export async function launch({
  args,
  timeout,
  interrupted,
  stdin,
  env,
  onProgress,
}: Launch): Promise<Remains> {
  const directory = mkdtempSync(join(tmpdir(), 'loopscope-'));
  const files = [join(directory, 'output'), join(directory, 'trace')];
  const [output, trace] = files.map((file) => openSync(file, 'a+'));
  const child = spawn(process.execPath, args, {
    stdio: [stdin, output, output],
    env: { ...process.env, ...env?.(files[1]) },
  });
  const startedAt = hrtime();
  let interruptedAt: number | undefined;
  let cut: Cut | null = null;

  const watching = setInterval(() => {
    const elapsed = hrtime() - startedAt;
    if (interrupted.aborted) interruptedAt ??= elapsed;
    if (elapsed >= timeout) {
      cut = { reason: 'timeout', note: `Cut after ${formatDuration(timeout)}; --timeout allows more.` };
    } else if (fstatSync(output).size + fstatSync(trace).size > MOST_MEGABYTES * 2 ** 20) {
      cut = { reason: 'size', note: `Cut at ${MOST_MEGABYTES} MB of output and trace.` };
    }
    if (cut || elapsed - (interruptedAt ?? elapsed) >= GRACE) child.kill('SIGKILL');
    else onProgress?.(elapsed, lastLine(output));
  }, CHECK_EVERY);

  try {
    const [code, signal] = await once(child, 'exit');
    const endedAt = hrtime();
    if (interrupted.aborted) cut = { reason: 'interrupt', note: `Cut by ${interrupted.reason}.` };
    else if (code === 0) cut = null;
    return {
      code,
      signal,
      cut,
      endedAt,
      output: readFileSync(files[0]),
      trace: readFileSync(files[1], 'utf8'),
    };
  } finally {
    clearInterval(watching);
    closeSync(output);
    closeSync(trace);
    rmSync(directory, { recursive: true, force: true });
  }
}
