// Express keeps a route's own pattern, but of the routers above it only the text that they matched.
import { foldIds } from '../../model/routes.js';

/** An application is a handler too. Its router is `_router` in Express 4 and `router` in 5. */
interface ExpressApp {
  stack?: Layer[];
  _router?: ExpressApp;
  router?: ExpressApp;
  /** The application that it is mounted on. */
  parent?: ExpressApp;
}

/** Where Express has got to with a request. */
export interface ExpressPlace {
  app?: ExpressApp;
  route?: unknown;
}

interface Match {
  path: string;
  params: Record<string, string | string[] | undefined>;
  /** Only the latest routers have it. */
  pattern?: unknown;
}

interface Layer extends Partial<Match> {
  route?: unknown;
  name: string;
  handle: ExpressApp;
  match(path: string): Match | boolean;
}

/**
 * Older routers leave the result on the layer, so the earlier one is put back. A stand-in for the layer
 * would have another shape, which V8 would then check for in the router's own code.
 */
function matchOf(layer: Layer, prefix: string): Match | false {
  const { path, params } = layer;
  try {
    const result = layer.match(prefix);
    return result === true ? ({ path: layer.path, params: layer.params } as Match) : result;
  } finally {
    if (layer.params !== params) Object.assign(layer, { path, params });
  }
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
  // A regular expression can match an id without naming it.
  return foldIds((rest + pattern).slice(0, -1));
}

interface Mounts {
  pattern: string;
  rest: string;
  leadsToRoute: boolean;
}

const isBetter = (one: Mounts, other: Mounts): boolean =>
  one.leadsToRoute === other.leadsToRoute ? one.rest.length < other.rest.length : one.leadsToRoute;

/** A mounted application is hidden in a closure, so `hidden` lists those that the request is known to be in. */
function mountsIn(handler: ExpressApp, prefix: string, route: unknown, hidden: ExpressApp[]): Mounts {
  const layers = layersOf(handler);
  let best: Mounts = { pattern: '', rest: prefix, leadsToRoute: layers.some((each) => each.route === route) };
  for (const layer of prefix ? layers : []) {
    const match = !layer.route && matchOf(layer, prefix);
    if (!match) continue;
    const isHidden = layer.name === 'mounted_app' && hidden.length > 0;
    const rest = prefix.slice(match.path.replace(/\/$/, '').length);
    const below = mountsIn(isHidden ? hidden[0] : layer.handle, rest, route, hidden.slice(Number(isHidden)));
    if (isBetter(below, best)) best = { ...below, pattern: patternOfMount(match) + below.pattern };
  }
  return best;
}

/** `listeners` are those of the request's server, and the outermost application is usually among them. */
export function expressMounts(
  path: string,
  { app, route }: ExpressPlace,
  listeners: readonly unknown[],
): Mounts {
  const apps: ExpressApp[] = [];
  for (let each = app; each && !apps.includes(each); each = each.parent) apps.unshift(each);
  const outermost = (listeners as ExpressApp[]).find((each) => layersOf(each).length > 0) ?? apps[0];
  return mountsIn(outermost ?? {}, path, route, apps.slice(1));
}
