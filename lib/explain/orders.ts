// Repeats a script with nothing loaded into it, and counts each order of its output.
import type { Order, Orders } from '../model/explanation.js';
import { type Launch, launch, outputLines } from './launch.js';

/** Durations, and the process id in Node's warnings, differ between runs of the same order. */
function withoutNoise(line: string): string {
  return line.replace(/^\(node:\d+\)/, '(node)').replace(/-?\d+(\.\d+)?(?= ?(ns|[µu]s|ms|s)\b)/g, '#');
}

/** Stops at the first run that has to be cut, as the others would take as long. */
export async function countOrders(
  script: Omit<Launch, 'stdin'>,
  runs: number,
  onRun: (done: number) => void,
): Promise<Omit<Orders, 'script' | 'node'>> {
  const orders = new Map<string, Order>();
  const contents = new Set<string>();
  let done = 0;
  while (done < runs && !script.interrupted.aborted) {
    onRun(done);
    const { output, code, signal, cut } = await launch({ ...script, stdin: 'ignore' });
    if (cut?.reason === 'interrupt') break;
    const lines = outputLines(output);
    const steady = lines.map(withoutNoise);
    const key = JSON.stringify([steady, code, signal]);
    const order = orders.get(key) ?? { output: lines, count: 0, share: 0, code, signal, cut };
    order.output = order.output.map((line, index) => (line === lines[index] ? line : steady[index]));
    order.count++;
    orders.set(key, order);
    contents.add(JSON.stringify([steady.toSorted(), code, signal]));
    done++;
    if (cut) break;
  }
  return {
    runs: done,
    sameLines: contents.size === 1,
    orders: [...orders.values()]
      .map((order) => ({ ...order, share: order.count / done }))
      .sort((a, b) => b.count - a.count),
  };
}
