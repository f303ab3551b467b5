// A small HTTP service with one route that blocks the loop. It sends itself three seconds of
// requests and then stops. Try: loopscope run examples/service.js
const http = require('node:http');

function countPrimes(limit) {
  let count = 0;
  for (let candidate = 2; candidate < limit; candidate++) {
    let divisor = 2;
    while (divisor * divisor <= candidate && candidate % divisor !== 0) divisor++;
    if (divisor * divisor > candidate) count++;
  }
  return count;
}

const server = http.createServer((request, response) => {
  response.end(request.url === '/primes' ? String(countPrimes(1_500_000)) : 'hello');
});

function sendLoad({ port }) {
  const agent = new http.Agent({ keepAlive: true, maxSockets: 8 });
  const get = (path) => http.get({ host: '127.0.0.1', port, path, agent }, (response) => response.resume());
  const senders = [setInterval(get, 5, '/'), setInterval(get, 700, '/primes')];
  setTimeout(() => {
    for (const sender of senders) clearInterval(sender);
    get('/').on('close', () => {
      server.unref();
      console.log('Done.');
    });
  }, 3000);
}

server.on('connection', (socket) => socket.unref());
server.listen(0, '127.0.0.1', () => {
  console.log(`Serving on 127.0.0.1:${server.address().port} under load for three seconds...`);
  sendLoad(server.address());
});
