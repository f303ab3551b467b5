export type Child = Node | string | false | null;

/** Strings become text nodes: nothing on the page is ever parsed as markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter((child) => child !== false && child !== null));
  return made;
}

export function span(className: string, ...children: Child[]): HTMLElement {
  return element('span', { class: className }, ...children);
}

export function div(className: string, ...children: Child[]): HTMLElement {
  return element('div', { class: className }, ...children);
}

export function button(
  label: string,
  onClick: () => void,
  attributes: Record<string, string> = {},
): HTMLButtonElement {
  const made = element('button', { type: 'button', ...attributes }, label);
  made.addEventListener('click', onClick);
  return made;
}

export function section(id: string, title: string, beside: Child[], ...content: Child[]): HTMLElement {
  const heading = element('h2', { id: `${id}-title` }, title);
  return element(
    'section',
    { id, 'aria-labelledby': heading.id },
    div('heading', heading, ...beside),
    ...content,
  );
}

export function note(text: string): HTMLElement {
  return element('p', { class: 'muted' }, text);
}

/** `colour` names a custom property of the style sheet. */
export function swatch(colour: string): HTMLElement {
  return element('i', { class: 'swatch', style: `background: var(--${colour})` });
}

export function onWidth(watched: HTMLElement, listener: (width: number) => void): void {
  let known = watched.clientWidth;
  new ResizeObserver(() => {
    if (watched.clientWidth === known) return;
    known = watched.clientWidth;
    // Changing a size inside the observer's own callback is reported as an error.
    requestAnimationFrame(() => listener(known));
  }).observe(watched);
}

/** Runs the action for a plain key, in place of what the browser would do. */
export function onKeys(target: HTMLElement, actions: Record<string, () => void>): void {
  target.addEventListener('keydown', (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}
