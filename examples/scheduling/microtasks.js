// nextTick callbacks come before promise callbacks, and both run after each callback.
Promise.resolve().then(() => console.log('promise'));
process.nextTick(() => console.log('nextTick'));

for (const name of ['first', 'second']) {
  setImmediate(() => {
    Promise.resolve().then(() => console.log(`${name} promise`));
    process.nextTick(() => console.log(`${name} nextTick`));
    console.log(`${name} immediate`);
  });
}
