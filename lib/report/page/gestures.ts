// Mouse and touch on a horizontal axis. Every position is a `clientX`.

const LEAST_DRAG_PX = 5;

export interface Gestures {
  tap(x: number): void;
  /** A mouse is being dragged; null once that is over. */
  selecting(between: [number, number] | null): void;
  select(from: number, to: number): void;
  /** Fingers, or a mouse with Shift: what was at `from` is now at `to`, and `scale` times as wide. */
  move(from: number, to: number, scale: number): void;
}

export function onGestures(target: HTMLElement, gestures: Gestures): void {
  const pointers = new Map<number, number>();
  let origin = 0;
  let dragged = false;
  let selects = false;

  function fingers(): { middle: number; spread: number } {
    const [first, second = first] = pointers.values();
    return { middle: (first + second) / 2, spread: Math.max(LEAST_DRAG_PX, Math.abs(first - second)) };
  }

  target.addEventListener('pointerdown', ({ button, pointerId, pointerType, shiftKey, clientX }) => {
    if (button !== 0) return;
    // The drag then goes on outside the lanes, and outside the window.
    target.setPointerCapture(pointerId);
    pointers.set(pointerId, clientX);
    origin = clientX;
    dragged = pointers.size > 1;
    selects = pointerType !== 'touch' && !shiftKey;
  });

  target.addEventListener('pointermove', ({ pointerId, clientX }) => {
    if (!pointers.has(pointerId)) return;
    dragged ||= Math.abs(clientX - origin) >= LEAST_DRAG_PX;
    if (!dragged) return;
    const before = fingers();
    pointers.set(pointerId, clientX);
    const after = fingers();
    if (selects) gestures.selecting([origin, clientX]);
    else gestures.move(before.middle, after.middle, after.spread / before.spread);
  });

  target.addEventListener('pointerup', ({ pointerId, clientX }) => {
    if (pointers.delete(pointerId) && dragged && selects) gestures.select(origin, clientX);
    gestures.selecting(null);
  });

  target.addEventListener('pointercancel', ({ pointerId }) => {
    pointers.delete(pointerId);
    gestures.selecting(null);
  });

  // On its way down, since uPlot stops it.
  target.addEventListener('click', ({ clientX }) => dragged || gestures.tap(clientX), { capture: true });
}
