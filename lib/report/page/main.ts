import 'uplot/dist/uPlot.min.css';
import { formatDuration } from '../../model/format.js';
import { formatPeriod } from '../../model/history.js';
import { describeMissing } from '../../model/missing.js';
import { censusSections } from './census.js';
import { type PageData, unpack } from './data.js';
import { distributions } from './distributions.js';
import { div, element, section, span } from './dom.js';
import { latencyTable } from './latencies.js';
import { processesSection } from './processes.js';
import { Profile } from './profile.js';
import { StallTable } from './stalls.js';
import { themeSwitch } from './theme.js';
import { threadChooser, threadFigures } from './threads.js';
import { Timeline } from './timeline.js';
import { verdictSection } from './verdict.js';
import { useWallClock } from './wording.js';
import './style.css';

/** All that is under the verdict. It shows one thread at a time. */
function addMeasurements(main: HTMLElement, data: PageData): void {
  const { threads } = data;
  const chooser = threadChooser(threads);
  const figures = div('figures');
  const shapes = div('');
  const census = div('');
  const latencies = div('');
  const latencyNote = 'The mean request, from reaching the kernel to the end of its response.';
  const requests = section('requests', 'Latency by route', [span('muted', latencyNote)], latencies);
  const profile = new Profile();
  const table = new StallTable(data, ({ start, duration }) => {
    timeline.zoomTo([start - 2 * duration, start + 3 * duration]);
    timeline.focus();
  });
  const timeline = new Timeline({
    onZoom: (shown) => table.show(threads[chooser.selectedIndex], shown),
    onStall: (stall) => table.open(stall),
  });

  function showThread(): void {
    const thread = threads[chooser.selectedIndex];
    figures.replaceChildren(...threadFigures(thread));
    timeline.show(thread.timeline, thread.stalls);
    table.element.hidden = thread.snapshot.stalls === 0;
    requests.hidden = thread.latencies.length === 0;
    latencies.replaceChildren(div('', ...latencyTable(thread)));
    census.replaceChildren(...censusSections(thread, data));
    profile.show(thread);
    shapes.replaceChildren(distributions(thread, data));
  }

  const several = threads.length > 1;
  if (data.history) {
    const choose = (index: number): void => {
      chooser.selectedIndex = index;
      showThread();
    };
    main.append(processesSection(data, data.history, choose));
  }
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
      requests,
      census,
      profile.element,
      section('distributions', 'Distributions', [], shapes),
    ),
  );
  chooser.addEventListener('change', showThread);
  showThread();
}

function factsOf({ startedAt, duration, threads, history, ending: { code, signal } }: PageData): string[] {
  const ending = signal ? `ended by ${signal}` : `exit code ${code}`;
  const nodes = new Set(threads.map(({ node }) => `Node ${node.slice(1)}`));
  if (history)
    return [formatPeriod({ from: startedAt, to: startedAt + duration }, history.utcOffset), ...nodes];
  return [
    `${new Date(startedAt).toISOString().slice(0, 16).replace('T', ' ')} UTC`,
    formatDuration(duration),
    ...nodes,
    code === null && signal === null ? 'not seen to end' : ending,
  ];
}

const data = unpack(document.getElementById('data')?.textContent as string);
if (data.history) useWallClock(data.midnight as number, data.history.utcOffset);
const main = element('main', {}, verdictSection(data));
const command = data.command.join(' ');
const leftOut = [...describeMissing(data.missing), ...data.folded];
const notes = leftOut.length > 0 ? leftOut : ['Nothing was folded or left out.'];
document.title = `${command} · loopscope`;
document.body.append(
  element(
    'header',
    {},
    span('brand', 'loopscope'),
    element('code', {}, command),
    span('muted', factsOf(data).join(' · ')),
    themeSwitch(),
  ),
  main,
  element('footer', {}, ...notes.map((note) => element('p', {}, note))),
);
if (data.threads.length > 0) addMeasurements(main, data);
