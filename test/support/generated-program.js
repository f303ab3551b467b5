// Runs a generated tree of callbacks, and logs the order in which they ran.
//
// The order must not depend on the machine's speed. So every timer has one delay, which puts them in
// one list, and each callback blocks for longer than that if it arms one, which makes it due in the
// very next pass. Messages on one port stand for I/O: they are ready as soon as they are posted.
const { doze } = require('./kit.js');

function runProgram(roots, monitor) {
  const order = [];
  const problems = [];
  const monitors = [];
  const stopped = [];
  const timers = [];
  const messages = [];
  const { port1, port2 } = new MessageChannel();
  let unfinished = 0;
  let finish;

  function startMonitor(listener, inside) {
    if (!monitor) return;
    const loop = monitor({ stallThreshold: 1, timers: monitors.length !== 1 });
    monitors.push(loop);
    if (listener) loop.on(listener, () => {});
    if (listener && inside) loop.once(listener, inside === 'stop' ? stopMonitor : () => startMonitor());
  }

  function stopMonitor(which) {
    const [loop] = monitors.splice((Number(which) || 0) % (monitors.length || 1), 1);
    loop?.stop();
    if (loop) stopped.push(loop);
  }

  function arm(callback, repeats) {
    const entry = { waiting: true, left: repeats };
    const fire = () => {
      entry.waiting = --entry.left > 0;
      if (entry.waiting) unfinished++;
      else if (repeats > 1) clearInterval(entry.timer);
      callback(!entry.ran);
      entry.ran = true;
      if (entry.waiting) doze(2);
    };
    entry.timer = repeats > 1 ? setInterval(fire, 1) : setTimeout(fire, 1);
    timers.push(entry);
    doze(2);
    return entry.timer;
  }

  const waitingTimer = (which) => {
    const waiting = timers.filter((each) => each.waiting);
    return waiting[which % waiting.length];
  };

  const SCHEDULE = {
    timeout: (callback) => arm(callback, 1),
    interval: (callback) => arm(callback, 2),
    unreferenced: (callback) => arm(callback, 1).unref(),
    immediate: setImmediate,
    nextTick: process.nextTick,
    promise: (callback) => Promise.resolve().then(callback),
    message: (callback) => port2.postMessage(messages.push(callback) - 1),
    close: (callback) => new MessageChannel().port1.on('close', callback).close(),
  };
  const ACT = {
    start: ({ listener, inside }) => startMonitor(listener, inside),
    stop: ({ which }) => stopMonitor(which),
    read: () => monitors.map((loop) => loop.snapshot()),
    refresh: ({ which }) => waitingTimer(which)?.timer.refresh() && doze(2),
    clear: ({ which }) => {
      const entry = waitingTimer(which);
      if (!entry) return;
      clearTimeout(entry.timer);
      entry.waiting = false;
      unfinished--;
    },
  };

  function perform(steps, path) {
    for (const [index, step] of steps.entries()) {
      if (step.kind in ACT) {
        ACT[step.kind](step);
        continue;
      }
      unfinished++;
      SCHEDULE[step.kind]((first) => {
        order.push(`${path}${index} ${step.kind}`);
        if (first !== false) perform(step.steps, `${path}${index}.`);
        if (--unfinished === 0) finish();
      });
    }
  }

  function audit(loop) {
    const { phases, waitTime, elapsed, busy, busyTime } = loop.snapshot();
    const parts = Object.values(phases).reduce((sum, phase) => sum + phase.sum, waitTime);
    if (!(Math.abs(parts - elapsed) < 1e-6)) problems.push(`phases and wait are ${parts} of ${elapsed}`);
    if (!(busy.sum >= busyTime - 1e-6)) problems.push(`stretches are ${busy.sum} of ${busyTime}`);
  }

  port1.on('message', (index) => messages[index]());
  return new Promise((resolve) => {
    finish = () =>
      port1.close(() => {
        while (monitors.length > 0) stopMonitor();
        stopped.forEach(audit);
        resolve({ order, problems, monitors: stopped.length });
      });
    unfinished++;
    setImmediate(() => {
      perform(roots, '');
      if (--unfinished === 0) finish();
    });
  });
}

module.exports = { runProgram };
