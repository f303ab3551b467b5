// Up to Node 24 the top level of an ES module runs inside a promise callback, and the promise comes
// first. Node 26.15 runs a module with no top-level await directly, and nextTick comes first.
process.nextTick(() => console.log('nextTick'));
Promise.resolve().then(() => console.log('promise'));
