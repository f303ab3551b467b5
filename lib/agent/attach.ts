// `loopscope attach` loads this through the inspector, perhaps in the midst of the program's code.
import { rmdirSync, unlinkSync } from 'node:fs';
import { connect } from 'node:net';
import type { RunSettings } from '../model/recording.js';
import { record } from './record.js';
import { quietly } from './start.js';

/**
 * Records the main thread until the command's socket closes, which the kernel does even if the
 * command is killed.
 */
export function attach(settings: RunSettings, socketPath: string): void {
  const socket = connect(socketPath).on('error', () => {});
  socket.unref().resume();
  const stop = record(settings, false);
  socket.once('close', () => {
    quietly(() => stop?.());
    // All that a killed command leaves behind.
    quietly(() => unlinkSync(socketPath));
    for (const folder of settings.folders) quietly(() => rmdirSync(folder));
  });
}
