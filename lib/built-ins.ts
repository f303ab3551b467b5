// Taken as the package loads, for the parts that are compiled after the program may have installed fakes.
import fs from 'node:fs';
import process from 'node:process';
import timers from 'node:timers';

export const { closeSync, openSync, readSync, statSync } = fs;
export const { setTimeout } = timers;
export const { uptime } = process;
export const { queueMicrotask } = globalThis;
export const { random } = Math;
