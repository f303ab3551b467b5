const CLEAR_LINE = '\r\x1b[K';

/** Rewrites one line of stderr, on a terminal only. An empty text removes it. */
export function showProgress(text: string): void {
  const { stderr } = process;
  if (stderr.isTTY && process.env.TERM !== 'dumb')
    stderr.write(CLEAR_LINE + text.slice(0, (stderr.columns || 80) - 1));
}
