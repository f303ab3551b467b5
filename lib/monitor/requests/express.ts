// Express keeps a route's own pattern, but of the routers above it only the text that they matched.
import type { IncomingMessage } from 'node:http';

export interface ExpressRoute {
  path: unknown;
}

/** An application is a handler too. Its router is `_router` in Express 4 and `router` in 5. */
export interface ExpressApp {
  stack?: Layer[];
  _router?: ExpressApp;
  router?: ExpressApp;
  /** The pattern that an application is mounted on. */
  path?(): string;
}

export type ExpressRequest = IncomingMessage & { app?: ExpressApp; route?: ExpressRoute };

interface Match {
  path: string;
  params: Record<string, string | string[] | undefined>;
  /** Only the latest routers have it. */
  pattern?: unknown;
}

interface Layer {
  route?: ExpressRoute;
  handle: ExpressApp;
  match(path: string): Match | boolean;
}

/** Older routers leave the result on the layer, so they are given a copy. */
function matchOf(layer: Layer, path: string): Match | false {
  const copy = Object.create(layer);
  const result = copy.match(path);
  return result === true ? copy : result;
}

function layersOf(handler: ExpressApp): Layer[] {
  // In Express 4, reading `router` throws.
  const router = 'lazyrouter' in handler ? handler._router : (handler.router ?? handler);
  return router?.stack ?? [];
}

/** Puts the parameters' names back in place of their values, from the right. */
function patternOfMount({ path, params, pattern: known }: Match): string {
  if (typeof known === 'string') return known.replace(/\/$/, '');
  let rest = decodeURIComponent(path).replace(/\/?$/, '/');
  let pattern = '';
  for (const [name, value] of Object.entries(params).reverse()) {
    const text = [value ?? []].flat().join('/');
    const asSegment = rest.lastIndexOf(`/${text}/`) + 1;
    const at = asSegment || rest.lastIndexOf(text);
    if (text === '' || at < 0) continue;
    pattern = `:${name}${rest.slice(at + text.length)}${pattern}`;
    rest = rest.slice(0, at);
  }
  return (rest + pattern).slice(0, -1);
}

function mountsAbove(route: ExpressRoute, layers: Layer[], path: string): string | undefined {
  if (layers.some((layer) => layer.route === route)) return '';
  for (const layer of layers) {
    const inner = layer.route ? [] : layersOf(layer.handle);
    if (inner.length === 0) continue;
    const match = matchOf(layer, path);
    if (!match) continue;
    const below = mountsAbove(route, inner, path.slice(match.path.replace(/\/$/, '').length) || '/');
    if (below !== undefined) return patternOfMount(match) + below;
  }
  return undefined;
}

/** The whole pattern of `route`, which `app` chose for `path`. */
export function expressPattern(app: ExpressApp, route: ExpressRoute, path: string): string | undefined {
  const segments = (app.path?.() ?? '').split('/').filter(Boolean);
  const inApp = `/${path
    .split('/')
    .slice(segments.length + 1)
    .join('/')}`;
  const mounts = mountsAbove(route, layersOf(app), inApp);
  if (mounts === undefined) return undefined;
  const prefix = segments.map((segment) => `/${segment}`).join('') + mounts;
  return prefix && route.path === '/' ? prefix : prefix + String(route.path);
}
