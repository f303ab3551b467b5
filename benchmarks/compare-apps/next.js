const { createServer } = require('node:http');
const { join } = require('node:path');

const app = require('next')({ dir: join(__dirname, 'next'), quiet: true });
app.prepare().then(() => {
  const server = createServer(app.getRequestHandler());
  server.listen(0, '127.0.0.1', () => console.log(server.address().port));
});
process.stdin.resume().on('end', () => process.exit());
