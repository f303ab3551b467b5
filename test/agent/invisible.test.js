// With no port and no stall, a program observes the same under loopscope/register as without it.
const assert = require('node:assert/strict');
const { startRegistered, logLines } = require('../support/metrics.js');

const PATIENT = { LOOPSCOPE_STALL_THRESHOLD: '20000', LOOPSCOPE_HANG_AFTER: 'off' };

/** Each prints what it can see. */
const OBSERVERS = {
  'the listeners of process': () => {
    const look = () => console.log(process.eventNames().map((name) => [name, process.listenerCount(name)]));
    process.on('newListener', (name) => console.log('added', name));
    process.once('beforeExit', look).on('exit', look);
    look();
  },
  'the limit on listeners, and its warning': () => {
    for (let round = 0; round < 3; round++) process.setMaxListeners(process.getMaxListeners());
    console.log(process.getMaxListeners(), Object.getOwnPropertyDescriptor(process, '_maxListeners'));
    process.removeAllListeners('warning').on('warning', ({ name, count }) => console.log(name, count));
    for (let count = 0; count < 11; count++) process.on('exit', () => {});
  },
  'the properties of process, the global object and Worker': () => {
    const keys = [];
    for (const key in process) keys.push(key);
    const { Worker } = require('node:worker_threads');
    for (const key of [...keys.sort(), ...Object.keys(process), ...Reflect.ownKeys(globalThis)])
      console.log(key);
    console.log(require('node:util').types.isProxy(Worker), Worker.prototype.constructor === Worker);
  },
  'the id of its first Worker, and what that sees': () => {
    const { Worker, isMainThread, threadId } = require('node:worker_threads');
    if (!isMainThread)
      return require('node:fs').writeSync(1, `${threadId} ${process.eventNames().map(String)}\n`);
    const announced = [];
    process.on('worker', (worker) => announced.push(worker.threadId));
    new Worker(__filename).on('exit', (code) => console.log(announced, code));
  },
  'whether unreferenced work runs': () => {
    setImmediate(() => console.log('immediate')).unref();
    setTimeout(() => console.log('timer'), 1).unref();
    process.on('exit', () => console.log('exit'));
  },
  'the events of async hooks': () => {
    const { createHook, executionAsyncId } = require('node:async_hooks');
    const log = (...values) => require('node:fs').writeSync(1, `${values}\n`);
    const types = new Map();
    const event = (name) => (id) => log(name, types.get(id));
    const init = (id, type) => log('init', types.set(id, type).get(id));
    // A promise's comes whenever the garbage collector runs, which loading any package changes.
    const destroy = (id) => types.get(id) === 'PROMISE' || event('destroy')(id);
    createHook({ init, before: event('before'), after: event('after'), destroy }).enable();
    log(executionAsyncId());
    setTimeout(() => require('node:fs').stat('.', () => Promise.resolve().then(() => {})), 60);
  },
  'its active resources': () => {
    const look = () => {
      const seen = [
        process.getActiveResourcesInfo(),
        process._getActiveHandles(),
        process._getActiveRequests(),
      ];
      require('node:fs').writeSync(1, `${seen.map((list) => list.length)}\n`);
    };
    look();
    setTimeout(look, 60);
  },
  'a timer': () => {
    const timer = setTimeout((text) => console.log(text, timer._destroyed), 1, 'argument');
    console.log(timer._idleTimeout, timer._timerArgs, typeof timer._idleStart, timer.hasRef());
  },
  'the exit code of an uncaught exception': () => {
    process.on('exit', (code) => console.log(code));
    require('node:fs').closeSync(2);
    setTimeout(() => Promise.reject(new Error('lost')), 1);
  },
  'its end by a signal': () => {
    process.on('exit', () => console.log('exit'));
    setInterval(() => process.kill(process.pid, 'SIGTERM'), 20);
  },
  'the order of its exit': () => {
    let rounds = 0;
    process.on('beforeExit', (code) => rounds++ < 2 && setImmediate(console.log, 'again', code));
    process.on('exit', (code) => {
      console.log('exit', code, rounds);
      Promise.resolve().then(() => console.log('microtask'));
      process.nextTick(console.log, 'tick');
      process.exitCode = 4;
    });
  },
  'an exit from an exit listener': () => {
    process.on('exit', () => process.exit(5)).on('exit', () => console.log('too late'));
    process.exit(2);
  },
  'an exit listener that throws': () => {
    process.on('uncaughtException', ({ message }) => console.log(message));
    process.on('exit', () => {
      throw new Error('thrown');
    });
  },
  "a wrapper of every emitter's emit": () => {
    const { prototype } = require('node:events');
    const { emit } = prototype;
    prototype.emit = function (...args) {
      if (this === process) require('node:fs').writeSync(1, `${args}\n`);
      return emit.apply(this, args);
    };
  },
};

