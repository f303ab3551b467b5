// The timeout wins if the loop's clock has reached its next millisecond when the loop starts.
// See both orders with: loopscope explain --runs 50 race.js
setTimeout(() => console.log('timeout'), 0);
setImmediate(() => console.log('immediate'));
