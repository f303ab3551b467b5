/** The `module` of dist/index.js, from its first lines. The unbundled modules have none. */
declare const indexModule: NodeJS.Module | undefined;

/**
 * Whether a bundler has copied this code into an application, away from the package's files.
 * It then gets a `module` of the bundler's making, which has no file name.
 */
export const isBundled = typeof indexModule === 'object' && !indexModule.filename;
