// I/O callbacks run in poll. Check comes before timers, so here there is no race.
const fs = require('node:fs');

fs.readFile(__filename, () => {
  console.log('file read');
  setTimeout(() => console.log('timeout'), 0);
  setImmediate(() => console.log('immediate'));
});
