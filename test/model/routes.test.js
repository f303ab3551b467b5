const assert = require('node:assert/strict');
const fc = require('fast-check');
const { contextFrom } = require('../../build-lib/model/routes.js');
const { operationInBody, operationInUrl } = require('../../build-lib/monitor/requests/graphql.js');
const { ServerPaths } = require('../../build-lib/monitor/requests/server-paths.js');

const routeOf = (url, clues) => contextFrom({ method: 'GET', url, ...clues }).route;
const seeded = { seed: 20, numRuns: 300 };

describe('the route of a path that no router knows', () => {
  it('keeps words and versions', () => {
    for (const path of [
      '/',
      '/api/v2/user-groups',
      '/oauth2/getTokenById',
      '/.well-known/jwks.json',
      '/v1beta1/API',
    ])
      assert.equal(routeOf(`${path}?a=b`), path);
  });

  it('loses numbers, UUIDs, tokens and addresses', () => {
    const token = (encoding) =>
      fc
        .uint8Array({ minLength: 12, maxLength: 48 })
        .map((bytes) =>
          require('node:crypto')
            .createHash('shake256', { outputLength: bytes.length })
            .update(bytes)
            .digest(encoding),
        );
    const id = fc.oneof(
      fc.nat(),
      fc.uuid(),
      fc.emailAddress().map(encodeURIComponent),
      token('hex'),
      token('base64url'),
    );
    fc.assert(
      fc.property(id, (each) => routeOf(`/reset/${each}/confirm`) === '/reset/:id/confirm'),
      seeded,
    );
  });

  it('loses names once many have been seen in one place, and keeps the words beside them', () => {
    const paths = new ServerPaths();
    const route = (path) => routeOf(path, { varying: paths.varying });
    for (const letter of 'abcdefghijklmnopqrstuvwxyz') paths.learn(`/users/${letter}ann/orders`);
    for (let count = 0; count < 100; count++) paths.learn(`/admin/${['users', 'teams'][count % 2]}`);
    assert.deepEqual(['/users/zoe/orders', '/admin/teams'].map(route), ['/users/:id/orders', '/admin/teams']);
  });

  it('is one for all paths that are not found', () => {
    assert.equal(routeOf('/wp-admin/setup.php', { status: 404 }), '(not found)');
    assert.equal(routeOf('/users/7', { status: 404, pattern: '/users/:user' }), '/users/:user');
  });
});

describe('any name from a client', () => {
  it('is short, well formed and free of control characters', () => {
    const text = fc.string({
      unit: fc.oneof(fc.string({ unit: 'binary', maxLength: 1 }), fc.constantFrom(...'/\u009b\u202e\n')),
      maxLength: 400,
      size: 'max',
    });
    const clues = fc.record(
      { method: text, url: text, operation: text, traceparent: text, expressPattern: text, expressUrl: text },
      { requiredKeys: ['method'] },
    );
    fc.assert(
      fc.property(clues, (each) =>
        Object.values(contextFrom(each)).every(
          (name) => name.length <= 200 && name.isWellFormed() && !/[\p{Cc}\p{Bidi_Control}]/u.test(name),
        ),
      ),
      seeded,
    );
  });
});

describe("a GraphQL request's operation", () => {
  const inBody = (body) => operationInBody(Buffer.from(JSON.stringify(body)));

  it('is the chosen one, or else the one that is defined', () => {
    const long = `query A { ${'field '.repeat(2000)} } query B { b }`;
    assert.equal(inBody({ query: long, operationName: 'B' }), 'B');
    assert.equal(inBody({ operationName: null, query: '\n  mutation Pay($id: ID) { pay(id: $id) }' }), 'Pay');
    assert.equal(inBody({ query: 'fragment F on T { a }\nquery Orders { ...F }' }), 'Orders');
    assert.equal(inBody({ operationName: 'Saved', extensions: { persistedQuery: { version: 1 } } }), 'Saved');
    assert.equal(operationInUrl(`/graphql?query=${encodeURIComponent('query Cart { a }')}`), 'Cart');
  });

  it('is none for an anonymous one, or a search for the same words', () => {
    assert.equal(inBody({ query: '{ orders { id } }' }), undefined);
    assert.equal(inBody({ query: 'query secret things' }), undefined);
    assert.equal(operationInUrl('/search?query=mutation+secret'), undefined);
  });
});
