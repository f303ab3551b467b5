const assert = require('node:assert/strict');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { htmlOf, readPageBundle } = require('../../build-lib/report/html.js');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { BROWSER_NAMES, launch } = require('../support/browsers.js');
const { cli, folderWith } = require('../support/child.js');
const { computeFor } = require('../support/compute.js');
const { HOSTILE_PROGRAM, record } = require('../support/recorded.js');
const { ELAPSED_MS, MAIN_STALLS, sharedStallRun, shopRun, UNLISTED } = require('../support/shop-run.js');

const DESKTOP = { width: 1280, height: 720 };
const PHONE = { width: 360, height: 740 };

const PROGRAM = {
  'app.js': `function renderPage() {
  ${computeFor(500)}
}
function handleRequest() { renderPage(); }
setTimeout(handleRequest, 40);
setTimeout(() => new (require('worker_threads').Worker)('./job.js'), 600);`,
  'job.js': `setTimeout(function inWorker() { ${computeFor(120)} });`,
};

/** Each has `out`, the folder of its report. */
const reports = {};
let browser;
let page;
let problems;

async function open({ out }, viewport = DESKTOP) {
  const url = pathToFileURL(path.join(out, 'report.html')).href;
  page = await browser.newPage();
  await page.setViewport(viewport);
  page.on('console', (message) => problems.push(message.text()));
  page.on('pageerror', (error) => problems.push(error.stack));
  page.on('dialog', (dialog) => problems.push(dialog.message()) && dialog.dismiss());
  page.on(
    'request',
    (request) => request.url() === url || request.url().startsWith('data:') || problems.push(request.url()),
  );
  await page.goto(url);
}

const text = (selector) => page.$eval(selector, (found) => found.textContent);
const texts = (selector) => page.$$eval(selector, (all) => all.map((found) => found.textContent));
const press = (label) => page.click(`button::-p-text(${label})`);
const focused = (selector) => page.evaluate((wanted) => document.activeElement.matches(wanted), selector);
const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
const painted = () => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => done())));

/** In milliseconds. */
const shownRange = async () => (await text('#range')).match(/[\d.]+/g).map((seconds) => seconds * 1000);

async function assertShown([from, to]) {
  const shown = await shownRange();
  assertNear(shown[0], from, 200);
  assertNear(shown[1], to, 200);
}

async function pictures() {
  await painted();
  return page.$$eval('canvas', (all) => all.map((canvas) => canvas.toDataURL()));
}

/** Whether nothing covers or clips the middle of it. */
const inView = (selector) =>
  page.$eval(selector, (found) => {
    const { x, y, width, height } = found.getBoundingClientRect();
    return found.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });

/** Brings the first lane into view. `at` gives the place of an instant while the whole run is shown. */
async function firstLane() {
  const { x, y, width } = await page.$eval('.u-over', (lane) => {
    lane.scrollIntoView({ block: 'center' });
    return lane.getBoundingClientRect().toJSON();
  });
  return { y: Math.round(y + 20), at: (instant) => Math.round(x + (width * instant) / ELAPSED_MS) };
}

async function drag([fromX, fromY], [toX, toY]) {
  await page.mouse.move(fromX, fromY);
  await page.mouse.down();
  await page.mouse.move(toX, toY, { steps: 4 });
  await page.mouse.up();
}

async function tabTo(selector) {
  for (let presses = 0; presses < 100; presses++) {
    await page.keyboard.press('Tab');
    if (await focused(selector)) return;
  }
  assert.fail(`Tab never reaches ${selector}`);
}

