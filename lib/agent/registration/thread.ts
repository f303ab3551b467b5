import { joinFleet } from '../../collector/fleet/member.js';
import { DEFAULT_BUCKETS } from '../../exporters/metrics/catalogue.js';
import { readMonitor } from '../../exporters/metrics/monitor-reader.js';
import { DEFAULT_WINDOW } from '../../exporters/metrics/recent.js';
import { watchStalls } from '../../exporters/stall-channel.js';
import { monitor } from '../../index.js';
import { IncidentLog } from './incidents.js';
import type { Plan } from './plan.js';
import { afterStartUp } from './start-up.js';

export function watchThread({ settings, fleet, identity }: NonNullable<Plan>): void {
  const { stallThreshold, timers, logLimit, lagGauges } = settings;
  let incidents: IncidentLog | undefined;
  // Before the monitor, which would count this timer as late by the whole of start-up.
  afterStartUp(() => {
    // Events come when a stretch ends, and the one in progress may still be start-up's.
    loop.once('phase', () => incidents?.endStartUp());
  });
  const loop = monitor({ stallThreshold, timers });
  if (logLimit > 0) incidents = new IncidentLog(settings);
  watchStalls(loop, (stall) => incidents?.add(stall));
  if (!fleet) return;
  const reader = readMonitor(loop, DEFAULT_BUCKETS, lagGauges ? DEFAULT_WINDOW : null);
  loop.on('stall', joinFleet(fleet, identity, reader));
}
