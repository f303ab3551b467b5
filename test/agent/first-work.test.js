// `register` compiles the code that follows requests at a thread's first socket or label.
const assert = require('node:assert/strict');
const { startRegistered } = require('../support/metrics.js');

const PATIENT = { LOOPSCOPE_STALL_THRESHOLD: '20000', LOOPSCOPE_HANG_AFTER: 'off' };

async function printedBy(program, env = PATIENT) {
  const { code, stdout, stderr } = await startRegistered({ 'app.js': program }, { env }).ended;
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

describe('under register, the code that follows requests', () => {
  it('is compiled when a server listens, and not before', async () => {
    const parts = await printedBy(() => {
      const session = new (require('node:inspector').Session)();
      const compiled = [];
      session.connect();
      session.on('Debugger.scriptParsed', ({ params: { url } }) =>
        compiled.push(...(/index\.js(?:#|%23)(requests|contexts)$/.exec(url)?.slice(1) ?? [])),
      );
      session.post('Debugger.enable');
      const atStart = [...compiled];
      const server = require('node:http').createServer();
      server.listen(0, '127.0.0.1', () => {
        console.log(JSON.stringify({ atStart, listening: compiled }));
        server.close();
      });
    });
    assert.deepEqual(parts, { atStart: [], listening: ['requests', 'contexts'] });
  });

  it('names the label that has it compiled', async () => {
    const program = () => {
      const { label } = require('loopscope');
      const stalls = require('node:diagnostics_channel').channel('loopscope:stall');
      const timer = setInterval(() => {}, 10);
      let labelledAt = Infinity;
      stalls.subscribe(function onStall({ start, duration, blocks }) {
        if (start + duration < labelledAt) return;
        console.log(JSON.stringify(blocks.flatMap(({ context }) => context ?? [])));
        stalls.unsubscribe(onStall);
        clearInterval(timer);
      });
      setImmediate(() => {
        labelledAt = performance.now();
        label('first', () => require(process.env.SUPPORT).burn(150));
      });
    };
    const env = { SUPPORT: require('../support/requests.js').support, LOOPSCOPE_HANG_AFTER: 'off' };
    assert.deepEqual(await printedBy(program, env), [{ operation: 'first' }]);
  });

  it('calls none of the fakes that the program installed before that, and leaves them in place', async () => {
    const seen = await printedBy(() => {
      const http = require('node:http');
      const calls = [];
      const fakes = { random: () => calls.push('random'), queueMicrotask: () => calls.push('microtask') };
      Math.random = fakes.random;
      globalThis.queueMicrotask = fakes.queueMicrotask;
      const server = http.createServer((_, response) => response.end());
      server.listen(0, '127.0.0.1', () => {
        http.get({ host: '127.0.0.1', port: server.address().port, agent: false }, (response) => {
          const kept = Math.random === fakes.random && queueMicrotask === fakes.queueMicrotask;
          console.log(JSON.stringify({ calls, kept }));
          response.resume();
          server.close();
        });
      });
    });
    assert.deepEqual(seen, { calls: [], kept: true });
  });
});
