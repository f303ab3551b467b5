// The places that a blocker is called from, with harmless code before and after it.
const { once } = require('node:events');
const { existsSync, readFileSync } = require('node:fs');
const { stat } = require('node:fs/promises');
const { createServer, get } = require('node:http');
const { now } = require('../../detectors.cjs');

const SCHEDSTAT = '/proc/thread-self/schedstat';
const hasSchedstat = existsSync(SCHEDSTAT);

/** Without Linux's figures for the thread, the whole process's CPU time has to do. */
function readClocks() {
  const { user, system } = process.cpuUsage();
  const [cpuNs, queuedNs] = hasSchedstat
    ? readFileSync(SCHEDSTAT, 'utf8').split(' ')
    : [(user + system) * 1e3, 0];
  return { wall: now(), cpu: cpuNs / 1e6, queued: queuedNs / 1e6 };
}

function innocentChecksum() {
  let sum = 0;
  for (let index = 0; index < 20_000; index++) sum = (sum * 31 + index) | 0;
  return sum;
}

/** Resolves to when `block` began, and the milliseconds that it took, ran and waited for a CPU, and that the harmless code took. */
async function callerOf(block) {
  const before = readClocks();
  innocentChecksum();
  const began = now();
  const result = block();
  const ended = now();
  innocentChecksum();
  const harmless = began - before.wall + now() - ended;
  if (result instanceof Promise) await result;
  setImmediate(innocentChecksum);
  const { wall, cpu, queued } = readClocks();
  return {
    start: before.wall,
    harmless,
    wall: wall - before.wall,
    cpu: cpu - before.cpu,
    queued: queued - before.queued,
  };
}

exports.SETTINGS = {
  timer: function innocentTimerSetter(block) {
    return new Promise((resolve) => setTimeout(() => resolve(callerOf(block)), 1));
  },
  'HTTP handler': async function innocentServer(block) {
    let timing;
    const server = createServer(async (_, response) => {
      timing = await callerOf(block);
      response.end();
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const [response] = await once(
      get({ host: '127.0.0.1', port: server.address().port, agent: false }),
      'response',
    );
    response.resume();
    server.close();
    return timing;
  },
  await: async function callerAfterAwait(block) {
    await stat('.');
    return callerOf(block);
  },
};
