// Real packages. The right answer is the line of the user's code that calls into them.
const { innocentAudit, orders, prose, times, warmUp } = require('./data.cjs');

module.exports = {
  'lodash cloneDeep': (size) => {
    const { cloneDeep } = require('lodash');
    const rows = orders(size * 2000);
    return function snapshotStore() {
      innocentAudit(rows);
      return cloneDeep(rows); // guilty: snapshotStore
    };
  },
  'lodash orderBy, warm': (size) => {
    const { orderBy, take } = require('lodash');
    function cheapest(rows) {
      const sorted = orderBy(rows, ['items[0].sku', 'price'], ['asc', 'desc']); // guilty: cheapest
      return take(sorted, 10);
    }
    const few = orders(3);
    warmUp(() => cheapest(few));
    return cheapest.bind(null, orders(size * 4000));
  },
  'zod, warm': (size) => {
    const { z } = require('zod');
    const item = z.object({ sku: z.string().regex(/^sku-\d+$/), quantity: z.number().int().positive() });
    const schema = z.array(z.object({ customer: z.string().min(2), items: z.array(item) }));
    function checkBatch(rows) {
      return schema.parse(rows); // guilty: checkBatch
    }
    const few = orders(2);
    warmUp(() => checkBatch(few));
    return checkBatch.bind(null, orders(size * 5000));
  },
  marked: (size) => {
    const { marked } = require('marked');
    const page = times(size * 100, (id) => `## ${id}\n\n- *${prose(80)}*\n- [link](/${id})\n`).join('\n');
    return async function renderReadme() {
      await null;
      const html = marked.parse(page); // guilty: renderReadme
      return innocentAudit(html);
    };
  },
  'js-yaml': (size) => {
    const yaml = require('js-yaml');
    const text = times(size * 1000, (id) => `- name: job ${id}\n  needs: [a, b]\n  retries: 3\n`).join('');
    return function loadPipeline() {
      const defaults = yaml.load('retries: 1');
      const jobs = yaml.load(text); // guilty: loadPipeline
      return { defaults, jobs };
    };
  },
  bcryptjs: (size) => {
    const bcrypt = require('bcryptjs');
    const hash = bcrypt.hashSync('open sesame', 4);
    const guesses = times(size * 5, (id) => `guess ${id}`);
    return function checkHistory() {
      for (const guess of guesses) bcrypt.compareSync(guess, hash); // guilty: checkHistory
    };
  },
  'react-dom/server': (size) => {
    const { createElement } = require('react');
    const { renderToString } = require('react-dom/server');
    const cell = (row) => createElement('li', { key: row.id, style: { width: row.price } }, row.customer);
    const tree = createElement('ul', null, orders(size * 1000).map(cell));
    return function renderPage() {
      const markup = renderToString(tree); // guilty: renderPage
      return innocentAudit(markup);
    };
  },
  'handlebars compiles on first use': (size) => {
    const { compile } = require('handlebars');
    const source = times(size * 30, (id) => `{{#if a${id}}}<p>{{b.c}}</p>{{else}}-{{/if}}`).join('\n');
    return function renderMail() {
      const template = compile(source);
      return template({}); // guilty: renderMail
    };
  },
  'ajv uniqueItems, in generated code': (size) => {
    const Ajv = require('ajv');
    const validate = new Ajv().compile({ type: 'array', uniqueItems: true });
    const rows = orders(300 * Math.sqrt(size));
    return function validateImport() {
      return validate(rows); // guilty: validateImport
    };
  },
  'sql.js, SQLite in WebAssembly': async (size) => {
    const { Database } = await require('sql.js')();
    const database = new Database();
    const series = `select 1 union all select x + 1 from n where x < ${Math.ceil(size * 1e4)}`;
    return function runQuery() {
      const rows = database.exec(`with recursive n(x) as (${series}) select sum(x) from n`); // guilty: runQuery
      return innocentAudit(rows);
    };
  },
};
