// `node --import loopscope/register app.js`. Whatever goes wrong here, the application runs on.

import { isBystander } from './agent/registration/bystanders.js';
import { pinNodeOptions } from './agent/registration/inheritance.js';
import { openStderr, reasonOf, warn } from './agent/registration/log.js';
import { planForThread } from './agent/registration/plan.js';
import { watchThread } from './agent/registration/thread.js';
import { isBundled } from './monitor/bundled.js';

// Shared with any other copy of the package.
const kRegistered = Symbol.for('loopscope.registered');

function register(): void {
  if (!isBundled) pinNodeOptions(__filename);
  if (isBystander() || Reflect.has(process, kRegistered)) return;
  Reflect.defineProperty(process, kRegistered, { value: true });
  openStderr();
  const plan = planForThread();
  if (plan) watchThread(plan);
}

try {
  register();
} catch (error) {
  warn(`The event loop is not measured. ${reasonOf(error)}`);
}
