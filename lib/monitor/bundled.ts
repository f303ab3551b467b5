/**
 * Whether a bundler has copied this code into an application, away from the package's files.
 * `__filename` is then the application's, or in an ES module not defined at all.
 */
export const isBundled = typeof __filename !== 'string' || !/[\\/]monitor[\\/]bundled\.js$/.test(__filename);
