// Taken when the package loads, before the program's tests can replace them. The rest of this folder
// may be compiled much later.
import fs from 'node:fs';
import process from 'node:process';
import timers from 'node:timers';

export const { closeSync, openSync, readSync, statSync } = fs;
export const { setTimeout } = timers;
export const { uptime } = process;
