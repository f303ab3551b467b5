import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';

/** A copy of the running benchmark that answers one question at a time. */
export class Child {
  readonly process: ChildProcess;

  constructor(execArgv: string[] = []) {
    this.process = fork(process.argv[1], [], { execArgv: [...process.execArgv, ...execArgv] });
  }

  async ask<Answer>(...question: unknown[]): Promise<Answer> {
    this.process.send(question);
    const [{ answer }] = await once(this.process, 'message');
    return answer;
  }

  async end(): Promise<void> {
    this.process.kill('SIGKILL');
    await once(this.process, 'exit');
  }
}

export async function askOnce<Answer>(...question: unknown[]): Promise<Answer> {
  const child = new Child();
  const answer = await child.ask<Answer>(...question);
  await child.end();
  return answer;
}

/** Runs `main` in the benchmark's own process, and `respond` in its children. */
export async function benchmark(
  main: () => Promise<void>,
  respond: (...question: never[]) => unknown,
): Promise<void> {
  if (!process.send) return main();
  process.on('message', async (question: never[]) => process.send?.({ answer: await respond(...question) }));
  process.on('disconnect', () => process.exit());
}
