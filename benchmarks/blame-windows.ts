// One round of blame.ts on Node 24 for Windows, under Wine. It needs what `npm run test:windows` does.
import { require } from './tools.ts';

const { runWindowsNodes } = require('../test/runners/wine.js');

process.exitCode = runWindowsNodes([[24, 'benchmarks/blame.ts', 'all', '^loopscope$', '1']]);
