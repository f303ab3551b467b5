const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { assertMeasured, measureBlocks } = require('../support/blocks.js');
const { inChild, startProgram } = require('../support/child.js');

describe('beside other tools', () => {
  it('the loop is measured under --frozen-intrinsics', async () => {
    assertMeasured(await inChild(measureBlocks, { flags: ['--frozen-intrinsics'] }));
  });

  it('the loop is measured under --cpu-prof, whose signals interrupt every wait', async () => {
    const { result, cwd } = startProgram(measureBlocks, {
      flags: ['--cpu-prof', '--cpu-prof-name=run.json'],
    });
    assertMeasured(await result());
    assert.ok(JSON.parse(fs.readFileSync(path.join(cwd, 'run.json'), 'utf8')).samples.length > 0);
  });

  it("the loop is measured beside Node's own monitorEventLoopDelay", async () => {
    const files = { 'other.js': "require('node:perf_hooks').monitorEventLoopDelay().enable();" };
    assertMeasured(await inChild(measureBlocks, { files, flags: ['--require=./other.js'] }));
  });

  it('AsyncLocalStorage keeps its stores, and none leaks into a listener', async () => {
    const { stores, inListeners } = await inChild(async ({ monitor, doze, sleep, turn, inPoll }) => {
      const storage = new (require('node:async_hooks').AsyncLocalStorage)();
      const inListeners = new Set();
      const loop = monitor();
      for (const name of ['phase', 'timer', 'stall'])
        loop.on(name, () => inListeners.add(`${name} ${storage.getStore()}`));
      const request = async () => {
        await sleep(2).then(() => doze(55));
        await turn();
        await new Promise((resolve) => setTimeout(resolve, 2));
        return inPoll(() => storage.getStore());
      };
      const stores = await Promise.all(['a', 'b'].map((store) => storage.run(store, request)));
      return { stores, inListeners: [...inListeners].sort() };
    });
    assert.deepEqual(stores, ['a', 'b']);
    assert.deepEqual(inListeners, ['phase undefined', 'stall undefined', 'timer undefined']);
  });

  it('no inspector port is opened, even with profile: true', async () => {
    const listening = await inChild(async ({ monitor, doze, sleep }) => {
      monitor({ profile: true, hang: {} }).on('stall', () => {});
      await sleep(1).then(() => doze(60));
      await sleep(1);
      const sockets = process.report.getReport().libuv.filter(({ type }) => type === 'tcp');
      return [require('node:inspector').url() ?? null, sockets.length];
    });
    assert.deepEqual(listening, [null, 0]);
  });

  it('a debugger under --inspect can pause, look and go on', async () => {
    const program = startProgram(
      async ({ monitor, inPoll, turn }) => {
        const stalls = [];
        monitor({ hang: { after: 50 } }).on('stall', ({ duration }) => stalls.push(duration));
        await require('node:events').once(process.stdin, 'data');
        const secret = { answer: 42 };
        // biome-ignore lint/suspicious/noDebugger: the breakpoint is the subject
        debugger;
        await turn().then(() => inPoll(() => {}));
        return { answer: secret.answer, longest: Math.max(...stalls) };
      },
      { flags: ['--inspect=127.0.0.1:0'] },
    );
    const [url] = await program.printed(/ws:\/\/\S+/);
    const client = startProgram(
      ({ input }) => {
        const socket = new WebSocket(input);
        const send = (id, method, params) => socket.send(JSON.stringify({ id, method, params }));
        socket.onopen = () => send(1, 'Debugger.enable');
        socket.onmessage = ({ data }) => {
          const { id, method, params } = JSON.parse(data);
          if (id === 1) console.log('attached');
          if (method === 'Debugger.paused') {
            const { callFrameId } = params.callFrames[0];
            send(2, 'Debugger.evaluateOnCallFrame', { callFrameId, expression: 'secret.answer++' });
          }
          if (id === 2) setTimeout(send, 200, 3, 'Debugger.resume');
          if (id === 3) socket.close();
        };
      },
      { input: url, flags: globalThis.WebSocket ? [] : ['--experimental-websocket'] },
    );
    await client.printed(/attached/);
    program.child.stdin.end('\n');
    const [{ answer, longest }] = await Promise.all([program.result(), once(client.child, 'exit')]);
    assert.equal(answer, 43);
    assert.ok(longest >= 199);
  });
});
