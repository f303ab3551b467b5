import 'uplot/dist/uPlot.min.css';
import type { PageData, PageStall } from './data.js';
import { distributions } from './distributions.js';
import { div, element, section, span } from './dom.js';
import { Profile } from './profile.js';
import { StallTable } from './stalls.js';
import { themeSwitch } from './theme.js';
import { threadChooser, threadFigures } from './threads.js';
import { Timeline } from './timeline.js';
import { verdictSection } from './verdict.js';
import './style.css';

/** All that is under the verdict. It shows one thread at a time. */
function addMeasurements(main: HTMLElement, data: PageData): void {
  const { threads } = data;
  const chooser = threadChooser(threads);
  const figures = div('figures');
  const shapes = div('');
  const profile = new Profile(data.frames);
  const table = new StallTable(data, ({ start, duration }) => {
    timeline.zoomTo([start - 2 * duration, start + 3 * duration]);
    timeline.focus();
  });
  const timeline = new Timeline({
    onZoom: (shown) => table.show(threads[chooser.selectedIndex], stalls, shown),
    onStall: (stall) => table.open(stall),
  });
  let stalls: PageStall[] = [];

  function showThread(): void {
    const thread = threads[chooser.selectedIndex];
    stalls = data.stalls.filter((stall) => stall.thread === chooser.selectedIndex);
    figures.replaceChildren(...threadFigures(thread));
    timeline.show(thread.timeline, stalls);
    table.element.hidden = thread.stalls === 0;
    profile.show(
      thread,
      stalls.some(({ fault }) => fault),
    );
    shapes.replaceChildren(distributions(thread, data));
  }

  const several = threads.length > 1;
  main.append(
    div(
      'measurements',
      several &&
        element('label', { class: 'threads' }, span('muted', `One of ${threads.length} threads`), chooser),
      section(
        'timeline',
        'Over the run',
        [!several && span('muted', threads[0].label)],
        figures,
        timeline.element,
      ),
      table.element,
      profile.element,
      section('distributions', 'Distributions', [], shapes),
    ),
  );
  chooser.addEventListener('change', showThread);
  showThread();
}

const data: PageData = JSON.parse(document.getElementById('data')?.textContent as string);
const main = element('main', {}, verdictSection(data));
const notes = data.folded.length > 0 ? data.folded : ['Nothing was folded or left out.'];
document.title = `${data.command} · loopscope`;
document.body.append(
  element(
    'header',
    {},
    span('brand', 'loopscope'),
    element('code', {}, data.command),
    span('muted', data.facts.join(' · ')),
    themeSwitch(),
  ),
  main,
  element('footer', {}, ...notes.map((note) => element('p', {}, note))),
);
if (data.threads.length > 0) addMeasurements(main, data);
