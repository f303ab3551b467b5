import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Recording } from '../collector/run/recording.js';
import { binding } from '../monitor/addon.js';
import { distFile } from '../paths.js';
import { commandLineOf } from './attach/command-line.js';
import { loadInto } from './attach/inspector.js';
import { lockInspector } from './attach/lock.js';
import { procLink } from './attach/proc.js';
import { RegisteredProcess } from './attach/registered.js';
import { Target } from './attach/target.js';
import { conclude, GATES_HELP, prepareConclusion } from './conclude.js';
import { canShowStatus } from './status-area.js';
import { checkSurroundings } from './surroundings.js';
import { type Command, parseAnyOrder, positiveNumber, UsageError } from './usage.js';
import {
  RECORDING_FLAGS,
  RECORDING_HELP,
  type Subject,
  showLive,
  startRecording,
  thresholdOf,
} from './watch.js';

const HELP = `Usage: loopscope attach [options] <pid>

Measures the main thread of a running Node process of yours, even one that is stuck in JavaScript.
Under loopscope/register it reads what the process records anyway, workers too, and sends no signal.
On Ctrl-C it leaves the process running, and prints the same summary as "loopscope run". Linux only.

Options:
  --duration S     Leave after this many seconds
${RECORDING_HELP}
${GATES_HELP}
  --port PORT      Use the inspector that the process has open on this port, and send no signal
  --force          Send SIGUSR1 although a safety check cannot be made; one that fails still refuses
  -h, --help       Show this text

Examples:
  loopscope attach 4242
  loopscope attach --duration 30 --out profile 4242
`;

const LOOK_EVERY_MS = 20;
const OPEN_TIMEOUT_MS = 60_000;
const START_TIMEOUT_MS = 10_000;
/** A stuck loop cannot stop the agent. The agent then stops when the loop next turns. */
const STOP_TIMEOUT_MS = 1000;
/** A watchdog writes a stall's record at its next look. */
const WRITTEN_WITHIN_MS = 200;
const UNKNOWN_ENDING = { code: null, signal: null };

const say = (text: string): boolean => process.stderr.write(`loopscope: ${text}\n`);

function idOf(what: string, text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text))
    throw new UsageError(`${what} must be a whole number above 0; received "${text}"`);
  return Number(text);
}

async function waitUntil(isDone: () => boolean, mostMs: number): Promise<void> {
  const deadline = performance.now() + mostMs;
  while (!isDone() && performance.now() < deadline) await sleep(LOOK_EVERY_MS);
}

/** The agent runs for as long as its connection to this lasts. */
async function listenForAgent({ settings }: Recording): Promise<{ path: string; close(): void }> {
  // A socket's path must be short, and TMPDIR need not be.
  const path = join(settings.folders[0], 'agent');
  const connections: Socket[] = [];
  const server = createServer((socket) => connections.push(socket.on('error', () => {})));
  await once(server.listen(path), 'listening');
  return {
    path,
    close(): void {
      server.close();
      for (const socket of connections) socket.destroy();
    },
  };
}

export const command: Command = async (args) => {
  const { flags, rest } = parseAnyOrder('attach', args, {
    ...RECORDING_FLAGS,
    duration: { type: 'string' },
    port: { type: 'string' },
    force: { type: 'boolean' },
  });
  if (flags.help) {
    process.stdout.write(HELP);
    return 0;
  }
  if (rest.length !== 1) throw new UsageError('expected one process id, as in "loopscope attach 4242"');
  const pid = idOf('the process id', rest[0]);
  const port = flags.port === undefined ? undefined : idOf('--port', flags.port);
  const durationMs =
    flags.duration === undefined ? Infinity : 1000 * positiveNumber('--duration', flags.duration);
  const threshold = thresholdOf(flags);
  const target = await Target.find(pid);
  checkSurroundings();
  binding();
  const conclusion = prepareConclusion(flags);
  const subject = {
    command: target.inspect(() => commandLineOf(pid).args),
    directory: procLink(pid, 'cwd') ?? process.cwd(),
    threshold,
    profiled: flags.profile === true,
  };

  const leaving = new AbortController();
  const giveUp = new AbortController();
  setTimeout(() => giveUp.abort(), OPEN_TIMEOUT_MS).unref();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      leaving.abort();
      // An inspector that is about to open must still be closed.
      setTimeout(() => giveUp.abort(), STOP_TIMEOUT_MS).unref();
    });
  }

  async function watch(recording: Recording, shown: Subject, how: string): Promise<void> {
    say(`attached to process ${pid}${how}; Ctrl-C leaves it running`);
    const hideLive = canShowStatus(process.stderr) ? showLive(recording, shown) : undefined;
    await waitUntil(() => leaving.signal.aborted || recording.isOver, durationMs);
    hideLive?.();
    if (recording.isOver) say(`process ${pid} has ended`);
  }

  const source = target.inspect(() => RegisteredProcess.find(pid));
  if (source) {
    const { threshold: own, hasProfile } = source.start;
    if (flags.threshold !== undefined && threshold !== own)
      say(`the process has its own threshold of ${own} ms, which is used`);
    if (!hasProfile)
      say('without LOOPSCOPE_PORT or LOOPSCOPE_DIR, the process samples stacks only in stalls');
    const registered = { ...subject, threshold: own, profiled: subject.profiled && hasProfile, source };
    const recording = startRecording(registered, conclusion);
    await watch(recording, registered, ' and its workers, through its own recording');
    await waitUntil(() => recording.isOver, WRITTEN_WITHIN_MS);
    return conclude(recording.finish(UNKNOWN_ENDING), conclusion);
  }

  await lockInspector(target);
  const recording = startRecording(subject, conclusion);
  const agent = await listenForAgent(recording);
  try {
    await loadInto(target, distFile('agent/attach.js'), [recording.settings, agent.path], {
      port,
      force: flags.force === true,
      giveUp: giveUp.signal,
      onSlow: () =>
        say(
          'waiting for the process, which is in a native call, or has an inspector open that --port must name',
        ),
    });
    const hasBegun = (): boolean => recording.progress().threads.length > 0;
    await waitUntil(() => hasBegun() || recording.isOver || !target.isRunning, START_TIMEOUT_MS);
    if (!hasBegun()) throw target.refusal(target.isRunning ? 'the agent did not start' : 'it has ended');

    await watch(recording, subject, ', without its workers');
    agent.close();
    await waitUntil(() => recording.isOver, STOP_TIMEOUT_MS);
    return conclude(recording.finish(UNKNOWN_ENDING), conclusion);
  } finally {
    agent.close();
    recording.remove();
  }
};
