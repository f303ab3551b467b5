// Poll sleeps until the next timer is due, unless an immediate is queued.
setImmediate(() => {
  console.log('immediate');
  setTimeout(() => console.log('timeout'), 200);
});
