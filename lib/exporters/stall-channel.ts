import { channel } from 'node:diagnostics_channel';
import type { Monitor, Stall } from '../index.js';

const stallChannel = channel('loopscope:stall');
// All the monitors of a thread hand their listeners the same record.
const published = new WeakSet<Stall>();

/** Calls `listener` with each stall and publishes it, once, until the result is called. */
export function watchStalls(loop: Monitor, listener: (stall: Stall) => void): () => void {
  const onStall = (stall: Stall): void => {
    listener(stall);
    if (!stallChannel.hasSubscribers || published.has(stall)) return;
    published.add(stall);
    stallChannel.publish(stall);
  };
  loop.on('stall', onStall);
  return () => void loop.off('stall', onStall);
}
