// The closer look that the commands take: timers by their code, and the line that made each resource.
import { mapPlaces } from '../../model/census.js';
import { guarded } from '../../model/errors.js';
import { plainResource, type Resource } from '../../model/resources.js';
import type { Probe } from '../probe.js';
import { currentThreadId } from '../thread-id.js';
import { adoptTimer, observeTimers, whyNoTimers } from '../timers.js';
import { between, MOST_TIMERS, rationed, resourceWriter, type Write } from './census.js';
import { currentFrames } from './code.js';
import { countImmediates } from './immediates.js';
import { listResources } from './list.js';
import { recordedPlace } from './originals.js';
import { watchProcessEvents } from './process-events.js';
import { TimerAccount } from './timer-account.js';
import { forEachTimer, openTimerLists } from './timer-lists.js';
import { trackOrigins, upTo } from './tracking.js';

/** The pause between two censuses grows with the thread's age, and so that they take at most `share` of the time. */
const WATCHED = { everyMs: 100, shareOfAge: 1 / 50, mostMs: 1000, share: 0.02, groups: 50 };
/** A stack takes about 20 µs. */
const STACKS = { atOnce: 500, everyMs: 5 };
const MOST_ADOPTED = 10_000;
const { stringify } = JSON;
const { max } = Math;

export interface Census {
  /** Writes what has changed since the last census. */
  flush(): void;
  stop(): void;
}

/** Does the slow first steps, before the thread is measured. */
export const prepareCensus = guarded(() => {
  // A pool of workers would start more slowly, so theirs waits for the first census.
  listResources({ lists: currentThreadId() === 0 ? openTimerLists() : null, mostTimers: 1 });
  currentFrames();
});

/** For `run` and `attach`. The loop is woken if it falls quiet between two censuses. */
export function startCensus(probe: Probe, writeAsItIs: Write): Census {
  const { now, planCensus } = probe.native;
  const write: Write = (record) => writeAsItIs(mapPlaces(record, recordedPlace));
  const resources = resourceWriter(probe, WATCHED.groups, write);
  const account = new TimerAccount(probe);
  const immediates = countImmediates();
  const events = watchProcessEvents({
    now,
    onExceptions: write,
    onOverflow: (delay, stackOf) => account.noteOverflow(delay, stackOf),
  });
  const stops = [
    immediates.stop,
    events.stop,
    trackOrigins(
      () => rationed(now, STACKS.atOnce, STACKS.everyMs),
      (origin, timer) => account.noteMade(origin, timer),
    ),
  ];
  if (whyNoTimers() === undefined) stops.push(observeTimers(account));
  let immediatesWritten = '[]';

  const flush = guarded(() => {
    events.flush();
    const [timers, totals] = [account.takeChanges(), immediates.totals()];
    if (timers.length === 0 && stringify(totals) === immediatesWritten) return;
    immediatesWritten = stringify(totals);
    write({ type: 'timers', timers, immediates: totals });
  });
  let isFirst = true;
  const look = guarded(() => {
    const lists = openTimerLists();
    // Under `attach`, a heartbeat is older than the monitor.
    if (isFirst && lists)
      forEachTimer(lists, MOST_ADOPTED, (timer) => timer._repeat !== null && adoptTimer(timer));
    isFirst = false;
    resources.write(resources.count(), false);
    flush();
  });
  function take(): void {
    const began = now();
    look();
    const ended = now();
    const byAge = (ended - probe.memory.startedAt) * WATCHED.shareOfAge;
    const pause = between(WATCHED.everyMs, max(byAge, (ended - began) / WATCHED.share), WATCHED.mostMs);
    planCensus(take, ended + pause, 1);
  }
  planCensus(take, 0, 1);
  return {
    flush,
    stop() {
      flush();
      for (const stop of stops.splice(0)) stop();
    },
  };
}

/** For `explain`. Returns what passes on the resources, if they have changed. */
export function watchResources(onChange: (resources: Resource[]) => void): () => void {
  const lists = openTimerLists();
  trackOrigins(() => upTo(STACKS.atOnce));
  let written = '[]';
  return guarded(() => {
    const resources = listResources({ lists, mostTimers: MOST_TIMERS })
      .slice(0, WATCHED.groups)
      .map(plainResource);
    if (stringify(resources) === written) return;
    written = stringify(resources);
    onChange(resources.map((each) => ({ ...each, place: each.place && recordedPlace(each.place) })));
  });
}
