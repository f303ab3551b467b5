// `node --import loopscope/register app.js`. Whatever goes wrong here, the application runs on.
import { isBundled } from '../core/bundled.js';
import { isBystander } from './registration/bystanders.js';
import { pinNodeOptions } from './registration/inheritance.js';
import { openStderr, reasonOf, warn } from './registration/log.js';
import { planForThread } from './registration/plan.js';
import { watchThread } from './registration/thread.js';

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
