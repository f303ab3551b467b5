// The tools that name what blocks a loop, each reduced to the frame that it points at. Plain JavaScript, so that
// no loader has to run beside them. Each reports { at, culprit, caller, exact }: when it did so, on the clock of
// `now`, the innermost frame outside Node, and the innermost one that is outside node_modules too.
const { createRequire } = require('node:module');
const threads = require('node:worker_threads');

/** An emulated CPU takes some 20 times as long over a sample. */
const THRESHOLD_MS = process.env.TEST_EMULATED ? 200 : 50;
const SENTRY_CHANNEL = 'events from Sentry';

/** The copy that the integration itself uses: it pins its own version. */
const sentrySdk = () => createRequire(require.resolve('@sentry/node-native'))('@sentry/node');

/** Milliseconds on a clock that all threads share. */
const now = () => Number(process.hrtime.bigint()) / 1e6;

function ours(profile) {
  return (report) =>
    require('../dist/index.js')
      .monitor({ stallThreshold: THRESHOLD_MS, profile })
      .on('stall', ({ start, duration, culprit, caller, exact, cause }) => {
        const at = now() - performance.now() + start + duration;
        report({ at, culprit, caller, exact, cause });
      });
}

/** The peers have no way to express doubt, so all their answers are exact. */
function fromStack(at, stack) {
  const frames = stack.filter(
    ({ file = '' }) => /[\\/].*\.[cm]?[jt]s$/.test(file) && !/node:|blocked-at/.test(file),
  );
  const caller = frames.find(({ file }) => !file.includes('node_modules'));
  return { at, culprit: frames[0] ?? null, caller: caller ?? null, exact: true };
}

function blockedAt(report) {
  const frameOf = (text) => {
    const [, name = '', file, line] = /at (?:(.*) \()?(.*):(\d+):\d+\)?$/.exec(text) ?? [];
    return { function: name, file, line: Number(line) };
  };
  require('blocked-at')((_, stack) => report(fromStack(now(), stack.map(frameOf))), {
    threshold: THRESHOLD_MS,
  });
}

// Sentry's watchdog thread makes a transport of its own, whatever the options say. So that thread is started through
// this file, which gives it one that only hands the events back.
function sentry(report) {
  const { Worker } = threads;
  threads.Worker = class extends Worker {
    constructor(script, options) {
      const isWatchdog = `${script}`.endsWith('event-loop-block-watchdog.js');
      super(isWatchdog ? __filename : script, isWatchdog ? { ...options, argv: [script] } : options);
      // The integration would swallow it, and every stall would count as missed.
      this.on('error', (error) => {
        throw error;
      });
    }
  };
  new BroadcastChannel(SENTRY_CHANNEL).onmessage = ({ data: { at, thread_id, stacktrace } }) => {
    const frames = (stacktrace.frames ?? []).map((frame) => ({
      function: frame.function,
      file: frame.filename,
      line: frame.lineno,
    }));
    if (Number(thread_id) === threads.threadId) report(fromStack(at, frames.reverse()));
  };
  const { eventLoopBlockIntegration } = require('@sentry/node-native');
  sentrySdk().init({
    dsn: 'http://unused@localhost/1',
    transport: () => localTransport(() => {}),
    defaultIntegrations: false,
    integrations: [eventLoopBlockIntegration({ threshold: THRESHOLD_MS, maxEventsPerHour: 1e6 })],
  });
}

function localTransport(receive) {
  return { send: async (envelope) => receive(envelope) ?? {}, flush: async () => true };
}

function runSentryWatchdog(url) {
  const channel = new BroadcastChannel(SENTRY_CHANNEL);
  let replaced = false;
  sentrySdk().makeNodeTransport = () => {
    replaced = true;
    return localTransport(([, [[, event]]]) => {
      if (event.exception) channel.postMessage({ at: now(), ...event.exception.values[0] });
    });
  };
  require(require('node:url').fileURLToPath(url));
  // This ends the thread before its first look, so nothing is sent.
  if (!replaced) throw new Error("Sentry's watchdog did not take the local transport");
}

const DETECTORS = {
  loopscope: ours(false),
  'loopscope, profile': ours(true),
  Sentry: sentry,
  'blocked-at': blockedAt,
};

module.exports = { DETECTORS, THRESHOLD_MS, now };
if (require.main === module) runSentryWatchdog(process.argv[2]);
