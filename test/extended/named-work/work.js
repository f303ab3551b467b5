// What every server here does for each kind of call. Tests know a block by its function's name.
const { setTimeout: sleep } = require('node:timers/promises');

function burn() {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 70_000) for (let count = 0; count < 1e5; count++);
}

module.exports = {
  quick: () => sleep(1),
  async early() {
    (function blocksEarly() {
      burn();
    })();
  },
  async late() {
    await sleep(3);
    (function blocksLate() {
      burn();
    })();
  },
  async stuck() {
    await sleep(1);
    (function blocksForEver() {
      for (;;);
    })();
  },
};
