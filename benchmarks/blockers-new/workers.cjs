// These block the loop of a worker thread, which has a monitor of its own.
const { hkdfSync } = require('node:crypto');
const { innocentAudit, orders, prose, warmUp } = require('./data.cjs');

module.exports = {
  'worker: an image filter': (size) => {
    const pixels = new Uint8ClampedArray(Math.ceil(size * 5e5)).fill(90);
    return function gamma() {
      innocentAudit(pixels);
      for (let at = 0; at < pixels.length; at++) pixels[at] = (pixels[at] + at) ** 0.45; // guilty: gamma
      innocentAudit(pixels);
    };
  },
  'worker: warm and inlined': (size) => {
    function crc(length) {
      let bits = -1;
      for (let at = 0; at < length; at++) bits = (bits >>> 1) ^ (0x6db88320 & -(bits & 1)); // guilty: crc
      return bits & 0xffff;
    }
    const callerFrame = (length) => crc(length) + 4;
    warmUp(() => callerFrame(20), 50_000);
    return callerFrame.bind(null, Math.ceil(size * 4e6));
  },
  'worker: postMessage of a large result': (size) => {
    const result = orders(size * 1e4);
    const { port1, port2 } = new MessageChannel();
    port2.unref();
    return function sendResult() {
      port1.postMessage(result); // guilty: sendResult
      port1.close();
    };
  },
  'worker: key derivation': (size) => {
    const secret = Buffer.from(prose(64));
    return function deriveKeys() {
      for (let key = 0; key < size * 20; key++) hkdfSync('sha512', secret, '', '', 16_000); // guilty: deriveKeys
    };
  },
  'worker: asleep until a job comes': (size) => {
    const jobs = new BigInt64Array(new SharedArrayBuffer(8));
    return async function takeJob() {
      await null;
      const outcome = Atomics.wait(jobs, 0, 0n, size * 10); // guilty: takeJob
      return innocentAudit(outcome);
    };
  },
};
