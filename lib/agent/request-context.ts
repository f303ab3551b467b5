export { requestContext } from '../monitor/requests/requests.js';

/**
 * Whether it costs under 1% of HTTP throughput. On no Node does it yet: see
 * benchmarks/request-context.ts, and the figures in docs/requests.md.
 */
export const contextIsCheap: boolean = false;
