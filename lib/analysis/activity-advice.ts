// What to do about each activity of Node's or of native code. Without an entry, a diagnosis has its own advice.
import type { Activity } from '../model/activity.js';

interface Remedies {
  /** When it takes long in one go. */
  block?: string;
  /** When there is too much of it in short callbacks. */
  overload?: string;
}

const FEWER_MESSAGES = 'Each message has a cost of its own. Send fewer, with several items in each.';
const FROM_WORKER = {
  block:
    'A message is copied object by object, on the loop at each end. Send less, send it in parts, or transfer an ArrayBuffer, which is not copied. Another worker thread would not help.',
  overload: FEWER_MESSAGES,
};
const FROM_PROCESS = {
  block:
    'A message between processes is written out and parsed whole, on the loop at each end. Send less, send it in parts, or stream the bytes through a pipe or a file.',
  overload: FEWER_MESSAGES,
};

const always = (advice: string): Remedies => ({ block: advice, overload: advice });

const REMEDIES: Partial<Record<Activity, Remedies>> = {
  "receiving a worker's message": FROM_WORKER,
  'sending a message to a worker': FROM_WORKER,
  "receiving a process's message": FROM_PROCESS,
  'sending a message to a process': FROM_PROCESS,
  'cloning or serializing a value': always(
    'Copying a value visits every object in it. Copy only the part that changes, or share the value.',
  ),
  'running a child process': always(
    'Starting a process holds the loop, for longer the more memory the program has. Start fewer, or keep a helper process running.',
  ),
  'starting a worker': always(
    'Starting a worker holds the loop. Start a pool of them once, and use them again.',
  ),
  'TLS handshake': always(
    'Each new TLS connection costs a handshake on the loop. Keep connections alive, resume sessions, use an ECDSA certificate, or end TLS in a proxy.',
  ),
  'setting up TLS': always(
    'Keys and certificates are being parsed again. Make one tls.createSecureContext() or one agent, and use it for every connection.',
  ),
  'TLS encryption': always(
    'Encryption runs on the loop and grows with the bytes. Send less, or end TLS in a proxy.',
  ),
  cryptography: always(
    'Use the forms of node:crypto that take a callback, or crypto.subtle, which run on the thread pool. Hash or encrypt large data in parts.',
  ),
  compression: always(
    'Use the streams or callbacks of node:zlib, which run on the thread pool, or compress ahead of time.',
  ),
  'parsing JSON': {
    block:
      'JSON.parse takes its whole text in one go. Ask for less at a time, limit the size of bodies, or use a streaming parser.',
  },
  'writing JSON': {
    block:
      'JSON.stringify takes its whole value in one go. Send a page at a time, stream the items, or cache the text.',
  },
  'compiling code': always(
    'Code is being compiled while the program works. Compile it once, at start-up, and keep the result.',
  ),
  'loading modules': always(
    'A module is loaded while the program works, which reads and compiles it on the loop. Load it at start-up.',
  ),
  'waiting for module hooks': always(
    'Node holds the loop while a hook from module.register() resolves or loads a module. Make the hook faster, or import the module at start-up.',
  ),
  'capturing a stack trace': always(
    'Every new Error records its stack. Make fewer on paths that are expected to fail, or lower Error.stackTraceLimit.',
  ),
  'writing to the console': always(
    'The console formats on the loop, and writes to files, terminals and most pipes synchronously. Log less, or use a logger that buffers.',
  ),
  'file I/O': always(
    'A file is read, written or synced on the loop. Use node:fs/promises, or do this work in a worker thread.',
  ),
  'converting text': {
    block: 'A large text is being encoded or decoded in one go. Keep it as a Buffer, or convert it in parts.',
  },
  'waiting on a lock': {
    block:
      'The thread slept until another let it go on. Use Atomics.waitAsync or a message, or have the other thread hold the lock for less long.',
  },
};

const ADDON = always(
  "The time is in the addon's native code. Use its asynchronous calls if it has them, or call it from a worker thread.",
);

export function adviceForActivity(activity: Activity | null, kind: keyof Remedies): string | undefined {
  return activity ? (activity.startsWith('native addon') ? ADDON : REMEDIES[activity])?.[kind] : undefined;
}
