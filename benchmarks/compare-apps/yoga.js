const { createServer } = require('node:http');
const { createSchema, createYoga } = require('graphql-yoga');
const slowDown = require('./slow-down.js');

const orders = Array.from({ length: 150 }, (_, id) => ({
  id,
  lines: Array.from({ length: 4 }, (_, line) => ({ name: `item ${id}-${line}`, price: line + 0.5 })),
}));
const schema = createSchema({
  typeDefs: `type Line { name: String, price: Float }
    type Order { id: Int, total: Float, lines: [Line] }
    type Query { orders: [Order] }`,
  resolvers: {
    Query: {
      orders() {
        slowDown();
        return orders;
      },
    },
    Order: { total: async ({ lines }) => lines.reduce((sum, { price }) => sum + price, 0) },
  },
});
const server = createServer(createYoga({ schema }));
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
process.stdin.resume().on('end', () => process.exit());
