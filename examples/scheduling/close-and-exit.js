// A destroyed socket's 'close' fires in the close phase. 'exit' fires once the loop has ended.
const net = require('node:net');

process.on('exit', () => console.log('exit'));

const server = net.createServer().listen(0, '127.0.0.1', () => {
  const socket = net.connect(server.address().port, '127.0.0.1', () => socket.destroy());
  socket.on('close', () => {
    console.log('socket closed');
    server.close();
  });
});
