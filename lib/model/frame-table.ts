import type { Frame } from './frame.js';

/** Stores each distinct frame once, so that a stack can be a list of numbers. */
export class FrameTable {
  readonly frames: Frame[] = [];
  readonly #indexes = new Map<string, number>();

  index(frame: Frame): number {
    const key = `${frame.line}:${frame.column}:${frame.file}\0${frame.function}`;
    const index = this.#indexes.get(key) ?? this.frames.push(frame) - 1;
    this.#indexes.set(key, index);
    return index;
  }

  indexes(stack: readonly Frame[]): number[] {
    return stack.map((frame) => this.index(frame));
  }
}
