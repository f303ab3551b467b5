// Code that served many small requests, so that V8 compiled and inlined it, and then gets a large one.
const { innocentAudit, orders, prose, times, warmUp } = require('./data.cjs');

module.exports = {
  'warm: a small loop inlined in its caller': (size) => {
    function adler(length) {
      let sum = 1;
      for (let at = 0; at < length; at++) sum = (sum + at) % 65_521; // guilty: adler
      return sum;
    }
    function callerEtag(length) {
      return adler(length) + 1;
    }
    warmUp(() => callerEtag(20), 50_000);
    return callerEtag.bind(null, Math.ceil(size * 2e6));
  },
  'warm: inlined three deep': (size) => {
    function mix(rounds) {
      let state = 7;
      for (let round = 0; round < rounds; round++) state = Math.imul(state, 31) ^ (state >>> 3); // guilty: mix
      return state;
    }
    const callerToken = (rounds) => mix(rounds) & 0xffff;
    const callerSession = (rounds) => callerToken(rounds) + 2;
    const callerLogin = (rounds) => callerSession(rounds) * 3;
    warmUp(() => callerLogin(20), 50_000);
    return callerLogin.bind(null, Math.ceil(size * 4e6));
  },
  'warm: inlined between two harmless inlined loops': (size) => {
    function innocentPad(value) {
      let padded = value;
      for (let at = 0; at < 4; at++) padded = (padded << 1) | 1;
      return padded;
    }
    function shard(key, rounds) {
      let slot = key;
      for (let round = 0; round < rounds; round++) slot = (slot * 17 + round) % 8191; // guilty: shard
      return slot;
    }
    function callerRoute(rounds) {
      return innocentPad(shard(innocentPad(1), rounds));
    }
    warmUp(() => callerRoute(20), 50_000);
    return callerRoute.bind(null, Math.ceil(size * 2e6));
  },
  'warm: a leaf without a loop, called from a hot one': (size) => {
    function haversine(angle) {
      return Math.asin(Math.sqrt(Math.sin(angle) ** 2 * Math.cos(angle / 3) ** 2)); // guilty: haversine
    }
    function callerNearest(count) {
      let total = 0;
      for (let at = 0; at < count; at++) total += haversine(at);
      return total;
    }
    warmUp(() => callerNearest(20));
    return callerNearest.bind(null, Math.ceil(size * 2e5));
  },
  'warm: an inlined getter': (size) => {
    class Cart {
      constructor(lines) {
        this.lines = lines;
      }
      get total() {
        let cents = 0;
        for (let line = 0; line < this.lines; line++) cents = (cents + line * 3) % 99_991; // guilty: total
        return cents;
      }
    }
    const callerCheckout = (cart) => cart.total + 499;
    warmUp(() => callerCheckout(new Cart(20)), 50_000);
    return callerCheckout.bind(null, new Cart(Math.ceil(size * 2e6)));
  },
  'warm: an inlined constructor': (size) => {
    class Digest {
      constructor(length) {
        let value = 5381;
        for (let at = 0; at < length; at++) value = (value * 33 + at) % 1_000_003; // guilty: Digest
        this.value = value;
      }
    }
    const callerSign = (length) => new Digest(length).value;
    warmUp(() => callerSign(20), 50_000);
    return callerSign.bind(null, Math.ceil(size * 2e6));
  },
  'warm: a callback inlined in map': (size) => {
    function amortise(months) {
      let owed = 1e5;
      for (let month = 0; month < months; month++) owed = owed * 0.999 + 3; // guilty: amortise
      return owed;
    }
    const callerQuotes = (terms) => terms.map(amortise);
    warmUp(() => callerQuotes([12, 24, 36]), 20_000);
    const terms = times(50, () => Math.ceil(size * 1e5));
    return callerQuotes.bind(null, terms);
  },
  'warm: deoptimised by the large request': (size) => {
    function accumulate(count, step) {
      let sum = 0;
      for (let at = 0; at < count; at++) sum = (sum + step) % 1021; // guilty: accumulate
      return sum;
    }
    const callerReport = (count, step) => accumulate(count, step) + 1;
    warmUp(() => callerReport(20, 3), 50_000);
    return callerReport.bind(null, Math.ceil(size * 1e6), 0.37);
  },
  'warm: baseline code that ends in a built-in': (size) => {
    function tokenize(text) {
      const trimmed = text.trim();
      const words = trimmed.split(/[\s,]+/); // guilty: tokenize
      return words.length;
    }
    warmUp(() => tokenize('a few words'), 60);
    return tokenize.bind(null, prose(size * 5e5));
  },
  'warm: JSON.parse inlined, then a harmless call': (size) => {
    function decode(text) {
      return JSON.parse(text); // guilty: decode
    }
    const innocentLength = (rows) => rows.length;
    const callerWebhook = (text) => innocentLength(decode(text));
    warmUp(() => callerWebhook('[1]'), 50_000);
    return callerWebhook.bind(null, JSON.stringify(orders(size * 10_000)));
  },
  'warm: the slow one of three built-in calls': (size) => {
    function respond(head, body) {
      const first = JSON.stringify(head);
      const second = JSON.stringify(body); // guilty: respond
      const third = JSON.stringify(head);
      return first.length + second.length + third.length;
    }
    warmUp(() => respond({ ok: true }, [1]), 30_000);
    return respond.bind(null, { ok: true }, orders(size * 10_000));
  },
  'warm: a quadratic regular expression, inlined': (size) => {
    function hasTrailingSpace(header) {
      return /\s+$/.test(header); // guilty: hasTrailingSpace
    }
    const callerHeaders = (header) => (hasTrailingSpace(header) ? 1 : 0);
    warmUp(() => callerHeaders('text/html; q=1'), 50_000);
    return callerHeaders.bind(null, `${' '.repeat(3000 * Math.sqrt(size))}x`);
  },
  'warm: indexOf in an inlined function': (size) => {
    function isBanned(list, id) {
      return list.indexOf(id) >= 0; // guilty: isBanned
    }
    function callerFilter(list, count) {
      let banned = 0;
      for (let id = 0; id < count; id++) if (isBanned(list, -id)) banned++;
      return banned;
    }
    const [few, many] = [times(5, (id) => id), times(50_000, (id) => id)];
    warmUp(() => callerFilter(few, 10), 20_000);
    return callerFilter.bind(null, many, Math.ceil(size * 300));
  },
  'warm: an async handler after await': async (size) => {
    async function cloneDraft(draft) {
      await null;
      const copy = structuredClone(draft); // guilty: cloneDraft
      return innocentAudit(copy);
    }
    for (let call = 0; call < 4000; call++) await cloneDraft(1);
    return cloneDraft.bind(null, orders(size * 3000));
  },
  'warm: a comparator with localeCompare': (size) => {
    function byCustomer(left, right) {
      return left.customer.localeCompare(right.customer, 'de', { numeric: true }); // guilty: byCustomer
    }
    const callerList = (rows) => rows.toSorted(byCustomer);
    const few = orders(4);
    warmUp(() => callerList(few), 1000);
    return callerList.bind(null, orders(size * 300));
  },
};
