// WebAssembly has no source file, so the right answer is the JavaScript that calls it, or that it calls.
const { innocentAudit, warmUp } = require('./data.cjs');

// (import "env" "tick" (func $tick))
// (func (export "spin") (param $n i32) (loop (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
// (func (export "drive") (param $n i32) (loop (call $tick) (br_if 0 ...the same...)))
const BYTES = Buffer.from(
  [
    '0061736d01000000',
    '01080260000060017f00',
    '020c0103656e76047469636b0000',
    '0303020101',
    '071002047370696e00010564726976650002',
    '0a21020e000340200041016b22000d000b0b100003401000200041016b22000d000b0b',
  ].join(''),
  'hex',
);

const instantiate = (tick) =>
  new WebAssembly.Instance(new WebAssembly.Module(BYTES), { env: { tick } }).exports;

module.exports = {
  'warm: a call into WebAssembly, inlined': (size) => {
    const { spin } = instantiate(innocentAudit);
    function resize(pixels) {
      spin(pixels); // guilty: resize
      return pixels;
    }
    const callerThumbnail = (pixels) => resize(pixels) + 1;
    warmUp(() => callerThumbnail(10), 50_000);
    return callerThumbnail.bind(null, Math.ceil(size * 1e7));
  },
  'JavaScript that WebAssembly imports': (size) => {
    const samples = Math.ceil(size * 5e4);
    function fillNoise() {
      let level = 0;
      for (let sample = 0; sample < samples; sample++) level += Math.sin(sample); // guilty: fillNoise
      return level;
    }
    const { drive } = instantiate(fillNoise);
    return function callerOfCodec() {
      drive(20);
    };
  },
};
