// An outside view of delay: a second process sends loopback packets that carry their send time.
const { spawn } = require('node:child_process');
const dgram = require('node:dgram');
const { once } = require('node:events');

// The monotonic clock is the same in every process.
const now = () => Number(process.hrtime.bigint()) / 1e6;

/** One packet at a random instant of each millisecond. */
function send(port, duration) {
  const socket = dgram.createSocket('udp4');
  const cell = new Int32Array(new SharedArrayBuffer(4));
  socket.connect(port, '127.0.0.1', () => {
    const start = now();
    for (let slot = 0; slot < duration; slot++) {
      Atomics.wait(cell, 0, 0, start + slot + Math.random() - now());
      socket.send(String(now()));
    }
    socket.send('end', () => socket.close());
  });
}

/**
 * Calls `begin` at the first packet and resolves, at the last, to each packet's send time and wait.
 * Send times are on this thread's `performance.now()` timeline.
 */
async function receivePackets(duration, begin) {
  const socket = dgram.createSocket({ type: 'udp4', recvBufferSize: 2 ** 20 }).bind(0, '127.0.0.1');
  await once(socket, 'listening');
  spawn(process.execPath, [__filename, socket.address().port, duration], { stdio: 'inherit' });
  await once(socket, 'message');
  begin();
  const packets = [];
  return new Promise((resolve) => {
    socket.on('message', (message) => {
      const wait = now() - Number(message);
      if (Number.isNaN(wait)) socket.close(() => resolve(packets));
      else packets.push({ sent: performance.now() - wait, wait });
    });
  });
}

if (require.main === module) send(...process.argv.slice(2).map(Number));

module.exports = { receivePackets };
