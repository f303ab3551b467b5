// A service whose routes each block in another library: `node blockers-app.js express|fastify`.
const _ = require('lodash');
const bcrypt = require('bcryptjs');
const cheerio = require('cheerio');
const Handlebars = require('handlebars');
const yaml = require('js-yaml');
const { marked } = require('marked');
const pako = require('pako');
const { createElement } = require('react');
const { renderToString } = require('react-dom/server');
const xlsx = require('xlsx');
const { z } = require('zod');

const orders = (count) =>
  _.times(count, (id) => ({ id, name: `order ${id}`, tags: ['a', 'b'], price: id / 7 }));
const [few, many] = [orders(5000), orders(80_000)];
const schema = z.array(
  z.object({ id: z.number(), name: z.email().or(z.string()), tags: z.array(z.string()) }),
);
const markdown = '# Title\n\nSome *text* with a [link](/a) and `code`.\n\n- one\n- two\n\n'.repeat(3000);
const html = `<ul>${'<li class="a"><b>one</b> two</li>'.repeat(20_000)}</ul>`;
const template = '{{#each orders}}<p>{{name}}</p>{{/each}}'.repeat(400);
const list = createElement(
  'ul',
  null,
  many.map(({ id, name }) => createElement('li', { key: id }, name)),
);
const bytes = Buffer.from(JSON.stringify(many));
const sheet = xlsx.utils.json_to_sheet(few);

// One line each, which is how the test finds them.
const BLOCKERS = {
  clone: () => _.cloneDeep(many),
  spreadsheet: () => xlsx.write({ SheetNames: ['a'], Sheets: { a: sheet } }, { type: 'buffer' }),
  validate: () => schema.parse(many),
  render: () => renderToString(list),
  login: () => bcrypt.hashSync('password', 11),
  markdown: () => marked.parse(markdown),
  yaml: () => yaml.dump(many.slice(0, 20_000)),
  template: () => Handlebars.precompile(template),
  compress: () => pako.deflate(bytes),
  scrape: () => cheerio.load(html),
};

async function handle(blocker) {
  await new Promise((resolve) => setTimeout(resolve, 1));
  // On a fast machine, one call can end before the threshold of a stall.
  for (const end = performance.now() + 75; performance.now() < end; ) blocker();
  return 'ok';
}

const SERVERS = {
  express(listening) {
    const express = require('express');
    const router = express.Router();
    for (const [name, blocker] of Object.entries(BLOCKERS))
      router.get(`/${name}/:id`, async (_, response) => response.send(await handle(blocker)));
    const app = express()
      .get('/ok', (_, response) => response.send('ok'))
      .use('/shops/:shop', router);
    const server = app.listen({ port: 0, host: '127.0.0.1', backlog: 2048 }, () => listening(server));
  },
  fastify(listening) {
    const app = require('fastify')();
    for (const [name, blocker] of Object.entries(BLOCKERS))
      app.get(`/shops/:shop/${name}/:id`, () => handle(blocker));
    app.listen({ port: 0, host: '127.0.0.1' }, () => listening(app.server));
  },
};

SERVERS[process.argv[2]]((server) => console.log('port', server.address().port));
process.stdin.on('end', () => process.exit()).resume();
