import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import type { Fleet, ProcessIdentity } from '../../collector/fleet/protocol.js';
import { support } from '../../index.js';
import { bequeath, type Inheritance, inherit } from './inheritance.js';
import { warn } from './log.js';
import { readSettings, type Settings } from './settings.js';

const KEY = 'loopscope.register';

/** What every thread of a process is to do. Null where nothing can be measured. */
export type Plan = { settings: Settings; fleet: Fleet | null; identity: ProcessIdentity } | null;

function childIdentity(): ProcessIdentity {
  // Loading node:cluster fixes its scheduling policy, so it is left alone where there can be no worker.
  const id: number | undefined = process.send && require('node:cluster').worker?.id;
  return id === undefined ? { role: 'child', id: 1 } : { role: 'worker', id };
}

function planEndpoint(settings: Settings, inheritance: Inheritance): Plan {
  const { host, port } = settings;
  const address = `${host} ${port}`;
  if (inheritance.endpoint?.address === address) {
    return { settings, fleet: inheritance.endpoint.fleet, identity: childIdentity() };
  }
  const fleet =
    port === null
      ? null
      : (
          require('../../collector/fleet/start-hub.js') as typeof import('../../collector/fleet/start-hub.js')
        ).startHub(host, port);
  if (port !== null) inheritance.endpoint = { address, fleet };
  return { settings, fleet, identity: { role: 'main', id: 1 } };
}

function planProcess(): Plan {
  const inheritance = inherit();
  const warnOnce = (problem: string): void => {
    if (inheritance.warnings.includes(problem)) return;
    inheritance.warnings.push(problem);
    warn(problem);
  };
  const { native, reasons } = support();
  if (!native) warnOnce(`The event loop is not measured. ${reasons.native}`);
  const plan = native ? planEndpoint(readSettings(process.env, warnOnce), inheritance) : null;
  bequeath(inheritance);
  return plan;
}

/** The first thread makes the plan. Its workers get that, whatever `env` they are given. */
export function planForThread(): Plan {
  const inherited = getEnvironmentData(KEY) as { plan: Plan } | undefined;
  if (inherited) return inherited.plan?.settings.threads ? inherited.plan : null;
  const plan = planProcess();
  setEnvironmentData(KEY, { plan });
  return plan;
}
