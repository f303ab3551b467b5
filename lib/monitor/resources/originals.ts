import process from 'node:process';
import type { Frame } from '../../model/frame.js';

/** The code for source maps is compiled only if it is needed. */
export const originalPlace = (place: Frame): Frame =>
  (
    require('../../source-maps/source-maps.js') as typeof import('../../source-maps/source-maps.js')
  ).originalFrame({ ...place });

/** For a record. Maps that a compiler left in memory can only be read here, and the others can wait. */
export const recordedPlace = (place: Frame): Frame =>
  process.sourceMapsEnabled ? originalPlace(place) : place;