function describeRealRuns() {
  it('opens on the verdict, with the culprit, its line and advice in the first screen', async () => {
    await open(reports.real);
    const { verdict, culprits } = reports.real.summary;
    assert.equal(await text('h1'), verdict.headline);
    assert.ok((await text('.source .guilty')).includes(culprits[0].source));
    assert.ok((await text('.advice')).includes(culprits[0].advice));
    assert.ok(await inView('.advice'));
  });

  it('opens a stall to its stack and phases, and closes it', async () => {
    await open(reports.real);
    await page.click('.stall');
    assert.match(await text('.stall-details'), /renderPageapp\.js:2handleRequestapp\.js:4.*Phasestimers/);
    await page.click('.stall');
    assert.equal(await page.$('.stall-details'), null);
  });

  it('shows markup in names, paths and source as text', async () => {
    await open(reports.hostile);
    await page.click('.stall');
    await page.type('input', '</script>\n');
    for (const selector of ['h1', '.who', '.stall', '.stack', '.caption'])
      assert.ok(
        (await text(selector)).includes('</script><img src=x onerror="alert(1)"><!-- \'\\u001b[2J$&'),
        selector,
      );
    assert.ok((await text('.who')).includes('<b>"\'&amp;\\u001b[31m.js'));
    assert.ok((await text('.source')).includes('</script><script>alert(2)</script>'));
    assert.deepEqual([(await texts('img')).length, (await texts('script')).length], [0, 2]);
  });

  it('says that a healthy run is healthy, with its charts and no table', async () => {
    await open(reports.healthy);
    assert.equal(await text('h1'), 'The event loop was healthy');
    assert.ok(await inView('.u-over'));
    assert.equal(await page.$eval('#stalls', (section) => section.checkVisibility()), false);
  });

  it('opens for a program that was killed at once', async () => {
    await open(reports.killed);
    assert.match(await text('header'), /ended by SIGKILL/);
    assert.doesNotMatch(await text('main'), /NaN|undefined|Infinity/);
  });

  it('says so when nothing was measured', async () => {
    await open(reports.unmeasured);
    assert.equal(await text('h1'), 'Nothing was measured');
  });
}

function describeContent() {
  it("leads a card with the user's own frame, and gives the shares of its causes, phases and routes", async () => {
    await open(reports.shop);
    assert.equal(await text('.culprit .who'), 'exportOrders (app.js:4) via lodash baseClone');
    assert.equal(await text('.culprit .tag'), 'CPU work 75%');
    assert.deepEqual(await texts('.culprit[open] .band'), [
      'CPU work1.49 s · 74.5%',
      'Synchronous wait510 ms · 25.5%',
      'poll1.49 s · 74.5%',
      'timers510 ms · 25.5%',
      'GET /orders/:id/export1.49 s · 74.5%',
    ]);
  });

  it("tells a stall's route, kind, callbacks and system call", async () => {
    await open(reports.shop);
    for (const start of ['7.000', '1.000', '9.000']) await press(start);
    assert.deepEqual(await texts('.stall-details dl'), [
      'KindblockRan1 callbackLongest callback510 msWaited inepoll_pwait',
      'KindblockRan1 callbackLongest callback300 msRequestGET /orders/:id/exportTrace4bf92f3577b34da6a3ce929d0e0e4736',
      'KindoverloadRan75 callbacksLongest callback2.50 ms',
    ]);
    assert.ok((await texts('.stall .cause')).includes('Suspended'));
  });

  it("lists a stall's blocks, and shows the stack of the one that is chosen", async () => {
    await open(reports.shared);
    await press('5.000');
    assert.deepEqual(await texts('.blocks .band'), [
      'exportCsv (app.js:4) GET /export240 ms · 60.0%',
      'checkPassword (app.js:4) GET /login120 ms · 30.0%',
      'Shorter callbacks40.0 ms · 10.0%',
    ]);
    await page.click('.blocks .band:nth-child(2) button');
    assert.equal(await text('.stack .guilty'), 'checkPasswordapp.js:4');
  });

  it("scrolls a deep stack to the user's own frame", async () => {
    await open(reports.shop, { ...DESKTOP, height: 2400 });
    await press('1.000');
    assert.equal(await text('.stack .guilty'), 'exportOrdersapp.js:4');
    assert.ok(await inView('.stack .guilty'));
  });

  it('shows the thread pool, GC and early timers', async () => {
    await open(reports.shop);
    assert.ok((await texts('.lane h3')).includes('Thread pool delay'));
    const shown = await text('#distributions');
    for (const part of [
      /ran early, here by up to 800 µs/,
      /major130\.0 ms/,
      /4 pool threads.*max 900 ms/,
      /crypto90\.0%/,
    ])
      assert.match(shown, part);
  });

  it('shows only the chosen thread, and no figure that it did not measure', async () => {
    await open(reports.shop);
    assert.doesNotMatch(await text('#stalls'), /resize/);
    await page.focus('#thread');
    await page.keyboard.press('ArrowDown');
    assert.match(await text('#thread :checked'), /^thumbnails\.js \(pid 1, worker 1 "thumbnails"\)/);
    assert.deepEqual(await texts('.stall .who, .tops .who'), Array(2).fill('resize (thumbnails.js:9)'));
    assert.deepEqual(await page.$$eval('.flame g', (all) => all.map((cell) => cell.getAttribute('name'))), [
      'all stalls',
      'resize',
    ]);
    assert.doesNotMatch(await text('#timeline'), /pool|GC|garbage/i);
    assert.equal((await text('#distributions')).match(/not measured/g).length, 2);
  });

  it('sorts the stalls, all of them', async () => {
    await open(reports.shop);
    await press('Show more');
    await press('Start');
    const starts = async () => (await texts('.stall .start')).map((start) => Number.parseFloat(start) * 1000);
    const expected = MAIN_STALLS.map(({ start }) => start);
    assert.deepEqual(await starts(), expected);
    await press('Start');
    assert.deepEqual(await starts(), expected.toReversed());
    assert.equal(await text('th[aria-sort=descending]'), 'Start');
  });

  it('can be switched to the other theme, charts included', async () => {
    await open(reports.shop);
    const [before, picturesBefore] = [await background(), await pictures()];
    await press('Light / dark');
    assert.notEqual(await background(), before);
    assert.notDeepEqual(await pictures(), picturesBefore);
    await press('Light / dark');
    assert.equal(await background(), before);
  });
}

