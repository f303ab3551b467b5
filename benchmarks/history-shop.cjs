// A Fastify shop for the trials of the history. It writes down what it does, to the file TRUTH, as it does it.
const fs = require('node:fs');
const app = require('fastify')();

const truth = fs.openSync(process.env.TRUTH, 'a');
const note = (what, more) => fs.writeSync(truth, `${JSON.stringify({ what, at: Date.now(), ...more })}\n`);
const orders = Array.from({ length: 300 }, (_, id) => ({
  id,
  price: (id * 7919) % 1000,
  note: `order ${id}`,
}));
const hoard = [];

app.get('/orders', async () => JSON.parse(JSON.stringify(orders)).sort((a, b) => a.price - b.price));
app.get('/export/:ms', async function exportOrders({ params }) {
  const start = Date.now();
  while (Date.now() < start + Number(params.ms));
  note('block', { start });
  return 'done';
});
app.get('/hang', function searchForever() {
  note('hang');
  for (;;);
});
app.get('/hoard', function hoardOrders() {
  note('hoard');
  for (;;) for (const order of orders) hoard.push({ ...order });
});
app.listen({ host: '127.0.0.1', port: 0 }).then(console.log);
