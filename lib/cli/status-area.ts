// The program writes straight to the terminal. Its output scrolls in a region that leaves out the
// last rows, and each redraw of those is one write that puts the cursor back where it was.
const SAVE_CURSOR = '\x1b7';
const RESTORE_CURSOR = '\x1b8';
const DOWN_OR_SCROLL = '\x1bD';
const WHOLE_SCREEN_SCROLLS = '\x1b[r';
const ERASE_BELOW = '\x1b[J';
const ERASE_LINE = '\x1b[2K';
const WRAP_OFF = '\x1b[?7l';
const WRAP_ON = '\x1b[?7h';

const REDRAW_EVERY = 250;
const LEAST_ROWS_LEFT = 4;

export function canShowStatus(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && process.env.TERM !== 'dumb';
}

/** Keeps `lines()` in the last `height` rows of a terminal, until the result is called. */
export function showStatus(stream: NodeJS.WriteStream, height: number, lines: () => string[]): () => void {
  /** The last row that is the program's; undefined while it has them all. */
  let boundary: number | undefined;

  function open(): void {
    if (stream.rows < height + LEAST_ROWS_LEFT) return;
    boundary = stream.rows - height;
    const makeRoom = `${DOWN_OR_SCROLL.repeat(height)}\x1b[${height}A`;
    stream.write(`${makeRoom}${SAVE_CURSOR}\x1b[1;${boundary}r${RESTORE_CURSOR}`);
  }

  function close(): void {
    if (boundary !== undefined)
      stream.write(SAVE_CURSOR + WHOLE_SCREEN_SCROLLS + RESTORE_CURSOR + ERASE_BELOW);
    boundary = undefined;
  }

  function draw(): void {
    if (boundary === undefined) return;
    const texts = lines();
    let rows = '';
    for (let row = 0; row < height; row++)
      rows += `\x1b[${boundary + row + 1};1H${ERASE_LINE}${texts[row] ?? ''}`;
    stream.write(`${SAVE_CURSOR}\x1b[m${WRAP_OFF}${rows}${WRAP_ON}${RESTORE_CURSOR}`);
  }

  function reopen(): void {
    close();
    open();
  }

  // After Ctrl-Z the shell needs the whole screen.
  function suspend(): void {
    close();
    process.kill(process.pid, 'SIGSTOP');
    open();
  }

  open();
  const redrawing = setInterval(draw, REDRAW_EVERY);
  stream.on('resize', reopen);
  process.on('SIGTSTP', suspend).on('exit', close);
  return () => {
    clearInterval(redrawing);
    stream.off('resize', reopen);
    process.off('SIGTSTP', suspend).off('exit', close);
    close();
  };
}
