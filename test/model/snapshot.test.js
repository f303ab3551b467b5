const assert = require('node:assert/strict');
const { inspect } = require('node:util');
const fc = require('fast-check');
const hdr = require('hdr-histogram-js');
const { PHASES, Snapshot } = require('../../dist/index.js');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { inChild } = require('../support/child.js');

const check = (property) => fc.assert(property, { seed: 20270101, numRuns: 150 });
const total = (values) => values.reduce((sum, value) => sum + value, 0);

// The stored form, written from docs/formats.md and not with the code under test.
function histogramJSON(values, open = []) {
  const counts = new Map();
  for (const value of values.toSorted((a, b) => a - b)) {
    let exponent = Math.floor(Math.log2(value));
    if (2 ** exponent > value) exponent--;
    const bucket = 1 + (exponent + 14) * 64 + Math.floor((value / 2 ** exponent - 1) * 64);
    counts.set(bucket, (counts.get(bucket) ?? 0) + 1);
  }
  const [min, max] = values.length > 0 ? [Math.min(...values), Math.max(...values)] : [0, 0];
  return { sum: total(values), min, max, buckets: [...counts].flat(), open, carried: [] };
}

/** A loop that waited and then worked in poll, step by step, read `open` ms into a further stretch. */
function snapshotOf(steps, open) {
  const stretches = steps.map(({ busy }) => busy);
  const waitTime = total(steps.map(({ wait }) => wait));
  const busy = histogramJSON(stretches, open === undefined ? [] : [open]);
  return Snapshot.fromJSON({
    format: 'loopscope.snapshot',
    version: 1,
    start: 10,
    elapsed: waitTime + total(stretches) + (open ?? 0),
    waitTime,
    iterations: steps.length,
    events: steps.length,
    eventsWaiting: 0,
    stalls: stretches.filter((each) => each >= 50).length,
    dropped: 0,
    busy,
    phases: Object.fromEntries(PHASES.map((phase) => [phase, phase === 'poll' ? busy : histogramJSON([])])),
    timerLateness: { late: histogramJSON(stretches), early: histogramJSON([]) },
  });
}

// From a microsecond to a day, evenly over the orders of magnitude.
const duration = (longest) =>
  fc.integer({ min: 0, max: 1e6 }).map((n) => 0.001 * (longest * 1000) ** (n / 1e6));
const stepsUpTo = (longest) =>
  fc.array(fc.record({ wait: duration(longest), busy: duration(longest) }), {
    minLength: 1,
    maxLength: 200,
    size: 'max',
  });
const anySteps = fc.oneof(stepsUpTo(86_400_000), stepsUpTo(100));
const percent = fc.integer({ min: 0, max: 1000 }).map((tenths) => tenths / 10);

/** Three snapshots of one run, the first two taken inside a stretch. */
const threeCuts = fc
  .tuple(stepsUpTo(1000), fc.nat(), fc.nat(), percent, percent)
  .map(([steps, a, b, p, q]) => {
    const cuts = [(a % steps.length) + p / 100.1, (b % steps.length) + q / 100.1].sort((x, y) => x - y);
    const at = (cut) => snapshotOf(steps.slice(0, Math.floor(cut)), steps[Math.floor(cut)].busy * (cut % 1));
    return [...cuts.map(at), snapshotOf(steps)];
  });

function assertAlike(actual, expected) {
  for (const name of ['elapsed', 'waitTime', 'busyTime', 'iterations', 'events', 'stalls'])
    assertNear(actual[name], expected[name], 1e-6 + expected.elapsed * 1e-9, name);
  assert.deepEqual(actual.busy.buckets(), expected.busy.buckets());
  assert.deepEqual(actual.timerLateness.buckets(), expected.timerLateness.buckets());
  assertNear(actual.phases.poll.sum, expected.phases.poll.sum, 1e-6 + expected.elapsed * 1e-9, 'poll');
  const tolerance = 0.02 * Math.max(expected.delay.max, expected.busy.max) + 1e-6;
  for (const p of [50, 99, 100])
    assertNear(actual.delay.percentile(p), expected.delay.percentile(p), tolerance, `p${p}`);
}

