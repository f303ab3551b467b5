import type { Frame } from './frame.js';

export const keyOfPlace = ({ file, line, column }: Frame): string => `${line}:${column}:${file}`;

const keyOf = (frame: Frame): string => `${keyOfPlace(frame)}\0${frame.function}`;

/** Stores each distinct frame once, so that a stack can be a list of numbers. */
export class FrameTable<F extends Frame = Frame> {
  readonly frames: F[] = [];
  readonly #indexes = new Map<string, number>();

  find(frame: F): number | undefined {
    return this.#indexes.get(keyOf(frame));
  }

  index(frame: F): number {
    const key = keyOf(frame);
    const index = this.#indexes.get(key) ?? this.frames.push(frame) - 1;
    this.#indexes.set(key, index);
    return index;
  }

  indexes(stack: readonly F[]): number[] {
    return stack.map((frame) => this.index(frame));
  }
}
