import fs from 'node:fs';
import { expect, test } from 'vitest';
import { handleSignals } from './pace.ts';

test('a signal that arrives during synchronous work is handled before the next step', async () => {
  const interruption = new AbortController();
  process.once('SIGUSR2', () => interruption.abort('interrupted'));
  // What follows an I/O callback runs in the event loop's poll phase, like the work after a child process has ended.
  await fs.promises.stat('.');
  process.kill(process.pid, 'SIGUSR2');
  await expect(handleSignals(interruption.signal)).rejects.toBe('interrupted');
});
