// A timeout's delay is a minimum: the 100 ms timer cannot run while the 95 ms one blocks.
setTimeout(() => {
  for (const end = Date.now() + 150; Date.now() < end; );
  console.log('95 ms timer, done blocking');
}, 95);

setTimeout(() => console.log('100 ms timer'), 100);
