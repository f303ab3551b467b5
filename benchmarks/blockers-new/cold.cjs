// JavaScript that blocks on its first call, in each kind of function that the language has.
const { EventEmitter } = require('node:events');
const { readFile } = require('node:fs/promises');
const { innocentAudit, orders, prose, times } = require('./data.cjs');

module.exports = {
  'edit distance': (size) => {
    const [left, right] = [prose(1000), prose(size * 1000).toUpperCase()];
    return function editDistance() {
      const row = new Uint32Array(left.length + 1);
      innocentAudit(row);
      for (const letter of right) {
        let diagonal = row[0]++;
        for (let at = 1; at < row.length; at++) /* guilty: editDistance */ {
          const swap = diagonal + (left[at - 1] === letter ? 0 : 1); // guilty: editDistance
          diagonal = row[at]; // guilty: editDistance
          row[at] = Math.min(swap, diagonal + 1, row[at - 1] + 1); // guilty: editDistance
        }
      }
      return innocentAudit(row);
    };
  },
  'the second of three loops': (size) => {
    const prices = Float64Array.from(orders(1000), ({ price }) => price);
    const steps = Math.ceil(size * 1e6);
    return function simulateRisk() {
      let risk = 0;
      for (const price of prices) risk += price;
      for (let step = 0; step < steps; step++) risk = Math.cos(risk + step); // guilty: simulateRisk
      for (const price of prices) risk -= price;
      return risk;
    };
  },
  'a getter': (size) => {
    const months = Math.ceil(size * 1e6);
    const loan = {
      get balance() {
        let owed = 1000;
        for (let month = 0; month < months; month++) owed = (owed * 1.01) % 5003; // guilty: balance
        return owed;
      },
    };
    return function callerOfGetter() {
      return innocentAudit(loan.balance);
    };
  },
  'a setter': (size) => {
    const rounds = Math.ceil(size * 2e6);
    class Account {
      set pin(value) {
        let key = value;
        for (let round = 0; round < rounds; round++) key = Math.imul(key, 40_503) ^ round; // guilty: pin
        this.key = key;
      }
    }
    return function callerOfSetter() {
      new Account().pin = 1234;
      innocentAudit();
    };
  },
  'a generator': (size) => {
    const gap = Math.ceil(size * 1e5);
    function* nonces() {
      let nonce = 1;
      for (let found = 0; found < 10; found++) {
        for (let tries = 0; tries < gap; tries++) nonce = (nonce * 48_271) % 2_147_483_647; // guilty: nonces
        yield nonce;
      }
    }
    return function callerOfGenerator() {
      for (const nonce of nonces()) innocentAudit(nonce);
    };
  },
  'an async generator': (size) => {
    const cells = Math.ceil(size * 2e5);
    async function* pages() {
      for (let page = 0; page < 5; page++) {
        let sum = await page;
        for (let cell = 0; cell < cells; cell++) sum += Math.log1p(cell); // guilty: pages
        yield sum;
      }
    }
    return async function callerOfPages() {
      for await (const page of pages()) innocentAudit(page);
    };
  },
  'a base class constructor': (size) => {
    const entries = Math.ceil(size * 5e4);
    class RouteTable {
      constructor() {
        const routes = new Map();
        for (let id = 0; id < entries; id++) routes.set(`/shop/${id}`, id); // guilty: RouteTable
        this.routes = routes;
      }
    }
    class CallerRouter extends RouteTable {
      constructor() {
        super();
        this.audit = innocentAudit(this);
      }
    }
    return function callerOfConstructor() {
      return new CallerRouter();
    };
  },
  'a private method': (size) => {
    const rows = orders(2000);
    const lookups = Math.ceil(size * 500);
    class Catalogue {
      #scan(name) {
        let hits = 0;
        for (let at = 0; at < rows.length; at++) if (rows[at].customer.endsWith(name)) hits++; // guilty: #scan
        return hits;
      }
      callerSearch() {
        for (let lookup = 0; lookup < lookups; lookup++) this.#scan(`${lookup}`);
      }
    }
    return function callerOfMethod() {
      new Catalogue().callerSearch();
    };
  },
  'a proxy trap': (size) => {
    const steps = Math.ceil(size * 5e4);
    function resolveSetting(_, key) {
      let slot = key.length;
      for (let step = 0; step < steps; step++) slot = (slot * 75 + 74) % 65_537; // guilty: resolveSetting
      return slot;
    }
    const settings = new Proxy({}, { get: resolveSetting });
    return function callerOfProxy() {
      for (let read = 0; read < 20; read++) innocentAudit(settings.port);
    };
  },
  'toJSON under JSON.stringify': (size) => {
    const points = Math.ceil(size * 2e4);
    const chart = {
      toJSON() {
        let area = 0;
        for (let point = 0; point < points; point++) area += Math.atan(point); // guilty: toJSON
        return area;
      },
    };
    const charts = times(30, () => chart);
    return function callerOfStringify() {
      return JSON.stringify(charts);
    };
  },
  'one listener of three': (size) => {
    const terms = Math.ceil(size * 1e6);
    function reindex() {
      let weight = 0;
      for (let term = 1; term < terms; term++) weight += Math.log(term); // guilty: reindex
      return weight;
    }
    const bus = new EventEmitter().on('save', innocentAudit).on('save', reindex).on('save', innocentAudit);
    return function callerOfEmit() {
      bus.emit('save');
    };
  },
  'a comparator that parses dates': (size) => {
    const stamps = times(size * 2000, (id) => new Date(((id * 7331) % 9973) * 1e8).toUTCString());
    function byDate(left, right) {
      return Date.parse(left) - Date.parse(right); // guilty: byDate
    }
    return function callerOfSort() {
      return innocentAudit(stamps.sort(byDate));
    };
  },
  'under 200 frames of middleware': (size) => {
    const steps = Math.ceil(size * 1e6);
    function scoreFraud() {
      let score = 0;
      for (let step = 0; step < steps; step++) score += Math.tanh(step % 7); // guilty: scoreFraud
      return score;
    }
    return function callerMiddleware(depth = 200) {
      return 1 + (depth === 0 ? scoreFraud() : callerMiddleware(depth - 1));
    };
  },
  'a loop between two awaits': (size) => {
    const days = Math.ceil(size * 1e6);
    return async function forecast() {
      let level = (await readFile(__filename)).length;
      innocentAudit(level);
      for (let day = 0; day < days; day++) level = Math.sin(level) + day; // guilty: forecast
      await null;
      return innocentAudit(level);
    };
  },
  'a catch block after a rejection': (size) => {
    const pause = size * 10;
    return async function backOff() {
      try {
        await readFile(`${__filename}.absent`);
      } catch {
        const until = Date.now() + pause;
        while (Date.now() < until); // guilty: backOff
      }
      innocentAudit();
    };
  },
  'a queue drained with shift and unshift': (size) => {
    const queue = times(100_000, (id) => ({ id }));
    const turns = Math.ceil(size * 100);
    return function requeue() {
      innocentAudit(queue);
      for (let turn = 0; turn < turns; turn++) queue.unshift(queue.pop(), queue.shift()); // guilty: requeue
      innocentAudit(queue);
    };
  },
};
