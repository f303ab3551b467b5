const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { chromium } = require('playwright-core');
const { cli, folderWith } = require('../support/child.js');
const { busyFor, HOSTILE_PROGRAM, record } = require('../support/recorded.js');

const PROGRAM = {
  'app.js': `function renderPage() {
  ${busyFor(500)}
}
function handleRequest() { renderPage(); }
function askShell() { require('child_process').execSync('sleep 0.1'); }
function brief() { ${busyFor(60)} }
const jobs = [askShell, handleRequest, ...Array(10).fill(brief), () => new (require('worker_threads').Worker)('./job.js')];
(function next() { if (jobs.length > 0) setTimeout(() => next(jobs.shift()()), 40); })();`,
  'job.js': `setTimeout(function inWorker() { ${busyFor(120)} });`,
};

function findChromium() {
  const candidates = process.env.PATH.split(path.delimiter).map((folder) => path.join(folder, 'chromium'));
  return candidates.find((file) => fs.existsSync(file)) ?? assert.fail('chromium is not on PATH');
}

describe('report.html in a browser', () => {
  let browser;
  let run;
  let page;
  let problems;

  async function open({ out }, options) {
    const url = pathToFileURL(path.join(out, 'report.html')).href;
    page = await browser.newPage({ viewport: { width: 1280, height: 720 }, ...options });
    page.on('console', (message) => problems.push(message.text()));
    page.on('pageerror', (error) => problems.push(error.stack));
    page.on('dialog', (dialog) => problems.push(dialog.message()) && dialog.dismiss());
    page.on('request', (request) => request.url() === url || problems.push(request.url()));
    await page.goto(url);
  }

  const text = (selector) => page.locator(selector).first().textContent();
  const column = (index) => page.locator(`.stall td:nth-child(${index})`).allTextContents();
  const shownRange = async () => (await text('#range')).match(/[\d.]+/g).map(Number);
  const pictures = () =>
    page.evaluate(async () => {
      await new Promise(requestAnimationFrame);
      return [...document.querySelectorAll('canvas')].map((canvas) => canvas.toDataURL());
    });

  before(async () => {
    run = await record(PROGRAM);
    browser = await chromium.launch({
      executablePath: findChromium(),
      args: [
        '--disable-gpu',
        '--disable-quic',
        '--disable-background-networking',
        '--disable-component-update',
      ],
    });
  });

  after(() => browser?.close());

  beforeEach(() => {
    problems = [];
  });

  afterEach(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });

  it('opens on the verdict, with the culprit, its line and advice in the first screen', async () => {
    await open(run);
    assert.equal(await text('h1'), run.summary.verdict.headline);
    const [worst] = run.summary.culprits;
    assert.ok((await text('.source .guilty')).includes(worst.source));
    assert.ok((await text('.advice')).includes(worst.advice));
    assert.ok((await page.locator('.advice').first().boundingBox()).y < 720);
  });

  it('zooms every lane by dragging, and resets', async () => {
    await open(run);
    const [whole, before] = [await shownRange(), await pictures()];
    const lane = page.locator('.u-over').nth(1);
    await lane.scrollIntoViewIfNeeded();
    const { x, y, width } = await lane.boundingBox();
    await page.mouse.move(x + width / 4, y + 10);
    await page.mouse.down();
    await page.mouse.move(x + width / 2, y + 10, { steps: 4 });
    await page.mouse.up();
    const [from, to] = await shownRange();
    const length = whole[1] - whole[0];
    assert.ok(
      Math.abs(from - whole[0] - length / 4) < length / 40 && Math.abs(to - from - length / 4) < length / 40,
    );
    assert.deepEqual(
      (await pictures()).map((picture, index) => picture === before[index]),
      [false, false, false],
    );
    assert.match(await text('.reading'), /\d/);
    await page.getByRole('button', { name: 'Whole run' }).click();
    assert.deepEqual(await shownRange(), whole);
  });

  it('sorts the stalls, all of them', async () => {
    await open(run);
    const stalls = run.summary.threads.flatMap((thread) => thread.stalls);
    assert.match((await column(3))[0], /^renderPage/);
    await page.getByRole('button', { name: 'Show more' }).click();
    await page.getByRole('button', { name: 'Start' }).click();
    const starts = (await column(1)).map(Number.parseFloat);
    assert.equal(starts.length, stalls.length);
    assert.deepEqual(
      starts,
      starts.toSorted((a, b) => a - b),
    );
    await page.getByRole('button', { name: 'Start' }).click();
    assert.deepEqual((await column(1)).map(Number.parseFloat), starts.toReversed());
    assert.equal(await text('th[aria-sort=descending]'), 'Start');
  });

  it('opens a stall to its stack and phases, and shows it on its own thread', async () => {
    await open(run);
    await page.locator('.stall').first().click();
    assert.match(await text('.stall-details'), /renderPageapp\.js:2handleRequestapp\.js:4.*Phasestimers/);
    await page.locator('.stall').first().click();
    assert.equal(await page.locator('.stall-details').count(), 0);

    await page.getByRole('button', { name: 'Show more' }).click();
    const row = page.locator('.stall', { hasText: 'inWorker' });
    await row.click();
    await page.getByRole('button', { name: 'Show on the timeline' }).click();
    assert.match(await text('#thread option:checked'), /^job\.js \(pid \d+, worker/);
    const start = Number.parseFloat(await row.textContent());
    const [from, to] = await shownRange();
    assert.ok(from <= start + 0.001 && start < to);
  });

  it('can be used by keyboard alone', async () => {
    await open(run);
    const tabTo = async (selector) => {
      for (let presses = 0; presses < 100; presses++) {
        await page.keyboard.press('Tab');
        if (await page.evaluate((wanted) => document.activeElement.matches(wanted), selector)) return;
      }
      assert.fail(`Tab never reaches ${selector}`);
    };
    const whole = await shownRange();
    await tabTo('.lanes');
    await page.keyboard.press('+');
    const zoomed = await shownRange();
    await page.keyboard.press('ArrowRight');
    assert.ok(whole[0] < zoomed[0] && zoomed[0] < (await shownRange())[0]);
    await tabTo('.opener');
    await page.keyboard.press('Enter');
    assert.match(await text('.stack'), /renderPage/);
    await tabTo('.flame');
    await page.keyboard.press('ArrowDown');
    assert.match(await text('.caption'), /^processTimers/);
    await page.keyboard.press('0');
    assert.match(await text('.caption'), /^all stalls/);
  });

  it('zooms the flame graph to a frame', async () => {
    await open(run);
    await page.locator('.flame g[name=renderPage] rect').click();
    assert.match(await text('.caption'), /^renderPage app\.js:2/);
    await page.locator('.flame g[name=askShell]').waitFor({ state: 'detached' });
  });

  it('follows the system to dark, and can be switched back', async () => {
    await open(run);
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const [light, lightPictures] = [await background(), await pictures()];
    await page.emulateMedia({ colorScheme: 'dark' });
    assert.notEqual(await background(), light);
    assert.notDeepEqual(await pictures(), lightPictures);
    await page.getByRole('button', { name: 'Light / dark' }).click();
    assert.equal(await background(), light);
  });

  it('fits a laptop, and half of one', async () => {
    await open(run);
    for (const width of [1024, 700]) {
      await page.setViewportSize({ width, height: 700 });
      await page.waitForFunction(() => {
        const right = (selector) => document.querySelector(selector).getBoundingClientRect().right;
        const fits = ['canvas', '.flame svg', 'table'].every((selector) => right(selector) <= right('main'));
        return fits && document.documentElement.scrollWidth <= innerWidth;
      });
    }
  });

  it('shows markup in names, paths and source as text', async () => {
    await open(await record(HOSTILE_PROGRAM));
    await page.locator('.stall').first().click();
    await page.locator('.flame g[name^="</script>"] rect').hover();
    for (const selector of ['h1', '.who', '.stall', '.stack', '.caption'])
      assert.ok(
        (await text(selector)).includes('</script><img src=x onerror="alert(1)"><!-- \'\\u001b[2J$&'),
        selector,
      );
    assert.ok((await text('.place')).startsWith('<b>"\'&amp;\\u001b[31m.js'));
    assert.ok((await text('.source')).includes('</script><script>alert(2)</script>'));
    assert.deepEqual([await page.locator('img').count(), await page.locator('script').count()], [0, 2]);
  });

  it('says that a healthy run is healthy, with its charts and no stalls', async () => {
    await open(await record('', ['--threshold', '5000']));
    assert.equal(await text('h1'), 'The event loop was healthy');
    assert.deepEqual(await page.locator('h2').allTextContents(), ['Over the run', 'Distributions']);
  });

  it('opens for a program that was killed at once', async () => {
    await open(await record("process.kill(process.pid, 'SIGKILL');"));
    assert.match(await text('header'), /ended by SIGKILL/);
    assert.doesNotMatch(await text('main'), /NaN|undefined|Infinity/);
  });

  it('says so when nothing was measured', async () => {
    const out = folderWith();
    await cli(['run', '--out', out, '--', 'true']);
    await open({ out });
    assert.equal(await text('h1'), 'Nothing was measured');
  });
});
