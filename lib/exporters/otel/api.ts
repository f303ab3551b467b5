export type Api = typeof import('@opentelemetry/api');

/** It is an optional peer. */
export function loadApi(): Api | undefined {
  try {
    return require('@opentelemetry/api');
  } catch {
    return undefined;
  }
}
