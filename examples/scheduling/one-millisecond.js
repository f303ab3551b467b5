// All of these delays become 1 ms, so the timers run in the order that they were made.
setTimeout(() => console.log('one'), 1);
setTimeout(() => console.log('zero'), 0);
setTimeout(() => console.log('negative'), -5);
setTimeout(() => console.log('NaN'), Number.NaN);
setTimeout(() => console.log('too large'), 2 ** 31);
