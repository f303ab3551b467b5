import { styleText } from 'node:util';
import type { Paint } from '../report/paint.js';

/** Colours only for a terminal, and as `NO_COLOR` and `FORCE_COLOR` say. */
export function paintFor(stream: NodeJS.WriteStream): Paint {
  const { NO_COLOR, FORCE_COLOR } = process.env;
  const forced = FORCE_COLOR !== undefined && FORCE_COLOR !== '0';
  const colours = !NO_COLOR && (forced || (stream.isTTY && stream.hasColors()));
  return colours
    ? (style, text) => Reflect.apply(styleText, undefined, [style, text, { validateStream: false }])
    : (_, text) => text;
}
