// What the modules that every start loads take from this folder, once they need it.
export { WaitTable } from '../../model/wait-table.js';
export { heldUpRecorder } from './held-up.js';
export { countConnectionWaits, countRequestWaits } from './wait-counts.js';
export { startMeasuring } from './wait-of.js';
