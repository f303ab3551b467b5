import { channel } from 'node:diagnostics_channel';
import type { Monitor, Stall } from '../index.js';

const stallChannel = channel('loopscope:stall');
// Each monitor of the thread reports the same stall in turn.
let published: Pick<Stall, 'start' | 'duration'> | undefined;

export const hasStallSubscribers = (): boolean => stallChannel.hasSubscribers;

/** Calls `listener` with each stall and publishes it, once, until the result is called. */
export function watchStalls(loop: Monitor, listener: (stall: Stall) => void): () => void {
  const onStall = (stall: Stall): void => {
    listener(stall);
    const { start, duration } = stall;
    if (!stallChannel.hasSubscribers || (published?.start === start && published.duration === duration))
      return;
    published = { start, duration };
    stallChannel.publish(stall);
  };
  loop.on('stall', onStall);
  return () => void loop.off('stall', onStall);
}