describe('a distribution', () => {
  it('has percentiles within 1% of HdrHistogram, from 1 µs to a day', () => {
    const oracle = hdr.build({
      numberOfSignificantValueDigits: 3,
      highestTrackableValue: 1e15,
      bitBucketSize: 32,
    });
    check(
      fc.property(anySteps, fc.integer({ min: 1, max: 99 }), (steps, whole) => {
        oracle.reset();
        for (const { busy } of steps) oracle.recordValue(Math.round(busy * 1e7));
        const { busy } = snapshotOf(steps);
        // Off the whole numbers, where the two round a rank differently.
        const p = whole + 0.0137;
        const expected = oracle.getValueAtPercentile(p) / 1e7;
        assertNear(busy.percentile(p), expected, expected / 100, `p${p}`);
        const mean = total(steps.map((step) => step.busy)) / steps.length;
        const variance = total(steps.map((step) => (step.busy - mean) ** 2)) / steps.length;
        assertNear(busy.mean, mean, mean / 1e9, 'the mean');
        assertNear(busy.stddev, Math.sqrt(variance), busy.max / 100, 'the deviation');
        assert.equal(total(busy.buckets().map(({ count }) => count)), steps.length);
      }),
    );
  });

  it('of delay follows its definition: P(delay > x) = Σ max(0, stretch − x) / T', () => {
    check(
      fc.property(anySteps, percent, (steps, p) => {
        const { delay, elapsed } = snapshotOf(steps);
        const exact = (scale) => {
          const above = (x) => total(steps.map(({ busy }) => Math.max(0, busy * scale - x))) / elapsed;
          let [low, high] = [0, delay.max * scale];
          for (let round = 0; round < 70; round++) {
            const middle = (low + high) / 2;
            if (above(middle) > 1 - p / 100) low = middle;
            else high = middle;
          }
          return p === 0 ? 0 : high;
        };
        assertBetween(delay.percentile(p), exact(0.99) - 1e-6, exact(1.01) + 1e-6, `p${p}`);
        assertNear(total(delay.buckets().map(({ count }) => count)), elapsed, elapsed / 1e6, 'the buckets');
      }),
    );
  });

  it('refuses a percentile outside 0 to 100', () => {
    const { busy, delay } = snapshotOf([]);
    for (const p of [-1, 100.5, Number.NaN, '99', undefined]) {
      for (const each of [busy, delay])
        assert.throws(() => each.percentile(p), {
          code: 'ERR_LOOPSCOPE_INVALID_ARGUMENT',
          message: /0 to 100/,
        });
    }
  });
});

describe('a snapshot', () => {
  it('is the merge of its windows', () => {
    check(
      fc.property(threeCuts, ([a, b, c]) => {
        assertAlike(Snapshot.merge([b.since(a), c.since(b)]), c.since(a));
        assertAlike(Snapshot.merge([a, c.since(a)]), c);
      }),
    );
  });

  it('has windows whose phases and wait add up, and whose delay fits in them', () => {
    check(
      fc.property(threeCuts, ([a, b, c]) => {
        for (const window of [b.since(a), c.since(b), a.since(a)]) {
          assertNear(window.phases.poll.sum + window.waitTime, window.elapsed, 1e-6, 'the parts');
          assertBetween(window.delay.max, 0, window.busyTime + 1e-6, 'the largest delay');
          assertBetween(window.utilization, 0, 1, 'utilization');
        }
      }),
    );
  });

  it('merges in any order and grouping, to the true maximum', () => {
    check(
      fc.property(anySteps, anySteps, anySteps, (...all) => {
        const [a, b, c] = all.map((steps) => snapshotOf(steps));
        const merged = Snapshot.merge([a, b, c]);
        assertAlike(Snapshot.merge([c, Snapshot.merge([b, a]), Snapshot.merge([])]), merged);
        assertAlike(merged, snapshotOf(all.flat()));
        assert.equal(merged.delay.max, Math.max(...all.flat().map(({ busy }) => busy)));
      }),
    );
  });

  it('survives JSON unchanged, as do its windows and merges', () => {
    check(
      fc.property(threeCuts, ([a, b, c]) => {
        for (const snapshot of [a, b.since(a), c.since(b), Snapshot.merge([a, c.since(b)])]) {
          const text = JSON.stringify(snapshot);
          const read = Snapshot.fromJSON(text);
          assert.equal(JSON.stringify(read), text);
          assert.equal(String(read), String(snapshot));
        }
      }),
    );
  });

  it('from a real loop survives JSON, and prints readably', async () => {
    const { json, printed } = await inChild(async ({ monitor, doze, sleep }) => {
      const loop = monitor();
      await sleep(5).then(() => doze(2));
      const snapshot = await sleep(1).then(() => loop.snapshot());
      return { json: snapshot, printed: require('node:util').format(snapshot) };
    });
    assert.equal(inspect(Snapshot.fromJSON(json)), printed);
    assert.match(printed, /utilization +[\d.]+%\n +delay +p50 .* max [\d.]+ m?s\n[\s\S]*\(2 timers\)/);
  });

  it('refuses a later or a foreign snapshot in since(), and anything else in merge()', () => {
    const [earlier, later] = [snapshotOf([]), snapshotOf([{ wait: 1, busy: 1 }])];
    const foreign = Snapshot.fromJSON({ ...earlier.toJSON(), start: 3 });
    const code = 'ERR_LOOPSCOPE_INVALID_ARGUMENT';
    assert.throws(() => earlier.since(later), { code, message: /a later one/ });
    assert.throws(() => later.since(foreign), { code, message: /same monitor/ });
    assert.throws(() => later.since(earlier.toJSON()), { code, message: /fromJSON/ });
    assert.throws(() => Snapshot.merge(later), { code, message: /a list of snapshots/ });
    assert.throws(() => Snapshot.merge([later, null]), { code, message: /snapshots\[1\]/ });
  });
});

