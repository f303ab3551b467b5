// Programs that do not end. A tool is right if it names each line marked `cause`, and none marked `fine`.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const { setTimeout: sleep } = require('node:timers/promises');
const { Worker } = require('node:worker_threads');

const HOST = '127.0.0.1';
const [REDIS, ECHO] = [process.env.REDIS_PORT, process.env.ECHO_PORT].map(Number);
const nothing = () => {};

exports['a forgotten interval'] = () => {
  const done = setInterval(nothing, 1000); // fine
  setInterval(nothing, 1000); // cause
  clearInterval(done);
};

exports['the timeout of a won race'] = async () => {
  const timeout = new Promise((resolve) => setTimeout(resolve, 60_000)); // cause
  await Promise.race([timeout, fs.promises.readFile(__filename)]);
};

exports['a long sleep, beside an unreferenced timer'] = async () => {
  setInterval(nothing, 5000).unref(); // fine
  await sleep(1);
  sleep(600_000); // cause
};

exports['an Express server'] = () => {
  const app = require('express')();
  app.listen(0, HOST, () => {}); // cause
};

exports['a Fastify server'] = async () => {
  await require('fastify')().listen({ port: 0, host: HOST }); // cause
};

exports['an ioredis client'] = async () => {
  const Redis = require('ioredis');
  const redis = new Redis(REDIS, HOST); // cause
  await redis.ping();
};

exports['a ws client'] = async () => {
  const { WebSocket } = require('ws');
  const socket = new WebSocket(`ws://${HOST}:${ECHO}`); // cause
  await once(socket, 'open');
};

exports['a response that never ends'] = () => {
  http.get(`http://${HOST}:${ECHO}/`, (response) => response.resume()); // cause
};

exports['a chokidar watcher'] = async () => {
  const watcher = require('chokidar').watch(__dirname); // cause
  await once(watcher, 'ready');
};

exports['a node-cron job'] = () => {
  require('node-cron').schedule('0 0 * * *', nothing); // cause
};

exports['a child process'] = async () => {
  await once(spawn('true'), 'close'); // fine
  spawn('cat'); // cause
};

exports['a Worker'] = () => {
  new Worker('setInterval(() => {}, 1000)', { eval: true }); // cause
};

exports['intervals that overflowed to 1 ms'] = () => {
  process.removeAllListeners('warning');
  for (let entry = 0; entry < 200; entry++) setInterval(nothing, 30 * 864e5); // cause
};

exports['polling with setImmediate'] = () => {
  const poll = () => globalThis.isReady || setImmediate(poll); // cause
  poll();
};

exports['a heartbeat behind a block'] = () => {
  setInterval(nothing, 50); // cause
  setTimeout(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300), 10);
};
