// Real ways to block a loop. Each is built for a size, and returns the function that is to blame.
// Harmless code, here and in blame.ts, has "innocent" in its name.
import { execFileSync } from 'node:child_process';
import { createHash, pbkdf2Sync, randomBytes, scryptSync } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { require } from './tools.ts';

export interface Blocker {
  /** The time that the result takes grows in proportion to `size`, which starts at 1. */
  build(size: number): () => unknown;
  /** Matches "function file" of code under the result that is as right to name. */
  alsoGuilty?: RegExp;
}

export function records(count: number): { id: number; name: string; tags: string[]; score: number }[] {
  return Array.from({ length: count }, (_, id) => ({
    id,
    name: `user ${(id * 7919) % count}`,
    tags: ['new', `group ${id % 97}`],
    score: Math.sin(id),
  }));
}

// (func (export "count") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
const COUNT_DOWN = Buffer.from(
  '0061736d0100000001050160017f000302010007090105636f756e7400000a10010e000340200041016b22000d000b0b',
  'hex',
);

export const BLOCKERS: Record<string, Blocker> = {
  'arithmetic loop': {
    build: (size) =>
      function sumRoots() {
        let sum = 0;
        for (let index = 0; index < size * 2e6; index++) sum += Math.sqrt(index);
        return sum;
      },
  },
  'quadratic search': {
    build(size) {
      const ids = Array.from({ length: 3000 * Math.sqrt(size) }, (_, id) => `id ${id}`);
      return function removeDuplicates() {
        const unique: string[] = [];
        for (const id of ids) if (!unique.includes(id)) unique.push(id);
        return unique;
      };
    },
  },
  recursion: {
    build(size) {
      const fibonacci = (n: number): number => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));
      return function recurse() {
        return fibonacci(Math.ceil(27 + Math.log(size) / Math.log(1.618)));
      };
    },
    alsoGuilty: /^fibonacci /,
  },
  'backtracking regular expression': {
    build(size) {
      const text = `${'a'.repeat(Math.ceil(19 + Math.log2(size)))}!`;
      return function validate() {
        return /^(a+)+$/.test(text);
      };
    },
  },
  'JSON.parse, large': {
    build(size) {
      const text = JSON.stringify(records(size * 20_000));
      return function parseBody() {
        return JSON.parse(text);
      };
    },
  },
  'JSON.parse, many small': {
    build(size) {
      const line = JSON.stringify(records(60));
      const innocentCount = (rows: unknown[]): number => rows.length;
      return function parseLines() {
        let total = 0;
        for (let index = 0; index < size * 300; index++) total += innocentCount(JSON.parse(line));
        return total;
      };
    },
  },
  'JSON.stringify, large': {
    build(size) {
      const rows = records(size * 20_000);
      return function serialize() {
        return JSON.stringify(rows);
      };
    },
  },
  'sort with a comparator': {
    build(size) {
      const rows = records(size * 20_000);
      const byScore = (a: { score: number }, b: { score: number }): number => a.score - b.score;
      return function rank() {
        return rows.toSorted(byScore);
      };
    },
    alsoGuilty: /^byScore /,
  },
  'sort of strings': {
    build(size) {
      const names = records(size * 20_000).map(({ name }) => name);
      return function sortNames() {
        return names.toSorted();
      };
    },
  },
  pbkdf2Sync: {
    build: (size) =>
      function hashPassword() {
        return pbkdf2Sync('secret', 'salt', Math.ceil(size * 20_000), 64, 'sha512');
      },
  },
  scryptSync: {
    build: (size) =>
      function deriveKey() {
        return scryptSync('secret', 'salt', 64, { N: 1024, p: Math.ceil(size * 4) });
      },
  },
  createHash: {
    build(size) {
      const data = Buffer.alloc(size * 5e6, 1);
      return function checksum() {
        return createHash('md5').update(data).digest('hex');
      };
    },
  },
  gzipSync: {
    build(size) {
      const data = randomBytes(Math.ceil(size * 200_000)).toString('hex');
      return function compress() {
        return gzipSync(data);
      };
    },
  },
  readFileSync: {
    build: (size) =>
      function readAssets() {
        let bytes = 0;
        for (let index = 0; index < size * 2; index++) {
          bytes += readFileSync(require.resolve('../package-lock.json'), 'utf8').length;
        }
        return bytes;
      },
  },
  statSync: {
    build: (size) =>
      function scanFiles() {
        let bytes = 0;
        for (let index = 0; index < size * 2000; index++) bytes += statSync(import.meta.filename).size;
        return bytes;
      },
  },
  execFileSync: {
    build: (size) =>
      function runCommand() {
        return execFileSync('sleep', [(size / 100).toFixed(3)]);
      },
  },
  'Atomics.wait': {
    build: (size) =>
      function waitForLock() {
        return Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, size * 10);
      },
  },
  WebAssembly: {
    build(size) {
      const { count } = new WebAssembly.Instance(new WebAssembly.Module(COUNT_DOWN)).exports;
      return function runModule() {
        return (count as (from: number) => void)(Math.ceil(size * 1e7));
      };
    },
  },
  'require of a big package': {
    build: (size) =>
      function loadFramework() {
        for (let round = 0; round < size; round++) {
          const known = new Set(Object.keys(require.cache));
          require('fastify');
          for (const file in require.cache) if (!known.has(file)) delete require.cache[file];
        }
      },
    alsoGuilty: /node_modules/,
  },
  'garbage collection': {
    build: (size) =>
      function buildGraph() {
        let head = null;
        for (let index = 0; index < size * 100_000; index++) head = { next: head, edges: [{}, {}] };
        return head;
      },
  },
  'many small callbacks': {
    build(size) {
      const text = 'word '.repeat(1000);
      function countSpaces(): number {
        let spaces = 0;
        for (let index = 0; index < text.length; index++) if (text[index] === ' ') spaces++;
        return spaces;
      }
      return function innocentScheduler() {
        for (let index = 0; index < size * 500; index++) setImmediate(countSpaces);
        return new Promise((resolve) => setImmediate(resolve));
      };
    },
    alsoGuilty: /^countSpaces /,
  },
  'promise chain': {
    build: (size) =>
      async function drainQueue() {
        for (let index = 0; index < size * 100_000; index++) await index;
      },
  },
};
