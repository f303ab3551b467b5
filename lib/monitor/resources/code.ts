// Finds the code of a callback, and the line that is running now. Places are not yet source-mapped.
import { type Frame, isApplicationFrame, isOwnFrame, pathOf } from '../../model/frame.js';
import { binding } from '../addon.js';
import { callsAndAwaits } from '../call-sites.js';

/** Generated code can have a new function for every timer. */
const MOST_CODES = 2000;
const LONGEST_NAME = 200;
const FRAMES_SEARCHED = 40;

/** Stands for all closures of one function, and keeps none of them alive. */
export interface Code {
  /** Counts from 0, which is for every function without source text, such as a promise's `resolve`. */
  number: number;
  name: string;
  /** Null unless it is the application's. */
  place: Frame | null;
  isNodes: boolean;
}

export const codes: Code[] = [{ number: 0, name: '', place: null, isNodes: false }];
const byId = new Map([[0, codes[0]]]);

function describe(callback: unknown, id: number): Code {
  const [fullName, script, line, column] = binding().describeCode(callback);
  const name = fullName.slice(0, LONGEST_NAME);
  const place = { function: name, file: typeof script === 'string' ? pathOf(script) : '', line, column };
  const code = {
    number: codes.length,
    name,
    place: isApplicationFrame(place) ? place : null,
    isNodes: place.file.startsWith('node:'),
  };
  codes.push(code);
  byId.set(id, code);
  return code;
}

export function codeOf(callback: unknown): Code {
  const id = binding().codeIdOf(callback);
  return byId.get(id) ?? (codes.length < MOST_CODES ? describe(callback, id) : codes[0]);
}

/** The first that is the user's own, or else the first of a library. */
export function bestPlace(places: readonly (Frame | null | undefined)[]): Frame | null {
  return places.find((place) => place && isOwnFrame(place)) ?? places.find(Boolean) ?? null;
}

/** The application's frames on the stack, innermost first. */
export function currentFrames(): Frame[] {
  const frames: Frame[] = [];
  for (const site of callsAndAwaits(FRAMES_SEARCHED)) {
    const file = pathOf(site.getFileName() ?? '');
    if (!isApplicationFrame({ file })) continue;
    const [line, column] = [site.getLineNumber() ?? 1, site.getColumnNumber() ?? 1];
    frames.push({ function: site.getFunctionName() ?? '', file, line, column });
    if (isOwnFrame({ file })) break;
  }
  return frames;
}

export const keyOf = (place: Frame | null): string =>
  place ? `${place.file}:${place.line}:${place.column}` : '';
