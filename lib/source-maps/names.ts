// A map names identifiers, not functions. A function's original name is that of the identifier
// before its parameters, provided that the distance between the two fits the generated name.
import { elementAt, shortString } from './json-bytes.js';
import { segmentAt } from './mappings.js';
import type { PlainMap } from './parse.js';
import type { Work } from './work.js';

/** Between name and function, as in `function f(x)`, `f=x=>` and `f = (x) =>`. */
const SEPARATORS = ['', '=', ' = '];
/** Between the start of a function expression and its parameters. */
const KEYWORDS = ['function', 'function*', 'function* ', 'async function', 'async function*'];

const hasLength = (texts: string[], length: number): boolean => texts.some((text) => text.length === length);

/** `line` and `column` are where the function's parameters begin, from 0. */
export function* originalName(
  { mappings, names }: PlainMap,
  name: string,
  line: number,
  column: number,
): Work<string | undefined> {
  if (!/^[\w$]+$/.test(name)) return undefined;
  let end = column;
  let before = yield* segmentAt(mappings, line, end - 1);
  const fitsName = (start: number): boolean => hasLength(SEPARATORS, end - start - name.length);
  if (before && !fitsName(before.column) && hasLength(KEYWORDS, end - before.column)) {
    end = before.column;
    before = yield* segmentAt(mappings, line, end - 1);
  }
  return before && fitsName(before.column) ? shortString(elementAt(names, before.name)) : undefined;
}
