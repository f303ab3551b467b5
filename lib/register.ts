// `node --require loopscope/register app.js`
import { pinRegisterPath } from './agent/child-env.js';
import { runsApplication } from './agent/launchers.js';
import { measureThread } from './agent/register/measure-thread.js';
import { startAgent } from './agent/start.js';
import { warningLine } from './exporters/log-line.js';
import { isBundled } from './monitor/bundled.js';

function register(): void {
  if (!isBundled) pinRegisterPath(__filename);
  if (runsApplication()) measureThread();
}

startAgent('registered', register, (reason) => warningLine(`The event loop is not measured. ${reason}`));
