const VERDICTS = ['right', 'wrong line', 'a caller', 'innocent', 'nobody', 'missed'];

/** Tools write the same function as "total", "get total" or "Cart.total". */
const bareName = (frame) => frame.function.split(/[ .]/).at(-1);

/** The older corpora mark no lines, so there the function alone is judged. */
function verdictOn(frame, block, { guilty, alsoGuilty }) {
  if (!frame) return 'nobody';
  const name = bareName(frame);
  if (guilty) {
    // Sentry gives every constructor this name, so only its line can tell which it is.
    const isNamed = (mark) => (name === '[constructor]' ? mark.line === frame.line : mark.function === name);
    const marks = guilty.filter((mark) => isNamed(mark) && mark.file === frame.file);
    if (marks.length > 0) return marks.some(({ line }) => line === frame.line) ? 'right' : 'wrong line';
  } else if (
    !name.startsWith('innocent') &&
    (name === block.name || alsoGuilty?.test(`${name} ${frame.file}`))
  ) {
    return 'right';
  }
  return /^caller/i.test(name) ? 'a caller' : 'innocent';
}

function judge(finding, block, blocker) {
  if (!finding) return { verdict: 'missed' };
  const frame = blocker.inLibrary ? finding.caller : finding.culprit;
  return { verdict: verdictOn(frame, block, blocker), frame, exact: finding.exact, cause: finding.cause };
}

module.exports = { VERDICTS, judge };
