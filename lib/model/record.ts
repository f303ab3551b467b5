/** The kinds of work that Node gives to libuv's thread pool. */
export type PoolWork = 'crypto' | 'zlib' | 'fs' | 'dns' | 'other';