async function followsSystemTheme() {
  await open(reports.shop);
  const [light, lightPictures] = [await background(), await pictures()];
  await page.emulateMediaFeatures([{ name: 'prefers-color-scheme', value: 'dark' }]);
  assert.notEqual(await background(), light);
  assert.notDeepEqual(await pictures(), lightPictures);
}

function describeTimeline() {
  it('zooms every lane and the table by dragging, and resets', async () => {
    await open(reports.shop);
    const before = await pictures();
    const { y, at } = await firstLane();
    await drag([at(1500), y], [at(4500), y]);
    await assertShown([1500, 4500]);
    assert.deepEqual(
      (await pictures()).filter((picture) => before.includes(picture)),
      [],
    );
    assert.deepEqual(await texts('.stall .start'), ['2.000 s', '3.000 s', '4.000 s']);
    assert.equal(await page.$('.stall-details'), null);
    await press('Whole run');
    await assertShown([0, ELAPSED_MS]);
  });

  it('follows a drag into another lane, and off the chart', async () => {
    await open(reports.shop);
    const { y, at } = await firstLane();
    await drag([at(5000), y], [at(10_000), y + 250]);
    await assertShown([5000, 10_000]);
    await drag([at(10_000), y], [3, y - 200]);
    await assertShown([5000, 7500]);
  });

  it('moves when it is dragged with Shift', async () => {
    await open(reports.shop);
    const { y, at } = await firstLane();
    await drag([at(5000), y], [at(10_000), y]);
    await page.keyboard.down('Shift');
    await drag([at(12_000), y], [at(4000), y]);
    await assertShown([7000, 12_000]);
  });

  it('opens the stall of a mark, even one far down the table, and shows it on the timeline', async () => {
    await open(reports.shop);
    const { y, at } = await firstLane();
    await page.mouse.click(at(16_520), y - 24);
    assert.deepEqual(await texts('.opener[aria-expanded=true]'), ['16.500 s']);
    assert.ok(await focused('[aria-expanded=true]'));
    assert.ok(await inView('.opener[aria-expanded=true]'));
    await press('Show on the timeline');
    await assertShown([16_400, 16_700]);
    assert.ok(await inView('.u-over'));
  });

  it('opens the longest stall within reach of a click, not the nearest', async () => {
    await open(reports.shared);
    const { y, at } = await firstLane();
    await page.mouse.click(at(5430), y);
    assert.deepEqual(await texts('.opener[aria-expanded=true]'), ['5.000 s']);
  });

  it('marks and counts the stalls that the table has no room for', async () => {
    await open(reports.shop);
    await painted();
    const marked = await page.$eval('.u-over', (lane) => {
      const context = lane.parentNode.querySelector('canvas').getContext('2d');
      const { data } = context.getImageData(lane.offsetLeft, lane.offsetTop - 4, lane.offsetWidth, 1);
      return Array.from({ length: lane.offsetWidth }, (_, pixel) => data[4 * pixel + 3] > 0);
    });
    const markedAt = (instant) => marked[Math.round((marked.length * instant) / ELAPSED_MS)];
    assert.deepEqual([markedAt(UNLISTED.from - 500), markedAt(UNLISTED.from + 500)], [false, true]);
    const { y, at } = await firstLane();
    await drag([at(UNLISTED.from - 500), y], [at(ELAPSED_MS), y]);
    assert.match(await text('#stall-count'), new RegExp(`^0 of .* ${UNLISTED.count} shorter`));
  });

  it('zooms with two fingers, and moves with one', async () => {
    await open(reports.shop, { ...PHONE, hasTouch: true });
    const { y, at } = await firstLane();
    const fingers = [
      await page.touchscreen.touchStart(at(7500), y),
      await page.touchscreen.touchStart(at(12_500), y),
    ];
    for (const spread of [1000, 2000, 2500]) {
      await fingers[0].move(at(7500 - spread), y);
      await fingers[1].move(at(12_500 + spread), y);
    }
    for (const finger of fingers) await finger.end();
    await assertShown([5000, 15_000]);

    const finger = await page.touchscreen.touchStart(at(8000), y);
    for (const instant of [10_000, 12_000]) await finger.move(at(instant), y);
    await finger.end();
    await assertShown([3000, 13_000]);
  });

  it('opens a tapped mark', async () => {
    await open(reports.shop, { ...PHONE, hasTouch: true });
    const { y, at } = await firstLane();
    await page.touchscreen.tap(at(7250), y);
    await page.waitForSelector('.stall-details');
    assert.deepEqual(await texts('.opener[aria-expanded=true]'), ['7.000 s']);
  });
}

