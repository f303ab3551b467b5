// `node --require loopscope/register app.js`
import { pinRegisterPath } from './agent/child-env.js';
import { runsApplication } from './agent/launchers.js';
import { openStderr } from './agent/registration/log.js';
import { planForThread } from './agent/registration/plan.js';
import { watchThread } from './agent/registration/thread.js';
import { startAgent } from './agent/start.js';
import { isBundled } from './monitor/bundled.js';

function register(): void {
  if (!isBundled) pinRegisterPath(__filename);
  if (!runsApplication()) return;
  openStderr();
  const plan = planForThread();
  if (plan) watchThread(plan);
}

startAgent('registered', register, (reason) => `The event loop is not measured. ${reason}`);
