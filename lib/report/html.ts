// report.html: the page's script and style, and a run as data. Users' text is never markup.

import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { isRecord } from '../model/errors.js';
import { printable } from '../model/format.js';
import { type Frame, isApplicationFrame, isOwnFrame } from '../model/frame.js';
import { FrameTable } from '../model/frame-table.js';
import { shortPath } from '../model/names.js';
import { rounded } from '../model/numbers.js';
import type { Run } from '../model/run.js';
import { distFile } from '../paths.js';
import type { Owner } from './page/data.js';
import { pageDataOf } from './page-data.js';

const MOST_DATA_BYTES = 4_000_000;
const LONGEST_TEXT = 300;

export interface PageBundle {
  script: string;
  style: string;
}

export function readPageBundle(): PageBundle {
  const read = (name: string): string => readFileSync(distFile(`report/page/${name}`), 'utf8');
  return { script: read('main.js'), style: read('main.css') };
}

function ownerOf(frame: Frame): Owner {
  if (isOwnFrame(frame)) return 'program';
  return isApplicationFrame(frame) ? 'dependency' : 'node';
}

/** Shortens a value to what the page can show. Advice and evidence are our own sentences, and stay whole. */
function shown(key: string, value: unknown): unknown {
  if (typeof value === 'number') return Math.abs(value) < 1 ? Number(value.toPrecision(3)) : rounded(value);
  if (typeof value !== 'string') return value;
  const isTooLong = value.length > LONGEST_TEXT && key !== 'advice' && key !== 'detail';
  return printable(isTooLong ? `${value.slice(0, LONGEST_TEXT)}…` : value);
}

/** The two lines that `unpack` in page/data.ts reads. */
function dataWithinLimit(run: Run, detail = 1): string {
  const table = new FrameTable();
  const data = JSON.stringify(pageDataOf(run, detail), (key, value) =>
    isRecord(value) && 'file' in value ? { '#': table.index(value as unknown as Frame) } : shown(key, value),
  );
  const frames = JSON.stringify(
    table.frames.map((frame) => ({
      ...frame,
      file: shortPath(frame.file, run.directory),
      owner: ownerOf(frame),
    })),
    shown,
  );
  // Without "<", nothing can end the script element or open a comment in it.
  const lines = `${frames}\n${data}`.replaceAll('<', '\\u003c');
  return Buffer.byteLength(lines) > MOST_DATA_BYTES ? dataWithinLimit(run, detail / 2) : lines;
}

export function htmlOf(run: Run, { script, style }: PageBundle): string {
  const hash = createHash('sha256').update(script).digest('base64');
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'sha256-${hash}'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>loopscope report</title>
<style>${style}</style>
</head>
<body>
<noscript>This report needs JavaScript. summary.json, beside it, has the same findings.</noscript>
<script type="application/jsonl" id="data">${dataWithinLimit(run)}</script>
<script>${script}</script>
</body>
</html>
`;
}
