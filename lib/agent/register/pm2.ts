// In PM2's cluster mode an instance has the daemon's environment and stderr. PM2 applies the
// application's settings only after preloads have run, and redirects only `process.stderr`.
import { constants, openSync } from 'node:fs';
import process from 'node:process';

// A FIFO without a reader must not hold up the start.
const LOG_FLAGS = constants.O_WRONLY | constants.O_APPEND | constants.O_CREAT | (constants.O_NONBLOCK ?? 0);
const NO_FILE = /^(NULL|\/dev\/null|\\\\\.\\NUL)$/;

/** The environment as the application will see it. */
export function applicationEnv(): NodeJS.ProcessEnv {
  try {
    return process.env.pm2_env ? { ...process.env, ...JSON.parse(process.env.pm2_env) } : process.env;
  } catch {
    return process.env;
  }
}

const isInstance = (env: NodeJS.ProcessEnv): boolean => env.exec_mode === 'cluster_mode';

/** Counts from 1. Unlike a cluster worker's id, it stays the same when PM2 restarts the instance. */
export function pm2Instance(env: NodeJS.ProcessEnv): number | undefined {
  return (isInstance(env) && Number(env[env.instance_var ?? 'NODE_APP_INSTANCE']) + 1) || undefined;
}

/** It has no daemon: its own stderr, which the instances share, is the container's log. */
const isRuntime = (env: NodeJS.ProcessEnv): boolean =>
  Boolean(env.PM2_DISCRETE_MODE) && env.PM2_USAGE !== 'CLI';

/** A descriptor for the application's error log, if stderr is not that already. */
export function openPm2Log(env: NodeJS.ProcessEnv): number | undefined {
  const path = [env.pm_err_log_path, env.pm_log_path].find((each) => each && !NO_FILE.test(each));
  try {
    return isInstance(env) && !isRuntime(env) && path ? openSync(path, LOG_FLAGS) : undefined;
  } catch {
    return undefined;
  }
}
