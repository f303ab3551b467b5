// A preload. It notes each point at which loopscope touches the outside, or else makes one of them fail.
// The collector's process gets no preloads, so this is put in front of its script.
function injectFault(fault, where) {
  const fs = require('node:fs');
  const { appendFileSync } = fs;
  const calls = {};
  let inside = false;

  function touch(name) {
    const point = `${where} ${name}`;
    calls[point] = (calls[point] ?? 0) + 1;
    const fails = point === fault.point && calls[point] >= fault.from;
    if (!fault.point || fails) {
      inside = true;
      appendFileSync(fault.notes, `${point}\n`);
      inside = false;
    }
    if (!fails) return;
    throw fault.code === 'throw'
      ? new TypeError('injected')
      : Object.assign(new Error(`${fault.code}: injected`), { code: fault.code, syscall: name });
  }

  // The third line after the message is the caller of a wrapper.
  const calledByUs = () => !inside && /[\\/]dist[\\/]|\[eval\]/.test(new Error().stack.split('\n')[3]);
  function wrap(owner, names, isOurs = calledByUs) {
    for (const name of names) {
      const original = owner[name];
      owner[name] = Object.assign(function (...args) {
        if (isOurs()) touch(name);
        return original.apply(this, args);
      }, original);
    }
  }

  wrap(
    fs,
    Object.keys(fs).filter((name) => name.endsWith('Sync')),
  );
  wrap(require('node:http'), ['createServer']);
  wrap(require('node:net').Server.prototype, ['listen']);
  const { dlopen } = process;
  process.dlopen = (module, ...rest) => {
    touch('dlopen');
    dlopen(module, ...rest);
    const reachOutside = /Log$|File$|^(claim|rename|takeRecords|sendLine)$/;
    wrap(
      module.exports,
      Object.keys(module.exports).filter((name) => reachOutside.test(name)),
      () => true,
    );
    const { createProbe } = module.exports;
    module.exports.createProbe = () => {
      const probe = createProbe();
      const { openStream } = probe;
      probe.openStream = (file, settings, group, onCutOff) => {
        const command = group?.supervisor?.command;
        command?.push(`(${injectFault})(${JSON.stringify(fault)}, 'collector');${command.pop()}`);
        return openStream(file, settings, group, onCutOff);
      };
      return probe;
    };
  };
}

injectFault(JSON.parse(process.env.FAULT), 'application');
