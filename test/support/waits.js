// A server whose loop the test blocks and releases, and clients that time themselves. All processes
// share the clock of process.hrtime.
const { once } = require('node:events');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');
const tls = require('node:tls');
const { assertBetween } = require('./bounds.js');
const { startRegistered } = require('./metrics.js');
const { isLinux } = require('./systems.js');

const PSK = { ciphers: 'PSK-AES128-GCM-SHA256', maxVersion: 'TLSv1.2', checkServerIdentity() {} };
const clock = () => Number(process.hrtime.bigint()) / 1e6;

/** `/block` holds the loop until stdin gets a byte. Each answer is a line of JSON. */
function serve({ sleep, doze }) {
  const fs = require('node:fs');
  const clock = () => Number(process.hrtime.bigint()) / 1e6;
  const { TLS, SOCKET, ASKS } = process.env;
  const routes = require('./set-up.js');
  const waitOf = ASKS ? require('loopscope').waitOf : () => ({});
  const parked = [];
  let [blocks, block] = [0];

  function holdLoop() {
    const start = clock();
    fs.writeSync(1, `blocking ${++blocks}\n`);
    fs.readSync(0, Buffer.alloc(1));
    block = { start, end: clock() };
  }
  async function handle(request, response) {
    const handledAt = clock();
    const { url } = request;
    if (url === '/exit') process.exit();
    if (url === '/block') holdLoop();
    if (url === '/brief') doze(250);
    if (url === '/later') await sleep(100);
    if (url === '/later-block') holdLoop(await sleep(1));
    if (url === '/park') await new Promise((resume) => parked.push(resume, console.log('parked')));
    if (url === '/resume') parked[0]();
    if (request.method === 'POST') await require('node:events').once(request.resume(), 'end');
    const result = await routes[url]?.();
    const { behind, ...wait } = url === '/block' && ASKS === 'victims' ? {} : waitOf(request);
    const blocker = behind && { caller: behind.caller?.function, route: behind.context?.route };
    response.end(`${JSON.stringify({ ...wait, behind: blocker, handledAt, block, result })}\n`);
  }
  const listening = TLS
    ? require('node:https').createServer({ ...JSON.parse(TLS), pskCallback: () => Buffer.alloc(16) }, handle)
    : require('node:http').createServer(handle);
  listening.keepAliveTimeout = 0;
  listening.listen(SOCKET ? { path: SOCKET } : { host: '127.0.0.1', port: 0 }, () =>
    console.log('serving', listening.address().port),
  );
}

class Client {
  /** The sending of the first request begins with the connection. */
  startedAt = clock();
  #socket;
  #waiting = [];

  constructor(address, isSecure) {
    const pskCallback = () => ({ psk: Buffer.alloc(16), identity: 'client' });
    this.#socket = isSecure ? tls.connect({ ...address, ...PSK, pskCallback }) : net.connect(address);
    this.connected = once(this.#socket, 'connect').then(clock);
    require('node:readline')
      .createInterface(this.#socket.setNoDelay())
      .on('line', (line) => line.startsWith('{') && this.#waiting.shift()(JSON.parse(line)))
      .on('error', () => {});
  }

  /** Sends all in one write, which takes place between `before` and `after`. */
  send(paths, body = '') {
    const head = (path) =>
      `${body ? 'POST' : 'GET'} ${path} HTTP/1.1\r\nHost: test\r\nContent-Length: ${body.length}\r\n\r\n`;
    const before = clock();
    this.#socket.write(paths.map((path) => head(path) + body).join(''));
    const sent = { before, after: clock() };
    return paths.map(() => new Promise((done) => this.#waiting.push((answer) => done({ ...answer, sent }))));
  }

  get(path, body) {
    return this.send([path], body)[0];
  }
}

/** `setUp` runs in the server with ./kit.js, and returns further routes. */
async function startServer({ env, setUp = () => ({}), isSecure, socket, ...options } = {}) {
  const app = startRegistered(
    {
      'app.js': serve,
      'set-up.js': `module.exports = (${setUp})(require(${JSON.stringify(require.resolve('./kit.js'))}));`,
    },
    { env: { TLS: isSecure ? JSON.stringify(PSK) : undefined, SOCKET: socket, ...env }, ...options },
  );
  const port = Number((await app.printed(/serving (\w+)/))[1]);
  const connect = () => new Client(socket ? { path: socket } : { host: '127.0.0.1', port }, isSecure);
  let blocks = 0;
  const server = {
    ...app,
    connect,
    /** A connection that has been used already. */
    async open() {
      const client = connect();
      await client.get('/first');
      return client;
    },
    /** Resolves once the request is written. Its `sent` covers the connecting too. */
    async getAfresh(path, body) {
      const client = connect();
      await client.connected;
      const answer = client.get(path, body);
      // By now a TLS client has sent its greeting.
      await sleep(1);
      const sent = { before: client.startedAt, after: clock() };
      return { answer: answer.then((fields) => ({ ...fields, sent })) };
    },
    /** Calls `send` 60 ms into a block, which ends 240 ms after that has resolved. */
    async duringBlock(blocker, send, path = '/block') {
      const blocking = blocker.get(path);
      await app.printed(new RegExp(`blocking ${++blocks}\n`));
      await sleep(60);
      const sent = await send();
      await sleep(240);
      app.child.stdin.write('\n');
      return { blocker: await blocking, answers: await Promise.all(sent) };
    },
    stop() {
      connect().get('/exit');
      return app.ended;
    },
  };
  return server;
}

/** It waited at least until `from`, the end of the block, and at most until its handler ran. */
function assertQueued({ queued, sent, handledAt, block }, from = block.end) {
  const [least, most] = [from - sent.after, handledAt - sent.before];
  const tolerance = Math.max(5, most * 0.05);
  // An estimate counts from the middle of the stretch.
  const [low, high] = isLinux
    ? [least, most]
    : [least / 2, Math.max(most, handledAt - (block?.start ?? handledAt))];
  assertBetween(queued, low - tolerance, high + tolerance, 'queued');
}

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

/** Connections that all come during a block, after which each iteration takes ITERATION_MS. */
const crowd = {
  ITERATION_MS: 15,
  setUp: ({ doze }) => {
    let iterationEnded;
    function keepBusy() {
      doze(15);
      iterationEnded = Number(process.hrtime.bigint()) / 1e6;
      setImmediate(keepBusy);
    }
    const hold = () => {
      require('node:fs').writeSync(1, 'holding\n');
      require('node:fs').readSync(0, Buffer.alloc(1));
      keepBusy();
    };
    const { expect } = require('loopscope').monitor();
    return { '/hold': () => expect(hold), '/joined': () => iterationEnded };
  },
  async connect(server, count) {
    (await server.open()).get('/hold');
    await server.printed(/holding/);
    const sent = await times(count, () => server.getAfresh('/joined'));
    server.child.stdin.write('\n');
    return Promise.all(sent.map(({ answer }) => answer));
  },
};

module.exports = { startServer, assertQueued, times, crowd };