function describeProfile() {
  it('lists top functions and routes, and has a flame graph of all busy time too', async () => {
    await open(reports.shop);
    assert.deepEqual(
      (await texts('.tops .band')).filter((row) => !row.startsWith('checkStock')),
      [
        'logRequest (log.js:4)2.04 s · 40.8%',
        'exportOrders (app.js:4) via lodash baseClone2.00 s · 40.0%',
        '(other functions)60.0 ms · 1.2%',
        'GET /orders2.50 s · 50.0%',
        'GET /orders/:id/export1.49 s · 29.8%',
      ],
    );
    assert.equal(await page.$('.flame g[name=logRequest]'), null);
    await press('All busy time');
    await page.locator('.flame g[name=logRequest] rect').click();
    assert.match(await text('.caption'), /^logRequest log\.js:4 — 2\.04 s/);
    assert.equal(await page.$('.flame g[name=emit]'), null);
  });

  it('opens on all busy time if most of that lies outside stalls', async () => {
    await open(reports.shared);
    assert.equal(await text('.choice [aria-pressed=true]'), 'All busy time');
  });

  it('finds frames by name or file, counts no time twice, and goes to them', async () => {
    await open(reports.shop);
    const search = async (term) => {
      await page.$eval('input', (input) => input.select());
      await page.type('input', term);
      return text('#found');
    };
    assert.match(await search('LODASH'), /^1\.49 s, 50\.3%, in 1 place/);
    assert.deepEqual(await texts('.flame g:has(rect[fill*=match]) title'), [
      'baseClone node_modules/lodash/lodash.js:2662 — 1.49 s, 50.3%',
    ]);
    assert.match(await search('tree.js'), /^960 ms/);
    assert.equal(await search('(['), 'Nothing matches.');
    await search('checkStock\n');
    assert.match(await text('.caption'), /^checkStock/);
    assert.ok(await inView('.flame .current'));
  });
}

