// connect() fails at once, but libuv never calls back from within a call: it defers the error to
// the pending phase. Windows has named pipes instead of Unix sockets, and differs.
const net = require('node:net');

net.connect('/no/such/socket').on('error', (error) => console.log(error.code));
