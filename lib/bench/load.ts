// Keeps the loop busy until the process exits.
import { performance } from 'node:perf_hooks';
import { CPU_LOAD_SLICE, IO_LOAD_CONNECTIONS, type Load } from '../model/bench.js';
import { socketPair } from './loopback.js';

export function spin(ms: number): void {
  for (const end = performance.now() + ms; performance.now() < end; );
}

function computeEveryIteration(): void {
  spin(CPU_LOAD_SLICE);
  setImmediate(computeEveryIteration);
}

async function echoForEver(): Promise<void> {
  const ends = await socketPair();
  for (const end of ends) end.on('data', (data) => end.write(data));
  ends[0].write(Buffer.alloc(1024));
}

export async function startLoad(load: Load): Promise<void> {
  if (load === 'cpu') setImmediate(computeEveryIteration);
  if (load === 'io') await Promise.all(Array.from({ length: IO_LOAD_CONNECTIONS }, echoForEver));
}