describe('Snapshot.fromJSON', () => {
  const code = 'ERR_LOOPSCOPE_INVALID_SNAPSHOT';
  const good = () =>
    snapshotOf(
      [1, 2, 70].map((busy) => ({ wait: 5, busy })),
      3,
    ).toJSON();

  it('reads a file as people save it', () => {
    const text = `\ufeff${JSON.stringify(good(), null, 2).replaceAll('\n', '\r\n')}\r\n`;
    for (const input of [text, Buffer.from(text)])
      assert.deepEqual(Snapshot.fromJSON(input).toJSON(), good());
  });

  for (const [name, input, message] of [
    ['cut-off text', () => JSON.stringify(good()).slice(0, -9), /JSON/],
    ['other JSON', () => ({ name: 'app' }), /format must be "loopscope.snapshot"/],
    ['a newer version', () => ({ ...good(), version: 2 }), /version 2.*upgrade loopscope/],
    ['oversized text', () => ' '.repeat(9 * 2 ** 20), /the limit is/],
    [
      'an oversized list',
      () => ({ ...good(), busy: { ...good().busy, open: Array(1e6) } }),
      /busy.open .*at most/,
    ],
    ['a negative time', () => ({ ...good(), elapsed: -1 }), /elapsed must be a number from 0/],
    ['a missing phase', () => ({ ...good(), phases: {} }), /phases.main must be an object/],
    [
      'a bucket out of range',
      () => ({ ...good(), busy: { ...good().busy, buckets: [1e9, 1] } }),
      /busy.buckets/,
    ],
  ]) {
    it(`refuses ${name}, and says so`, () =>
      assert.throws(() => Snapshot.fromJSON(input()), { code, message }));
  }

  it('either refuses any one damaged value, or gives finite figures', () => {
    const placesIn = (holder) =>
      Object.entries(holder).flatMap(([key, value]) => [
        [holder, key],
        ...(value && typeof value === 'object' ? placesIn(value) : []),
      ]);
    fc.assert(
      fc.property(fc.nat(), fc.oneof(fc.jsonValue(), fc.double(), fc.nat(3000)), (index, value) => {
        const json = good();
        const places = placesIn(json);
        const [holder, key] = places[index % places.length];
        holder[key] = value;
        let text;
        try {
          text = String(Snapshot.fromJSON(json));
        } catch (error) {
          return assert.equal(error.code, code, error.stack);
        }
        assert.doesNotMatch(text, /NaN|Infinity|undefined/);
      }),
      { seed: 20270101, numRuns: 2000 },
    );
  });
});
