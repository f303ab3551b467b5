// What `register` records of timers and resources. The code for it is compiled when it is first needed.
import type { CensusRecord } from '../model/census.js';
import { resources } from '../monitor/probe.js';
import type { TimerHooks } from '../monitor/timer-recorder.js';
import { quietly } from './start.js';
import type { Stream } from './stream.js';

/** A process that is starting has nothing to tell yet, and no time to spare. */
const FIRST_CENSUS_MS = 1000;
/** So that they never fill the thread's file, which a quiet process seldom has collected. */
const RECORDS_FOR_A_COLLECTOR = 500;

/** The counts go to the shared memory in any case. */
export function takeCensuses({ probe, write }: Stream, hasHistory: boolean): void {
  let records = 0;
  function writeList(record: CensusRecord): void {
    if (!hasHistory) return;
    write(record);
    if (++records % RECORDS_FOR_A_COLLECTOR === 0) probe.native.callCollector();
  }
  const first = (): void => quietly(() => resources().censusInProduction(probe, writeList)());
  probe.native.planCensus(first, probe.memory.startedAt + FIRST_CENSUS_MS, 0);

  let writeLate: TimerHooks['onLate'];
  probe.timerHooks.onLate = (timer, due, now) =>
    quietly(() => {
      writeLate ??= resources().lateTimerWriter(write);
      writeLate(timer, due, now);
    });
}
