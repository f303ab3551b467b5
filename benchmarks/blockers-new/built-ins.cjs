// One long call into V8 or Node, often the last thing that its function does.
const crypto = require('node:crypto');
const querystring = require('node:querystring');
const v8 = require('node:v8');
const zlib = require('node:zlib');
const { innocentAudit, orders, prose, times } = require('./data.cjs');

module.exports = {
  'JSON.parse as the last act after await': (size) => {
    const body = JSON.stringify(orders(size * 10_000));
    return async function readOrders() {
      await null;
      return JSON.parse(body); // guilty: readOrders
    };
  },
  'BigInt to decimal': (size) => {
    const huge = (1n << BigInt(Math.ceil(size ** 0.7 * 2e5))) - 1n;
    return function printAmount() {
      innocentAudit();
      return huge.toString(); // guilty: printAmount
    };
  },
  'BigInt modular squaring': (size) => {
    const modulus = (1n << 4423n) - 1n;
    const rounds = Math.ceil(size * 500);
    return function proveDelay() {
      let value = 3n;
      for (let round = 0; round < rounds; round++) value = (value * value) % modulus; // guilty: proveDelay
      return innocentAudit(value);
    };
  },
  'a new Intl.NumberFormat for each row': (size) => {
    const rows = orders(size * 200);
    const euros = { style: 'currency', currency: 'EUR' };
    function formatPrice({ price }) {
      return new Intl.NumberFormat('fr-FR', euros).format(price); // guilty: formatPrice
    }
    return function callerInvoice() {
      return rows.map(formatPrice);
    };
  },
  'sort with Intl.Collator': (size) => {
    const names = orders(size * 3000).map(({ customer }) => customer);
    const { compare } = new Intl.Collator('sv', { numeric: true });
    return function sortDirectory() {
      return names.sort(compare); // guilty: sortDirectory
    };
  },
  'Unicode normalisation': (size) => {
    const text = ''.padEnd(size * 5e5, 'ệṩǖ한ﬁ');
    return function foldAccents() {
      const folded = text.normalize('NFKD'); // guilty: foldAccents
      return innocentAudit(folded);
    };
  },
  'a global replace': (size) => {
    const text = prose(size * 5e5);
    return function highlight() {
      innocentAudit(text);
      return text.replace(/(\w+) (\w+)/g, '<b>$2</b> $1'); // guilty: highlight
    };
  },
  'an e-mail pattern on its first use': (size) => {
    const address = 'a.'.repeat(700 * Math.sqrt(size));
    const pattern = new RegExp(`[\\w.]+@[\\w.]+|#${Math.ceil(size * 1e6)}`);
    return function findAddress() {
      const match = pattern.exec(address); // guilty: findAddress
      return innocentAudit(match);
    };
  },
  'a typed array sort': (size) => {
    const latencies = new Float64Array(Math.ceil(size * 1e5)).map(Math.random);
    return function percentile() {
      latencies.sort(); // guilty: percentile
      return latencies[latencies.length >> 1];
    };
  },
  'a Set from an array': (size) => {
    const keys = times(size * 5e4, (id) => `visitor-${id}`);
    return function countVisitors() {
      return new Set(keys).size; // guilty: countVisitors
    };
  },
  'Object.entries of a dictionary': (size) => {
    const cache = Object.fromEntries(times(size * 2e4, (id) => [`key-${id}`, id]));
    return function dumpCache() {
      const entries = Object.entries(cache); // guilty: dumpCache
      return innocentAudit(entries);
    };
  },
  'a join of numbers': (size) => {
    const table = times(size * 3000, (row) => times(10, (column) => Math.sqrt(row * 10 + column)));
    return function toCsv() {
      const header = ['a', 'b'].join(',');
      const body = table.join('\n'); // guilty: toCsv
      return header + body;
    };
  },
  'a call in the middle of a chain': (size) => {
    const upload = Buffer.alloc(size * 2e6, 7);
    return function signUpload() {
      return crypto
        .createHmac('sha3-512', 'a key that is long enough to be of some use in signing an upload')
        .update(upload) // guilty: signUpload
        .digest('base64url');
    };
  },
  'RSA signatures': (size) => {
    const { privateKey } = crypto.generateKeyPairSync('rsa', { modulusLength: 1024 });
    const claims = times(size * 30, (id) => Buffer.from(`{"sub":${id}}`));
    return function issueTokens() {
      for (const claim of claims) crypto.sign('sha256', claim, privateKey); // guilty: issueTokens
      innocentAudit();
    };
  },
  inflateSync: (size) => {
    const packed = zlib.deflateSync(Buffer.alloc(size * 4e6, prose(999)), { level: 1 });
    return function unpack() {
      return zlib.inflateSync(packed); // guilty: unpack
    };
  },
  'v8.deserialize': (size) => {
    const saved = v8.serialize(orders(size * 5000));
    return function restoreSession() {
      innocentAudit(saved);
      return v8.deserialize(saved); // guilty: restoreSession
    };
  },
  'querystring.parse': (size) => {
    const form = times(size * 1e4, (id) => `field%20${id % 50}=caf%C3%A9+${id}`).join('&');
    return function readForm() {
      const fields = querystring.parse(form, '&', '=', { maxKeys: 0 }); // guilty: readForm
      return innocentAudit(fields);
    };
  },
};
