import 'uplot/dist/uPlot.min.css';
import type { PageData, PageStall } from './data.js';
import { distributions } from './distributions.js';
import { div, element, section, span } from './dom.js';
import { addFlameSection } from './flame.js';
import { stallsSection } from './stalls.js';
import { themeSwitch } from './theme.js';
import { threadChooser, threadFigures, threadLabel } from './threads.js';
import { Timeline } from './timeline.js';
import { verdictSection } from './verdict.js';
import './style.css';

function addMeasurements(main: HTMLElement, data: PageData): void {
  const { threads, stalls } = data;
  const chooser = threadChooser(threads);
  const figures = div('figures');
  const timeline = new Timeline();
  const shapes = div('distributions');
  const shapesOf = span('muted');

  function showThread(index: number): void {
    const thread = threads[index];
    chooser.selectedIndex = index;
    figures.replaceChildren(...threadFigures(thread));
    shapes.replaceChildren(...distributions(thread, data));
    shapesOf.textContent = threadLabel(thread);
    timeline.show(
      thread.timeline,
      stalls.filter((stall) => stall.thread === index),
    );
  }

  function reveal({ thread, start, duration }: PageStall): void {
    showThread(thread);
    timeline.zoomTo([start - 2 * duration, start + 3 * duration]);
    timeline.focus();
  }

  const which =
    threads.length > 1
      ? element('label', { class: 'muted' }, `${threads.length} threads `, chooser)
      : span('muted', threadLabel(threads[0]));
  main.append(section('timeline', 'Over the run', [which], figures, timeline.element));
  if (stalls.length > 0) {
    main.append(stallsSection(data, reveal));
    addFlameSection(main, data);
  }
  main.append(section('distributions', 'Distributions', [shapesOf], shapes));
  chooser.addEventListener('change', () => showThread(chooser.selectedIndex));
  showThread(0);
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
