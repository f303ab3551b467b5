// A module with top-level await starts inside a promise callback, so that queue is emptied first.
process.nextTick(() => console.log('nextTick'));
Promise.resolve().then(() => console.log('promise'));
await null;
