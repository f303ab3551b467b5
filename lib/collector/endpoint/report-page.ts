// The report of the history, for the port. A process of its own makes it, so that scrapes are answered
// meanwhile and its memory goes with it.
import { distFile } from '../../paths.js';

const TIMEOUT_MS = 25_000;
const MOST_BYTES = 32 * 1024 * 1024;
const USAGE_EXIT_CODE = 2;

export interface Answer {
  status: number;
  text: string;
}

export function reportPage(folder: string, query: URLSearchParams): Promise<Answer> {
  const { execFile } = require('node:child_process') as typeof import('node:child_process');
  const period = ['since', 'until', 'at'].flatMap((name) =>
    query.has(name) ? `--${name}=${query.get(name)}` : [],
  );
  const args = [
    distFile('cli/main.js'),
    'report',
    '--html',
    ...period.map((flag) => flag.replaceAll('\0', ' ')),
    folder,
  ];
  return new Promise((resolve) => {
    execFile(
      process.execPath,
      args,
      { timeout: TIMEOUT_MS, maxBuffer: MOST_BYTES },
      (error, page, problem) => {
        if (!error) resolve({ status: 200, text: page });
        else
          resolve({
            status: error.code === USAGE_EXIT_CODE ? 400 : 500,
            text: problem || `${error.message}\n`,
          });
      },
    );
  });
}
