import process from 'node:process';

export { requestContext } from '../monitor/requests/requests.js';

/** Before Node 24, an AsyncLocalStorage runs hooks for every promise and callback. */
export const contextIsCheap: boolean = Number.parseInt(process.versions.node, 10) >= 24;
