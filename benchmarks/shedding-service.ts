// The Fastify service that shedding.ts loads. Its argument names the protection.

import underPressure from '@fastify/under-pressure';
import Fastify from 'fastify';
import { require } from './tools.ts';

const { monitor } = require('../dist/index.js');
const { pressure } = require('../dist/pressure.js');

const { work, loopscope, peer } = JSON.parse(process.argv[2]);

function spin(ms: number): string {
  for (const end = performance.now() + ms; performance.now() < end; );
  return 'done';
}

const app = Fastify();
if (loopscope) app.addHook('onRequest', pressure(monitor(), loopscope).handler);
if (peer) await app.register(underPressure, peer);
app.get('/', () => spin(work));
await app.listen({ host: '127.0.0.1', port: 0, backlog: 4096 });
process.on('message', spin).on('disconnect', () => process.exit());
process.send?.(app.addresses()[0].port);
