// Taken as the package loads, for the parts that are compiled after the program may have installed fakes.
export const { queueMicrotask } = globalThis;
export const { random } = Math;
