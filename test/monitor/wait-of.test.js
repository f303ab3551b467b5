const assert = require('node:assert/strict');
const path = require('node:path');
const { waitOf } = require('loopscope');
const { assertBetween } = require('../support/bounds.js');
const { folderWith, inChild } = require('../support/child.js');
const { isLinux } = require('../support/systems.js');
const { assertQueued, startServer, times } = require('../support/waits.js');

const BLOCKER = { caller: 'holdLoop', route: '/block' };

function assertVictim(answer) {
  assertQueued(answer);
  assert.deepEqual([answer.behind, answer.estimated], [BLOCKER, !isLinux]);
}

describe('waitOf', () => {
  describe('in a program with no other monitor', () => {
    let server;
    let blocker;
    before(async () => {
      server = await startServer({ flags: [], env: { ASKS: 'all' } });
      blocker = await server.open();
    });
    after(() => server.stop());

    it('gives each of 64 kept-alive requests its own wait and the block, and the blocker neither', async () => {
      const clients = await times(64, server.open);
      const result = await server.duringBlock(blocker, async () => {
        const answers = [];
        for (const client of clients) {
          answers.push(client.get('/victim'));
          await require('node:timers/promises').setTimeout(2);
        }
        return answers;
      });
      result.answers.forEach(assertVictim);
      const { queued, blocked, sent, handledAt } = result.blocker;
      assertBetween(queued, 0, handledAt - sent.before + 5);
      assert.equal(blocked, 0);
      assert.notEqual(result.blocker.behind?.route, '/block');
    });

    it('counts the accept queue for new connections', async () => {
      const { answers } = await server.duringBlock(blocker, async () =>
        (await times(16, () => server.getAfresh('/victim'))).map(({ answer }) => answer),
      );
      answers.forEach(assertVictim);
    });

    it('is right late in the handler, for a large body and for pipelined requests', async () => {
      const [late, upload, large, pipelined] = await times(4, server.open);
      const body = 'x'.repeat(4_000_000);
      const { answers } = await server.duringBlock(blocker, async () => [
        large.get('/upload', body),
        late.get('/later'),
        upload.get('/upload', body.slice(0, 30_000)),
        (await server.getAfresh('/upload', body)).answer,
        ...pipelined.send(['/one', '/two', '/three']),
      ]);
      const [ofLarge, ...others] = answers;
      // They might have come apart, and the kernel tells only of the last.
      for (const answer of others.splice(-3)) {
        assertQueued(answer);
        assert.deepEqual([answer.behind, answer.estimated], [BLOCKER, true]);
      }
      others.forEach(assertVictim);
      assertQueued(ofLarge);
      assert.deepEqual([ofLarge.behind, ofLarge.estimated], [BLOCKER, true]);
    });

    it('names a block of the stretch that is still going on', async () => {
      const [brief, victim] = await Promise.all((await server.open()).send(['/brief', '/victim']));
      assertQueued({ ...victim, sent: { ...victim.sent, after: brief.handledAt } }, brief.handledAt + 250);
      assert.equal(victim.behind.route, '/brief');
      assert.equal(brief.blocked, 0);
    });

    it("counts others' blocks while it is open, and not its own after an await", async () => {
      const parked = (await server.open()).get('/park');
      await server.printed(/parked/);
      const result = await server.duringBlock(blocker, () => [], '/later-block');
      await blocker.get('/resume');
      const { blocked, behind, block, handledAt } = await parked;
      assert.ok(blocked >= block.end - block.start, `blocked for ${blocked} ms`);
      assert.ok(handledAt < block.start);
      assert.deepEqual(behind, { ...BLOCKER, route: '/later-block' });
      assert.ok(result.blocker.blocked <= block.start - result.blocker.handledAt);
    });
  });

  it('counts the handshake of a new TLS connection, and is right for one that is kept alive', async () => {
    const server = await startServer({ env: { ASKS: 'all' }, isSecure: true });
    const [blocker, kept] = await times(2, server.open);
    const { answers } = await server.duringBlock(blocker, async () => [
      kept.get('/victim'),
      (await server.getAfresh('/victim')).answer,
    ]);
    await server.stop();
    assertVictim(answers[0]);
    assertQueued(answers[1]);
    assert.deepEqual(answers[1].behind, BLOCKER);
  });

  it('estimates from the loop on a Unix socket, and says so', async () => {
    const server = await startServer({ env: { ASKS: 'all' }, socket: path.join(folderWith(), 'socket') });
    const [blocker, kept] = await times(2, server.open);
    const { answers } = await server.duringBlock(blocker, async () => [
      kept.get('/victim'),
      (await server.getAfresh('/victim')).answer,
    ]);
    await server.stop();
    for (const { queued, estimated, behind, block, handledAt } of answers) {
      assertBetween(queued, (block.end - block.start) / 2, handledAt - block.start);
      assert.deepEqual([estimated, behind], [true, BLOCKER]);
    }
  });

  it('is right the first time that it is called, under register and with no monitor at all', async () => {
    const firstCalls = async (options) => {
      const server = await startServer({ env: { ASKS: 'victims' }, ...options });
      const blocker = server.connect();
      await blocker.connected;
      const { answers } = await server.duringBlock(blocker, async () =>
        (await times(3, () => server.getAfresh('/victim'))).map(({ answer }) => answer),
      );
      await server.stop();
      return answers;
    };
    const [registered, bare] = await Promise.all([firstCalls(), firstCalls({ flags: [] })]);
    registered.forEach(assertVictim);
    // Starting the monitor takes a while, which is part of the first one's time. Only Linux knows of the time before.
    for (const answer of isLinux ? bare : []) assertQueued({ ...answer, handledAt: bare.at(-1).handledAt });
    assert.equal(bare[0].estimated, true);
  });

  it('still answers once the response is over, and leaves nothing visible on the request', async () => {
    const { early, late, added } = await inChild(async ({ waitOf, doze, sleep }) => {
      const http = require('node:http');
      const seen = [];
      const server = http.createServer((request, response) => {
        seen.push({ request, keys: Reflect.ownKeys(request).length, wait: waitOf(request) });
        response.end();
      });
      await new Promise((done) => server.listen(0, '127.0.0.1', done));
      const target = { host: '127.0.0.1', port: server.address().port, agent: false };
      for (let count = 0; count < 2; count++) await new Promise((done) => http.get(target, done));
      server.close();
      const early = waitOf(seen[1].request);
      await sleep(1).then(() => sleep(doze(60) * 0));
      const late = waitOf(seen[1].request);
      const times = ({ queued, blocked }) => ({ queued, blocked });
      return { early: times(early), late: times(late), added: seen[1].keys - seen[0].keys };
    });
    assert.deepEqual(late, early);
    assert.equal(added, 0);
  });

  it('names a bad argument', () => {
    for (const value of [undefined, null, 'GET /', { raw: {} }])
      assert.throws(() => waitOf(value), { code: 'ERR_LOOPSCOPE_INVALID_ARGUMENT', message: /request/ });
  });
});
