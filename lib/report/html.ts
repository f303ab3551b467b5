// report.html: the page's script and style, and a run as data. Users' text is never markup.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { Run } from '../model/run.js';
import { distFile } from '../paths.js';
import { pageDataOf } from './page-data.js';

const MOST_DATA_BYTES = 4_000_000;

export interface PageBundle {
  script: string;
  style: string;
}

export function readPageBundle(): PageBundle {
  const read = (name: string): string => readFileSync(distFile(`report/page/${name}`), 'utf8');
  return { script: read('main.js'), style: read('main.css') };
}

function dataWithinLimit(run: Run, detail = 1): string {
  // Without "<", nothing can end the script element or open a comment in it.
  const json = JSON.stringify(pageDataOf(run, detail)).replaceAll('<', '\\u003c');
  return Buffer.byteLength(json) > MOST_DATA_BYTES ? dataWithinLimit(run, detail / 2) : json;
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
<script type="application/json" id="data">${dataWithinLimit(run)}</script>
<script>${script}</script>
</body>
</html>
`;
}
