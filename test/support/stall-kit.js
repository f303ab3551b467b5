// For test programs that block on purpose. They load it with `dependency('./stall-kit.js')`.
const { monitor } = require('../../dist/index.js');

/** A busy machine adds stalls of its own, so tests pick theirs by an instant inside it. */
function stallsAt(stalls, instant) {
  return stalls.filter(({ start, duration }) => start <= instant && instant <= start + duration);
}

// Compiled without a file name, so that it is never taken for the application's code.
const calling = new Function('...steps', 'for (const step of steps) step();');

/** Calls `block` from a timer of an idle loop, and resolves to the stall that it makes. */
function stallOf(block, options) {
  return new Promise((resolve) => {
    let began = Infinity;
    const loop = monitor(options).on('stall', (stall) => {
      if (stallsAt([stall], began).length === 0) return;
      loop.stop();
      resolve(stall);
    });
    const begin = () => {
      began = performance.now();
    };
    setTimeout(calling, 5, begin, block);
  });
}

/** Whether a sample is late depends on the machine, so this tries for one stall with none. */
async function exactStallOf(block, options) {
  for (let tries = 1; ; tries++) {
    const stall = await stallOf(block, options);
    if (stall.exact || tries === 20) return stall;
  }
}

module.exports = { stallsAt, stallOf, exactStallOf };
