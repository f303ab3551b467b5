// A second corpus, to check that what was learnt from the first holds for other code.
import { generateKeyPairSync, randomBytes, randomUUID } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { inspect, isDeepStrictEqual } from 'node:util';
import { Script } from 'node:vm';
import { brotliCompressSync } from 'node:zlib';
import { type Blocker, records } from './blockers.ts';

function innocentTotal(rows: { id: number }[]): number {
  let total = 0;
  for (let index = 0; index < Math.min(rows.length, 4); index++) total += rows[index].id;
  return total;
}

/** Hot enough for V8 to inline the harmless loop that follows each native call. */
function parsing(rowsInLine: number): Blocker {
  return {
    build(size) {
      const line = JSON.stringify(records(rowsInLine));
      return function importLines() {
        let total = 0;
        for (let index = 0; index < (size * 20_000) / rowsInLine; index++) {
          const rows = JSON.parse(line);
          total += innocentTotal(rows);
        }
        return total;
      };
    },
  };
}

/** Calls `work` on `count` records for each unit of size. */
function onRecords(count: number, work: (rows: ReturnType<typeof records>) => () => unknown): Blocker {
  return { build: (size) => work(records(Math.ceil(size * count))) };
}

export const MORE_BLOCKERS: Record<string, Blocker> = {
  'JSON.parse of 1 record, then a hot loop': parsing(1),
  'JSON.parse of 20 records, then a hot loop': parsing(20),
  'JSON.parse of 500 records, then a hot loop': parsing(500),
  structuredClone: onRecords(
    5000,
    (rows) =>
      function copyState() {
        return structuredClone(rows);
      },
  ),
  'util.inspect': onRecords(
    500,
    (rows) =>
      function logState() {
        return inspect(rows, { maxArrayLength: null });
      },
  ),
  isDeepStrictEqual: onRecords(3000, (rows) => {
    const copy = structuredClone(rows);
    return function compareStates() {
      return isDeepStrictEqual(rows, copy);
    };
  }),
  'spread in reduce': {
    build(size) {
      const rows = records(Math.ceil(300 * Math.sqrt(size)));
      const addRow = (index: object, row: { name: string }): object => ({ ...index, [row.name]: row });
      return function indexByName() {
        return rows.reduce(addRow, {});
      };
    },
    alsoGuilty: /^addRow /,
  },
  toLocaleString: onRecords(
    200,
    (rows) =>
      function formatDates() {
        const texts = [];
        for (const { id } of rows) texts.push(new Date(id).toLocaleString('de-DE', { timeZone: 'UTC' }));
        return texts;
      },
  ),
  'string building': onRecords(
    20_000,
    (rows) =>
      function renderTable() {
        let html = '';
        for (const { name, score } of rows)
          html += `<tr><td>${name.replaceAll(' ', '&nbsp;')}<td>${score.toFixed(3)}`;
        return html;
      },
  ),
  'URL parsing': onRecords(
    10_000,
    (rows) =>
      function collectPaths() {
        const paths = new Set();
        for (const { name } of rows) paths.add(new URL(name, 'http://localhost/').pathname);
        return paths;
      },
  ),
  'Error stacks': onRecords(
    1000,
    (rows) =>
      function describeFailures() {
        const stacks = [];
        for (const { name } of rows) stacks.push(new Error(name).stack);
        return stacks;
      },
  ),
  randomUUID: onRecords(
    20_000,
    (rows) =>
      function assignIds() {
        for (const row of rows) row.name = randomUUID();
      },
  ),
  'vm.Script': onRecords(3000, (rows) => {
    const code = rows.map(({ id }) => `function f${id}(a) { return a + ${Math.random()}; }`).join('\n');
    return function compileTemplate() {
      return new Script(code);
    };
  }),
  BigInt: {
    build: (size) =>
      function factorial() {
        let product = 1n;
        for (let factor = 1n; factor < 5000 * Math.sqrt(size); factor++) product *= factor;
        return product;
      },
  },
  brotliCompressSync: {
    build(size) {
      const data = randomBytes(Math.ceil(size * 5000)).toString('hex');
      return function compressAsset() {
        return brotliCompressSync(data);
      };
    },
  },
  generateKeyPairSync: {
    build: (size) =>
      function makeKeys() {
        for (let index = 0; index < size * 10; index++) generateKeyPairSync('ec', { namedCurve: 'P-384' });
      },
  },
  readdirSync: {
    build: (size) =>
      function listTree() {
        for (let index = 0; index < size; index++)
          readdirSync(`${import.meta.dirname}/../lib`, { recursive: true });
      },
  },
  'process.nextTick chain': {
    build(size) {
      const text = 'a,b,c,'.repeat(200);
      return function innocentStarter() {
        return new Promise<void>((resolve) => {
          let left = size * 1000;
          process.nextTick(function splitNext() {
            if (text.split(',').length > 0 && --left > 0) process.nextTick(splitNext);
            else resolve();
          });
        });
      };
    },
    alsoGuilty: /^splitNext /,
  },
};
