// Remembers which request each context was made for. The context has only names, which other requests share.
import type { RequestContext } from '../../model/stall.js';
import type { RequestStore } from './request-store.js';

type Owner = Pick<RequestStore, 'id' | 'span'>;

const owners = new WeakMap<object, Owner>();

export function noteOwner(context: RequestContext, { id, span }: RequestStore): void {
  owners.set(context, { id, span });
}

export const ownerOf = (context: unknown): Owner | undefined => owners.get(context as object);