describe('under loopscope/register, a program sees no difference in', () => {
  for (const [name, program] of Object.entries(OBSERVERS)) {
    it(name, async () => {
      const run = (flags) => startRegistered({ 'app.js': program }, { flags, env: PATIENT }).ended;
      const [bare, registered] = await Promise.all([run([]), run(undefined)]);
      assert.ok(bare.stdout !== '' || bare.code !== 0);
      assert.deepEqual(registered, bare);
    });
  }
});

describe('loopscope/register logs a stall, and throws nothing,', () => {
  const block = (name) => `function ${name}() { wait(cell, 0, 0, 200); }`;
  const START = 'const { wait } = Atomics, cell = new Int32Array(new SharedArrayBuffer(4));';

  async function stallsOf(source, { preload } = {}) {
    const flags = [...(preload ? ['-r', './preload.js'] : []), '-r', 'loopscope/register'];
    const files = { 'app.js': `${START} ${source}`, 'preload.js': preload ?? '' };
    const env = { LOOPSCOPE_STALL_THRESHOLD: '150', LOOPSCOPE_CONTEXT: 'on' };
    const { code, stderr } = await startRegistered(files, { flags, env }).ended;
    assert.equal(code, 0, stderr);
    return logLines(stderr).map(({ caller }) => caller?.function);
  }

  const DAMAGE = {
    'the array iterator is deleted': 'delete Array.prototype[Symbol.iterator];',
    'every method of the common built-ins throws': `const { getOwnPropertyNames: names, getOwnPropertyDescriptor: read } = Object;
      const owners = [Math, JSON, Reflect, Object, Array, Array.prototype, Map.prototype, Set.prototype, WeakMap.prototype, String.prototype];
      const nodeNeeds = ['constructor', 'push', 'pop'];
      const broken = () => { throw new Error('broken'); };
      const methods = owners.flatMap((owner) => names(owner).filter((name) => !nodeNeeds.includes(name) && typeof read(owner, name).value === 'function').map((name) => [owner, name]));
      for (const [owner, name] of methods) owner[name] = broken;`,
  };
  for (const [name, damage] of Object.entries(DAMAGE)) {
    it(`once ${name}`, async () => {
      const source = `setTimeout(() => { ${damage} setTimeout(${block('work')}, 5); }, 5); process.on('exit', ${block('last')});`;
      assert.deepEqual(await stallsOf(source), ['work', 'last']);
    });
  }

  it('at an exit after all listeners of process were removed', async () => {
    assert.deepEqual(await stallsOf(`process.removeAllListeners(); (${block('work')})(); process.exit();`), [
      'work',
    ]);
  });

  it('at an exit whose emit was taken by an earlier preload', async () => {
    const preload = `const { emit } = process;
      globalThis[Symbol.for('signal-exit emitter')] = {};
      exports.load = () => { process.emit = (...args) => emit.apply(process, args); };`;
    const source = `require('./preload.js').load(); (${block('work')})(); process.exit();`;
    assert.deepEqual(await stallsOf(source, { preload }), ['work']);
  });
});
