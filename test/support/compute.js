/** Source that uses this much CPU time in the function that contains it, however busy the host is. */
const computeFor = (ms) =>
  `for (const since = process.cpuUsage(); process.cpuUsage(since).user < ${ms * 1000}; ) for (let i = 0; i < 1e5; i++);`;

module.exports = { computeFor };
