const assert = require('node:assert/strict');
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { assertBetween, assertNear } = require('../support/bounds.js');
const { folderWith, inChild, root, start } = require('../support/child.js');
const { blocksIn } = require('../support/docs.js');
const { clusterOfFour, eventually, occupyPort, request, startRegistered } = require('../support/metrics.js');

const examples = path.join(root, 'examples/monitoring');
const alerts = path.join(examples, 'alerts.yml');
const RANGE = '6s';

function promtool(args, input) {
  const { status, stdout, stderr, error } = spawnSync('promtool', args, { input, encoding: 'utf8' });
  assert.equal(status, 0, error ?? stdout + stderr);
}

describe('with the real Prometheus', () => {
  let app;
  let server;
  let api;
  const call = async (endpoint, parameters) => {
    const answer = JSON.parse((await request(`${api}/${endpoint}?${new URLSearchParams(parameters)}`)).body);
    assert.equal(answer.status, 'success', answer.error);
    return answer.data;
  };
  const query = async (expression) =>
    (await call('query', { query: expression })).result.map(({ value }) => Number(value[1]));
  const assertHasData = async (expression) =>
    assert.ok((await query(expression)).some(Number.isFinite), `no data for ${expression}`);

  before(async () => {
    execFileSync('prometheus', ['--version']);
    const env = {
      LOOPSCOPE_PORT: '0',
      LOOPSCOPE_LAG_GAUGES: 'on',
      LOOPSCOPE_CONTEXT: 'on',
      BLOCK: '500',
      TRAFFIC: 'on',
    };
    app = startRegistered({ 'app.js': clusterOfFour }, { env });
    await app.scrapeUntil(({ threads }) => threads().length === 5);
    const configuration = fs
      .readFileSync(path.join(examples, 'prometheus.yml'), 'utf8')
      .replace('15s', '250ms')
      .replace('alerts.yml', JSON.stringify(alerts))
      .replace('127.0.0.1:9464', new URL(await app.url()).host);
    const { port, release } = await occupyPort();
    await release();
    server = start(
      'prometheus',
      ['--config.file=prometheus.yml', '--storage.tsdb.path=data', `--web.listen-address=127.0.0.1:${port}`],
      {
        cwd: folderWith({ 'prometheus.yml': configuration }),
      },
    );
    api = `http://127.0.0.1:${port}/api/v1`;
    await server.printed(/ready to receive web requests/);
    // A second more than the range, in which the blocked worker's readings catch up.
    await eventually(async () => (await query('up offset 7s')).length > 0);
  });

  after(() => {
    app?.child.stdin.end();
    server?.child.kill();
    return Promise.all([app?.ended, server?.ended]);
  });

  it('gets the injected delay from histogram_quantile over the sum of four workers', async () => {
    const blocks = [];
    const [output] = await app.printed(/^(blocked \S+\n)+/);
    for (const [, ms] of output.matchAll(/blocked (\S+)/g)) blocks.push(+ms);
    const block = blocks.reduce((sum, ms) => sum + ms) / blocks.length;
    const quantile = async (share, workers) => {
      const rate = `rate(loopscope_delay_seconds_bucket{process=~"worker-${workers}"}[${RANGE}])`;
      return (await query(`histogram_quantile(${share}, sum by (le) (${rate}))`))[0] * 1000;
    };
    const rates = await query(`rate(loopscope_delay_seconds_count{process=~"worker-.*"}[${RANGE}])`);
    assert.equal(rates.length, 4);
    for (const rate of rates) assertNear(rate, 1000, 200, 'observations a second');
    // In each period of four loops, the delay is above x for block − x.
    const measured = 4 * (block + 100);
    for (const share of [0.9, 0.95, 0.99]) {
      assertNear(
        await quantile(share, '.*'),
        block - (1 - share) * measured,
        block * 0.12,
        `quantile ${share}`,
      );
    }
    assertBetween(await quantile(0.5, '.*'), 0, 1);
    assertBetween(await quantile(0.9, '[134]'), 0, 10);
  });

  it('sees no counter reset and no failed scrape', async () => {
    for (const name of [
      'delay_seconds_bucket',
      'delay_seconds_sum',
      'timer_lateness_seconds_sum',
      'phase_seconds_total',
    ]) {
      assert.deepEqual(await query(`sum(resets(loopscope_${name}[1m]))`), [0]);
    }
    assertBetween((await query('avg_over_time(up[1m])'))[0], 0.9, 1);
  });

  it('has data for every query and variable of the dashboard', async () => {
    const { panels, templating } = require(path.join(examples, 'dashboard.json'));
    const fill = (text) => text.replaceAll('$__rate_interval', RANGE).replace(/\$(job|instance)/g, '.+');
    const expressions = panels.flatMap(({ targets }) => targets.map(({ expr }) => fill(expr)));
    assert.ok(expressions.length >= panels.length && panels.length > 0);
    for (const expression of expressions) await assertHasData(expression);
    for (const variable of templating.list.filter(({ type }) => type === 'query')) {
      const [, selector, label] = /^label_values\((.*), (\w+)\)$/.exec(fill(variable.query));
      assert.equal((await call(`label/${label}/values`, { 'match[]': selector })).length, 1);
    }
  });

  it('has data for every query of the manual', async () => {
    const expressions = blocksIn('promql').map(({ code }) => code);
    assert.ok(expressions.length > 0);
    for (const expression of expressions) await assertHasData(expression);
  });

  it('has data for every alert, and the blocked worker alone is over the limit for delay', async () => {
    const [{ rules }] = (await call('rules')).groups;
    for (const rule of rules) await assertHasData(rule.query.replace(/> [\d.]+( (unless|and) .*)?$/, ''));
    const { result } = await call('query', {
      query: rules.find(({ name }) => name === 'EventLoopDelayHigh').query,
    });
    assert.deepEqual(
      result.map(({ metric }) => metric.process),
      ['worker-2'],
    );
  });

  it("passes promtool's checks of the metrics, the rules and the configuration", async () => {
    promtool(['check', 'metrics'], (await request(await app.url())).body);
    const alone = await inChild(({ monitor }) =>
      require('loopscope/prometheus')
        .prometheus(monitor(), { labels: { service: 'a"\\\nb' } })
        .metrics(),
    );
    promtool(['check', 'metrics'], alone);
    promtool(['check', 'rules', alerts]);
    promtool(['check', 'config', path.join(examples, 'prometheus.yml')]);
  });

  it('fires each alert on its fault, and none on a healthy loop or for expected blocks', () => {
    const series = (
      instance,
      { stuck, frozen, fast, wait, starved, own, expected, route, pool, dns, queued, gc, accepted, backlog },
    ) =>
      Object.entries({
        'unresponsive_seconds{': `0+${stuck}x20`,
        'delay_seconds_bucket{le="0.1",': `0+${fast}x17 ${18 * fast - frozen * 7900}+${fast}x2`,
        // One block of 8 s, two minutes before the end.
        'delay_seconds_bucket{le="1",': `0+60000x17 ${1_080_000 - frozen * 7000}+60000x2`,
        'delay_seconds_bucket{le="5",': `0+60000x17 ${1_080_000 - frozen * 3000}+60000x2`,
        'delay_seconds_bucket{le="10",': '0+60000x20',
        'delay_seconds_bucket{le="+Inf",': '0+60000x20',
        'elapsed_seconds_total{': '0+60x20',
        'wait_seconds_total{': `0+${wait}x20`,
        'stalled_seconds_total{cause="descheduled",': `0+${starved}x20`,
        'stalled_seconds_total{cause="cpu",': `0+${own}x20`,
        'stalls_total{cause="descheduled",': '0+50x20',
        'stalled_by_kind_seconds_total{stall_kind="block",': '0+1x20',
        'stalled_by_kind_seconds_total{stall_kind="expected",': `0+${expected}x20`,
        'stalled_by_route_seconds_total{route="GET /",': `0+${route}x20`,
        'thread_pool_delay_seconds_bucket{le="0.1",': `0+${pool}x20`,
        'thread_pool_delay_seconds_bucket{le="1",': '0+60000x20',
        'thread_pool_delay_seconds_bucket{le="+Inf",': '0+60000x20',
        'thread_pool_dns_delay_seconds_bucket{le="0.1",': `0+${dns}x20`,
        'thread_pool_dns_delay_seconds_bucket{le="1",': '0+60000x20',
        'thread_pool_dns_delay_seconds_bucket{le="+Inf",': '0+60000x20',
        'thread_pool_waiting_seconds{': `0+${queued}x20`,
        'accept_wait_seconds_bucket{le="0.25",': `0+${accepted}x20`,
        'accept_wait_seconds_bucket{le="5",': '0+1000x20',
        'accept_wait_seconds_bucket{le="+Inf",': '0+1000x20',
        'accept_queue_length{': `${backlog}+0x20`,
        'accept_queue_limit{': '511+0x20',
        'gc_pause_seconds_sum{gc_kind="major",': `0+${gc}x20`,
      }).map(([start, values]) => ({ series: `loopscope_${start}instance="${instance}"}`, values }));
    const healthy = {
      stuck: 0,
      frozen: 0,
      fast: 59_900,
      wait: 30,
      starved: 1,
      own: 1,
      expected: 0,
      route: 1,
      pool: 59_000,
      dns: 59_000,
      queued: 0,
      gc: 3,
      accepted: 990,
      backlog: 20,
    };
    const faults = {
      EventLoopStuck: { stuck: 60 },
      EventLoopFroze: { frozen: 1 },
      EventLoopDelayHigh: { fast: 50_000 },
      EventLoopSaturated: { wait: 3 },
      EventLoopStarvedOfCpu: { starved: 6 },
      EventLoopBlockedAndStarvedOfCpu: { starved: 6, own: 3 },
      RouteBlocksEventLoop: { route: 6 },
      ThreadPoolDelayHigh: { pool: 40_000 },
      DnsLookupDelayHigh: { dns: 40_000 },
      ThreadPoolStuck: { queued: 60 },
      ConnectionsWaitToBeAccepted: { accepted: 600 },
      AcceptQueueFull: { backlog: 512 },
      GarbageCollectionHigh: { gc: 20 },
    };
    const test = {
      interval: '1m',
      input_series: Object.entries({
        healthy: {},
        expected: { fast: 50_000, expected: 10 },
        ...faults,
      }).flatMap(([name, fault]) => series(name, { ...healthy, ...fault })),
      promql_expr_test: [
        {
          expr: 'count by (alertname, instance) (ALERTS{alertstate="firing"})',
          eval_time: '20m',
          exp_samples: Object.keys(faults).map((name) => ({
            labels: `{alertname="${name}",instance="${name}"}`,
            value: 1,
          })),
        },
      ],
    };
    const folder = folderWith({ 'test.yml': JSON.stringify({ rule_files: [alerts], tests: [test] }) });
    promtool(['test', 'rules', path.join(folder, 'test.yml')]);
  });

  require('../support/registry-cases.js')('@prometheus-io/client');
});
