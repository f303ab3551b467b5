// Writes hours of history in seconds, by repeating a few seconds of a real one.
const fs = require('node:fs');
const path = require('node:path');
const { gzipSync } = require('node:zlib');
const { partName } = require('../../build-lib/collector/history/files.js');
const { timeOf } = require('../../build-lib/collector/history/thread-track.js');
const { thinOlderParts, trim } = require('../../build-lib/collector/history/upkeep.js');
const { EntryLines, headerLine } = require('../../build-lib/collector/run/saved/lines.js');
const { readEntries } = require('../../build-lib/collector/run/saved/reader.js');
const { addCounters, emptyCounters, subtractCounters } = require('../../build-lib/model/counters.js');

/** What the one thread of a part did between the first and the last counters that found its loop waiting. */
async function cycleOf(file) {
  const all = [];
  let header;
  await readEntries(file, (found) => {
    header = found;
    return (entry) => all.push(entry);
  });
  const isWaiting = ({ type, stretchStart }) => type === 'counters' && stretchStart === null;
  const [first, last] = [all.findIndex(isWaiting), all.findLastIndex(isWaiting)];
  const entries = all.slice(first + 1, last + 1);
  return {
    header,
    start: all[0],
    name: all[1],
    base: all[first],
    entries,
    length: timeOf(all[last]) - timeOf(all[first]),
  };
}

const INSTANTS = [
  'start',
  'time',
  'watchedFrom',
  'longestCallbackStart',
  'during',
  'from',
  'to',
  'phaseStart',
  'stretchStart',
];

function later(entry, by) {
  const moved = { ...entry };
  for (const name of INSTANTS) if (typeof entry[name] === 'number') moved[name] += by;
  for (const name of ['samples', 'blocks', 'groups'])
    moved[name] &&= entry[name].map((each) => later(each, by));
  return moved;
}

/** A process that does the same in each cycle. `change` may replace an entry, by one or none. */
class Repeater {
  stalls = 0;

  constructor(cycle, pid, startedAt, change = (entry) => entry) {
    Object.assign(this, { cycle, change, cycles: 0, total: emptyCounters(0) });
    this.start = { ...cycle.start, pid, start: 0, origin: startedAt, wallOrigin: startedAt };
  }

  get now() {
    return this.start.wallOrigin + this.cycles * this.cycle.length;
  }

  introduction() {
    return [this.start, this.cycle.name, ...(this.saved ? [{ ...this.saved, isBaseline: true }] : [])];
  }

  next() {
    const { base, entries, length } = this.cycle;
    const by = this.cycles++ * length - timeOf(base);
    const next = entries.flatMap((original) => {
      const changed = this.change(original, original === entries.at(-1));
      if (!changed) return [];
      const entry = later(changed, by);
      this.stalls += Number(entry.type === 'stall');
      if (entry.type !== 'counters') return entry;
      const counters = addCounters([this.total, subtractCounters(entry.counters, base.counters)]);
      return { ...entry, counters, stallCount: this.stalls, usage: undefined };
    });
    this.saved = next.at(-1);
    this.total = this.saved.counters;
    return next;
  }

  kill() {
    return [{ type: 'gone', time: timeOf(this.saved) }];
  }
}

/** Adds a part with this many cycles of each process, and does a collector's upkeep. */
async function addPart(folder, processes, cycles, { kills = false, upkeep = true } = {}) {
  const [{ now, cycle }] = processes;
  const lines = new EntryLines();
  const text = [headerLine('loopscope.history', { ...cycle.header, startedAt: now })];
  const add = (entriesOf) => {
    for (const [thread, each] of processes.entries())
      for (const entry of entriesOf(each)) text.push(lines.of({ ...entry, thread }));
  };
  add((each) => each.introduction());
  for (let count = 0; count < cycles; count++) add((each) => each.next());
  if (kills) add((each) => each.kill());
  const name = partName(Math.round(now), `of${processes[0].start.pid}`, now);
  fs.writeFileSync(path.join(folder, name), gzipSync(text.join(''), { level: 3 }));
  if (!upkeep) return;
  do await trim(folder);
  while (await thinOlderParts(folder, 'test', now));
}

module.exports = { cycleOf, Repeater, addPart };
