// The nextTick queue never empties, so the loop never turns. Under plain `node` this never ends.
setTimeout(() => console.log('never printed'), 0);

function again() {
  process.nextTick(again);
}
again();
