/** What Node or native code can be doing, in plain words. */
export const ACTIVITIES = [
  'garbage collection',
  "receiving a worker's message",
  'sending a message to a worker',
  "receiving a process's message",
  'sending a message to a process',
  'cloning or serializing a value',
  'running a child process',
  'starting a worker',
  'TLS handshake',
  'setting up TLS',
  'TLS encryption',
  'cryptography',
  'compression',
  'parsing JSON',
  'writing JSON',
  'compiling code',
  'loading modules',
  'waiting for module hooks',
  'capturing a stack trace',
  'writing to the console',
  'file I/O',
  'HTTP/2',
  'parsing HTTP',
  'network I/O',
  'converting text',
  'waiting on a lock',
  'running promise callbacks',
  'running the event loop',
] as const;

/** The last form ends in the addon's npm package, or else its file's name. */
export type Activity = (typeof ACTIVITIES)[number] | `native addon ${string}`;
