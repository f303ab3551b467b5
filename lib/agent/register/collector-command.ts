// How a collector is started. The addon does it from its own thread, so it works while the loop is stuck.
import { existsSync } from 'node:fs';
import process from 'node:process';
import { COLLECTOR_VARIABLE, type CollectorOptions } from '../../model/register.js';
import { binding, findAddon } from '../../monitor/addon.js';
import type { Handle, SupervisorSettings } from '../../monitor/binding.js';
import { codeDirectory, distFile } from '../../paths.js';

const FLAGS = ['--max-old-space-size=256', '--max-semi-space-size=1', '--v8-pool-size=1'];
const OWN_BINARY = '/proc/self/exe';
/** The log is descriptor 3. */
const INHERITED_CODE = ['/proc/self/fd/4', '/proc/self/fd/5'];

let held: Handle<'file'>[] = [];

/** A deployment may replace Node or the package before the first stall. On Linux, the collector still gets these. */
function holdCode(): { node: string; paths: string[] } {
  let paths: string[] = [];
  try {
    paths = [distFile('collector/main.js'), findAddon()];
  } catch {
    // The package has gone since the first call.
  }
  if (!existsSync(OWN_BINARY)) return { node: process.execPath, paths };
  const opened = paths.flatMap((path) => binding().openFile(path) ?? []);
  if (opened.length === INHERITED_CODE.length) held = opened;
  if (held.length === 0) throw new Error(`cannot open ${paths.join(' and ')}`);
  return { node: OWN_BINARY, paths: INHERITED_CODE };
}

export function collectorCommand(
  about: Omit<CollectorOptions, 'codeDirectory' | 'addonFile'>,
): Pick<SupervisorSettings, 'command' | 'environment' | 'code'> {
  const { node, paths } = holdCode();
  const options: CollectorOptions = { ...about, codeDirectory, addonFile: paths[1] };
  // None of the application's preloads, profilers or coverage.
  const { env } = process;
  const plain = Object.keys(env).filter((name) => !name.startsWith('NODE_') && !name.startsWith('UV_'));
  return {
    command: [node, ...FLAGS, '--eval', `eval(fs.readFileSync(${JSON.stringify(paths[0])}, 'utf8'))`],
    environment: [
      ...plain.map((name) => `${name}=${env[name]}`),
      'UV_THREADPOOL_SIZE=1',
      `${COLLECTOR_VARIABLE}=${JSON.stringify(options)}`,
    ],
    code: held,
  };
}
