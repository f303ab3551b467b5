// Inputs for the blockers, and the harmless code that runs around them.
const times = (count, make) => Array.from({ length: Math.ceil(count) }, (_, index) => make(index));

const orders = (count) =>
  times(count, (id) => ({
    id,
    customer: `Müller ${(id * 104_729) % 65_521}`,
    price: ((id * 7331) % 9973) / 7,
    items: [{ sku: `sku-${id % 311}`, quantity: 1 + (id % 5) }],
  }));

const prose = (length) => ''.padEnd(length, 'the <quick> brown fox & "friends" jump over lazy dögs, ');

function innocentAudit(value) {
  let hash = typeof value === 'string' ? 1 : 2;
  for (let index = 0; index < 3000; index++) hash = (hash * 33 + index) | 0;
  return hash;
}

/** Calls `work` often enough for V8 to optimise it and inline what it calls. */
function warmUp(work, calls = 5000) {
  for (let call = 0; call < calls; call++) work();
}

module.exports = { times, orders, prose, innocentAudit, warmUp };
