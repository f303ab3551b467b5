// Sends jobs on several connections: node client.js http|websocket <port> <mix> <milliseconds>
const http = require('node:http');
const { jobsOf, CLIENTS } = require('./jobs.js');

const [protocol, port, mix, duration] = process.argv.slice(2);

async function connect() {
  if (protocol === 'http') {
    const options = { host: '127.0.0.1', port, agent: new http.Agent({ keepAlive: true }) };
    return (name) =>
      new Promise((done) =>
        http.get({ ...options, path: `/${name}` }, (answer) => answer.resume().on('end', done)),
      );
  }
  const socket = new (require('ws'))(`ws://127.0.0.1:${port}`);
  await require('node:events').once(socket, 'open');
  return (name) => new Promise((done) => socket.once('message', done).send(name));
}

async function sendJobs(client) {
  const send = await connect();
  for await (const name of jobsOf(JSON.parse(mix), Number(duration), client)) await send(name);
}

Promise.all(Array.from({ length: CLIENTS }, (_, client) => sendJobs(client))).then(() => process.exit());