function describeKeyboard() {
  it('moves the timeline, also after the + button', async () => {
    await open(reports.shop);
    await tabTo('.lanes');
    await page.keyboard.press('+');
    await assertShown([5000, 15_000]);
    await tabTo('[aria-label="Zoom in"]');
    await page.keyboard.press('Enter');
    await page.keyboard.press('ArrowRight');
    await assertShown([8750, 13_750]);
  });

  it('goes on from the first new row after "Show more"', async () => {
    await open(reports.shop);
    await tabTo('#more');
    await page.keyboard.press('Enter');
    assert.ok(await focused('tbody:nth-of-type(11) .opener'));
    await page.keyboard.press('Enter');
    assert.match(await text('.stack'), /checkStock/);
  });

  it('keeps its frame in view in a deep flame graph', async () => {
    await open(reports.shop);
    await tabTo('.flame');
    for (const key of ['ArrowDown', 'ArrowRight', ...Array(50).fill('ArrowDown')])
      await page.keyboard.press(key);
    assert.match(await text('.caption'), /^level50 /);
    await page.waitForFunction(() => document.querySelector('.current rect').getBBox().width > 1000);
    assert.deepEqual([await inView('.flame .current'), await inView('.caption')], [true, true]);
    await page.keyboard.press('0');
    assert.match(await text('.caption'), /^all stalls/);
    assert.ok(await inView('.flame .current'));
  });
}

function describeLayout() {
  /** With every card and the first stall open. */
  async function assertFits() {
    await page.$$eval('details', (all) => all.map((details) => details.setAttribute('open', '')));
    await page.waitForFunction(() =>
      [...document.querySelectorAll('canvas, .flame svg, table, .bands, .who')].every(
        (part) => part.getBoundingClientRect().right <= part.closest('section').getBoundingClientRect().right,
      ),
    );
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    const heights = await page.$$eval('.who', (all) =>
      all.map((name) => name.getBoundingClientRect().height),
    );
    assertBetween(Math.max(...heights), 10, 70);
  }

  for (const width of [360, 390, 1024, 1280]) {
    it(`fits ${width} px, with no name on more than three lines`, async () => {
      await open(reports.shop, { ...DESKTOP, width });
      await page.click('.stall');
      await assertFits();
    });
  }

  it('follows a window that is made narrower', async () => {
    await open(reports.shop);
    await page.setViewport(PHONE);
    await assertFits();
  });
}

describe('report.html', () => {
  before(async () => {
    reports.shop = { out: folderWith({ 'report.html': htmlOf(shopRun(), readPageBundle()) }) };
    reports.shared = { out: folderWith({ 'report.html': htmlOf(sharedStallRun(), readPageBundle()) }) };
    reports.real = await record(PROGRAM);
    reports.hostile = await record(HOSTILE_PROGRAM);
    reports.healthy = await record('setTimeout(() => {}, 1200);', ['--threshold', '5000']);
    reports.killed = await record("process.kill(process.pid, 'SIGKILL');");
    reports.unmeasured = { out: folderWith() };
    await cli(['run', '--out', reports.unmeasured.out, '--', 'true']);
  });

  for (const name of BROWSER_NAMES) {
    describe(`in ${name}`, () => {
      before(async () => {
        browser = await launch(name);
      });

      after(() => browser?.close());

      beforeEach(() => {
        problems = [];
      });

      afterEach(async () => {
        await page.close();
        assert.deepEqual(problems, []);
      });

      // Firefox's driver cannot change the system's theme.
      if (name === 'Chromium') it('follows the system to dark', followsSystemTheme);
      describe('of a real run', describeRealRuns);
      describe('its content', describeContent);
      describe('its timeline', describeTimeline);
      describe('where the time goes', describeProfile);
      describe('by keyboard', describeKeyboard);
      describe('its layout', describeLayout);
    });
  }
});
