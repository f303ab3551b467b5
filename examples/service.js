// An HTTP service with four faults: two routes block the loop, one fills the thread pool, and one leaks timers.
// It sends itself three seconds of requests and then stops. Try: loopscope run examples/service.js
const { pbkdf2Sync, scrypt } = require('node:crypto');
const http = require('node:http');

function checkPassword(password) {
  return pbkdf2Sync(password, 'salt', 200_000, 32, 'sha512').toString('hex');
}

function countPrimes(limit) {
  let count = 0;
  for (let candidate = 2; candidate < limit; candidate++) {
    let divisor = 2;
    while (divisor * divisor <= candidate && candidate % divisor !== 0) divisor++;
    if (divisor * divisor > candidate) count++;
  }
  return count;
}

function importUsers(count, done) {
  let left = count;
  for (let user = 0; user < count; user++) scrypt(`password ${user}`, 'salt', 32, () => --left || done());
}

function openSession() {
  setInterval(function refreshSession() {}, 60_000).unref();
  return 'hello';
}

const server = http.createServer((request, response) => {
  if (request.url === '/login') response.end(checkPassword('secret'));
  else if (request.url === '/primes') response.end(String(countPrimes(1_000_000)));
  else if (request.url === '/import') importUsers(24, () => response.end());
  else response.end(openSession());
});

function sendLoad({ port }) {
  const agent = new http.Agent({ keepAlive: true, maxSockets: 8 });
  const get = (path) => http.get({ host: '127.0.0.1', port, path, agent }, (response) => response.resume());
  const rush = () => ['/primes', '/login', '/login', '/login'].map(get);
  // Real visitors keep coming while the loop is blocked.
  let due = performance.now();
  function visit() {
    for (; due < performance.now(); due += 8) get('/');
  }
  const senders = [setInterval(visit, 8), setInterval(rush, 900)];
  setTimeout(get, 200, '/import');
  setTimeout(() => {
    for (const sender of senders) clearInterval(sender);
    visit();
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
