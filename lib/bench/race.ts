// As a main script this runs one race and prints the winner, so it loads nothing else.

/** Resolves to whichever ran first, once both have. */
export function race(): Promise<string> {
  return new Promise((resolve) => {
    let first: string | undefined;
    function finish(name: string): void {
      if (first) resolve(first);
      first ??= name;
    }
    setTimeout(finish, 0, 'timeout');
    setImmediate(finish, 'immediate');
  });
}

if (require.main === module) race().then(console.log);
