import { button } from './dom.js';

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
const resolved = new Map<string, string>();

/** Fires `change` when the colours do. A canvas must then be drawn again. */
export const theme = new EventTarget();

function changed(): void {
  resolved.clear();
  theme.dispatchEvent(new Event('change'));
}

systemIsDark.addEventListener('change', changed);

/** A custom property of the style sheet, as a canvas needs it. */
export function colour(name: string, opacity = 1): string {
  if (!resolved.has(name)) {
    const probe = document.body.appendChild(document.createElement('i'));
    probe.style.color = `var(--${name})`;
    resolved.set(name, getComputedStyle(probe).color);
    probe.remove();
  }
  return (resolved.get(name) as string).replace(')', `, ${opacity})`);
}

export function themeSwitch(): HTMLElement {
  const { style } = document.documentElement;
  return button('Light / dark', () => {
    const dark = style.colorScheme ? style.colorScheme === 'dark' : systemIsDark.matches;
    style.colorScheme = dark ? 'light' : 'dark';
    changed();
  });
}
