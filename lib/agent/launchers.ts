// Which processes run no application, and so are left alone.
import { readFileSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import process from 'node:process';
import { currentThreadId, workerThreads } from '../monitor/thread-id.js';

const LAUNCHER_KEY = 'loopscope.launcher';
/** The scripts of each launcher's package that run no application. PM2 has others that do. */
const LAUNCHERS: Record<string, string[]> = {
  npm: ['npm', 'npx', 'npm-cli', 'npx-cli'],
  pnpm: ['pnpm', 'pnpx'],
  yarn: ['yarn'],
  '@yarnpkg/cli-dist': ['yarn'],
  corepack: ['corepack', 'npm', 'npx', 'pnpm', 'pnpx', 'yarn', 'yarnpkg'],
  tsx: ['cli'],
  'cross-env': ['cross-env', 'cross-env-shell'],
  nodemon: ['nodemon'],
  pm2: ['pm2', 'pm2-runtime', 'Daemon'],
};
/** Yarn also comes as one file, outside any package of its own. */
const YARN_RELEASE = /[\\/](\.yarn[\\/]releases[\\/][^\\/]+|corepack[\\/].*[\\/]yarn\.js|yarn-\d[^\\/]*)$/;

function packageNameIn(folder: string): unknown {
  try {
    return JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')).name;
  } catch {
    return undefined;
  }
}

function packageOf(file: string): unknown {
  const folder = dirname(file);
  return folder === file ? undefined : (packageNameIn(folder) ?? packageOf(folder));
}

/** These only start the program that the user means. A script's name alone could be anyone's. */
function isLauncher(script: string): boolean {
  let file: string;
  try {
    file = realpathSync.native(script);
  } catch {
    return false;
  }
  // Compiling that expression takes longer than all the rest.
  if (file.includes('yarn') && YARN_RELEASE.test(file)) return true;
  const name = basename(file).replace(/\.[cm]?js$/, '');
  const owners = Object.keys(LAUNCHERS).filter((owner) => LAUNCHERS[owner].includes(name));
  return owners.length > 0 && owners.includes(packageOf(file) as string);
}

export function runsApplication(): boolean {
  if (currentThreadId() !== 0) return !workerThreads().getEnvironmentData(LAUNCHER_KEY);
  if (!isLauncher(process.argv[1] ?? '')) return true;
  // Its workers, and its thread for module hooks, cannot see the script.
  workerThreads().setEnvironmentData(LAUNCHER_KEY, true);
  return false;
}
