// The work that the mixed workloads are made of. Each entry readies a library, and gives one named function.
// That function calls no other code of the program's, so its row in a report should have all its time.
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const list = (length, make) => Array.from({ length }, (_, index) => make(index));
const orders = list(60, (id) => ({
  id,
  customer: `Customer ${(id * 7919) % 1000}`,
  total: id * 1.25,
  lines: list(3, (line) => ({ sku: `sku-${id}-${line}`, count: line + 1 })),
}));
const script = list(
  25,
  (n) => `function f${n}(a, b) { const c = [a, b, ${n}].map((x) => x * 2); return c[0] + c[2]; }`,
).join('\n');
const prose = list(
  40,
  (n) => `## Part ${n}\n\nSome *text* with a [link](/p/${n}) and \`code\`.\n\n- one\n- two`,
).join('\n\n');
const json = JSON.stringify(list(30, () => orders));

function scratchFile() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-mixed-'));
  process.on('exit', () => fs.rmSync(folder, { recursive: true }));
  return path.join(folder, 'data');
}

module.exports = {
  parseScript() {
    const acorn = require('acorn');
    return function parseScript() {
      return acorn.parse(script, { ecmaVersion: 2022 });
    };
  },
  compileSchema() {
    const Ajv = require('ajv');
    const properties = Object.fromEntries(list(12, (n) => [`p${n}`, { type: 'integer', minimum: n }]));
    return function compileSchema() {
      return new Ajv({ meta: false, validateSchema: false }).compile({ type: 'object', properties })({});
    };
  },
  compoundInterest() {
    const Decimal = require('decimal.js').clone({ precision: 150 });
    return function compoundInterest() {
      return new Decimal('1.0375').pow('12.5');
    };
  },
  diffRevisions() {
    const { diffWords } = require('diff');
    const edited = prose.replaceAll('one', 'first');
    return function diffRevisions() {
      return diffWords(prose, edited);
    };
  },
  renderInvoice() {
    const ejs = require('ejs');
    const template =
      '<% for (const o of orders) { %><tr><td><%= o.customer %></td><td><%= o.total %></td></tr><% } %>';
    return function renderInvoice() {
      return ejs.render(template, { orders });
    };
  },
  importFeed() {
    const parser = new (require('fast-xml-parser').XMLParser)({ ignoreAttributes: false });
    const feed = `<feed>${orders.map(({ id, customer }) => `<entry id="${id}"><by>${customer}</by></entry>`).join('')}</feed>`;
    return function importFeed() {
      return parser.parse(feed);
    };
  },
  searchCustomers() {
    const index = new (require('fuse.js'))(orders, { keys: ['customer', 'lines.sku'] });
    return function searchCustomers() {
      return index.search('custmer 91');
    };
  },
  answerQuery() {
    const { buildSchema, graphqlSync } = require('graphql');
    const schema = buildSchema(
      'type L { sku: String } type O { id: Int, lines: [L] } type Query { orders: [O] }',
    );
    return function answerQuery() {
      return graphqlSync({ schema, source: '{ orders { id lines { sku } } }', rootValue: { orders } });
    };
  },
  highlightCode() {
    const highlighter = require('highlight.js/lib/core');
    highlighter.registerLanguage('js', require('highlight.js/lib/languages/javascript'));
    return function highlightCode() {
      return highlighter.highlight(script, { language: 'js' });
    };
  },
  validateOrders() {
    const Joi = require('joi');
    const schema = Joi.array().items(
      Joi.object({ id: Joi.number(), customer: Joi.string().min(3) }).unknown(),
    );
    return function validateOrders() {
      return schema.validate(orders);
    };
  },
  signToken() {
    const jwt = require('jsonwebtoken');
    const { privateKey } = require('node:crypto').generateKeyPairSync('rsa', { modulusLength: 2048 });
    return function signToken() {
      return jwt.sign({ sub: 1 }, privateKey, { algorithm: 'RS256' });
    };
  },
  localizeDate() {
    const { DateTime } = require('luxon');
    return function localizeDate() {
      return DateTime.fromISO('2024-03-10T01:30', { zone: 'America/New_York' })
        .plus({ days: 3 })
        .toFormat('DDDD ttt');
    };
  },
  renderMarkdown() {
    const loaded = require('markdown-it');
    const markdown = new (loaded.default ?? loaded)({ linkify: true });
    return function renderMarkdown() {
      return markdown.render(prose);
    };
  },
  packOrders() {
    const { pack, unpack } = require('msgpackr');
    return function packOrders() {
      return unpack(pack(orders));
    };
  },
  importCsv() {
    const papa = require('papaparse');
    const text = papa.unparse(list(400, (id) => ({ id, note: `a "quoted", note ${id}`, price: id / 4 })));
    return function importCsv() {
      return papa.parse(text, { header: true, dynamicTyping: true });
    };
  },
  writeAuditLog() {
    const pino = require('pino');
    const logger = pino(pino.destination({ dest: os.devNull, sync: true }));
    return function writeAuditLog() {
      logger.info({ orders }, 'audit');
    };
  },
  encodeImage() {
    const { PNG } = require('pngjs');
    const image = { width: 64, height: 64, data: require('node:crypto').randomBytes(64 * 64 * 4) };
    return function encodeImage() {
      return PNG.sync.write(image);
    };
  },
  parseStyles() {
    const postcss = require('postcss');
    const css = list(100, (n) => `.a${n} > b:hover { color: #${n}00; margin: 0 ${n}px }`).join('\n');
    return function parseStyles() {
      return postcss.parse(css).toString();
    };
  },
  encodeProtobuf() {
    const source =
      'syntax = "proto3"; message O { int32 id = 1; string customer = 2; } message All { repeated O orders = 1; }';
    const All = require('protobufjs').parse(source).root.lookupType('All');
    return function encodeProtobuf() {
      return All.decode(All.encode(All.fromObject({ orders })).finish());
    };
  },
  compileView() {
    const pug = require('pug');
    return function compileView() {
      return pug.compile('ul\n  each o in orders\n    li(class=o.id)= o.customer');
    };
  },
  drawQrCode() {
    const qrcode = require('qrcode');
    return function drawQrCode() {
      return qrcode.create(prose.slice(0, 120));
    };
  },
  renderPage() {
    const { createElement } = require('react');
    const { renderToString } = require('react-dom/server');
    const rows = list(300, (key) =>
      createElement('li', { key, style: { order: key } }, createElement('b', null, key)),
    );
    return function renderPage() {
      return renderToString(createElement('ul', null, rows));
    };
  },
  cleanComment() {
    const sanitize = require('sanitize-html');
    const html = list(
      60,
      (n) => `<p onclick="f()">A <a href="/p/${n}">link</a><script>g()</script></p>`,
    ).join('');
    return function cleanComment() {
      return sanitize(html);
    };
  },
  pickVersion() {
    const semver = require('semver');
    const versions = list(300, (n) => `${n % 7}.${n % 13}.${n}`);
    return function pickVersion() {
      return semver.maxSatisfying(versions, '^3.2.0 || ~5.1');
    };
  },
  minifyScript() {
    const terser = require('terser');
    return function minifyScript() {
      return terser.minify_sync(script.slice(0, script.indexOf('function f4')));
    };
  },
  readConfig() {
    const yaml = require('yaml');
    const text = yaml.stringify(orders.slice(0, 10));
    return function readConfig() {
      return yaml.parse(text);
    };
  },
  zipInJavaScript() {
    const { gzipSync } = require('fflate');
    const bytes = Buffer.from(json.slice(0, 40_000));
    return function zipInJavaScript() {
      return gzipSync(bytes);
    };
  },
  commitOrder() {
    const database = new (require('node-sqlite3-wasm').Database)(scratchFile());
    database.exec('CREATE TABLE orders (id INTEGER, note TEXT)');
    return function commitOrder() {
      return database.run('INSERT INTO orders VALUES (?, ?)', [1, prose]);
    };
  },
  compressReport() {
    const zlib = require('node:zlib');
    return function compressReport() {
      return zlib.gzipSync(json);
    };
  },
  hashPassword() {
    const crypto = require('node:crypto');
    return function hashPassword() {
      return crypto.scryptSync('secret', 'salt', 32, { N: 512 });
    };
  },
  parseBody: () =>
    function parseBody() {
      return JSON.parse(json);
    },
  copyState: () =>
    function copyState() {
      return structuredClone(orders);
    },
  syncJournal() {
    const fd = fs.openSync(scratchFile(), 'w');
    return function syncJournal() {
      fs.writeSync(fd, prose, 0);
      fs.fsyncSync(fd);
    };
  },
  runCommand() {
    const { execFileSync } = require('node:child_process');
    return function runCommand() {
      return execFileSync('sleep', ['0.005']);
    };
  },
};
