import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { runToEnd } from './processes.js';
import { isRunning } from './survivors.js';

test('a daemon is found and ended although it is in the middle of `exec`', async () => {
  const cwd = fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit-test-'));
  // Without its script, a daemon that was missed ends too.
  onTestFinished(() => fs.rmSync(cwd, { recursive: true }));
  fs.writeFileSync(path.join(cwd, 'again'), '[ -s pid ] || echo $$ >pid; exec /bin/sh again "$@"');
  // Many arguments make each `exec` last longer.
  const line = 'rm -f pid; setsid /bin/sh again $(seq 20000) & until [ -s pid ]; do sleep 0.01; done';
  for (let round = 0; round < 25; round++) {
    await runToEnd(['/bin/sh', '-c', line], { cwd, env: process.env, stdout: 1, stderr: 2, sweep: true });
    expect(isRunning(Number(fs.readFileSync(path.join(cwd, 'pid'), 'utf8')))).toBe(false);
  }
});
