import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { withTemporaryFolder } from './host.ts';
import { errorExcerpt } from './logs.ts';

test("rustc's JSON messages are excerpted as the text that it prints without Cargo", () =>
  withTemporaryFolder('logs', async (cwd) => {
    const input = 'fn main() { let unused = 1; missing_macro!(); }\n';
    const stderrWith = (...flags) =>
      spawnSync('rustc', ['-', '--emit=metadata,dep-info', ...flags], { cwd, input, encoding: 'utf8' })
        .stderr;
    const json = stderrWith('--error-format=json', '--json=artifacts,diagnostic-rendered-ansi');
    const { local } = errorExcerpt(stderrWith());
    expect(local).toContain('cannot find macro');
    expect(errorExcerpt(json).local).toBe(local);
    const fromCargo = json.replace(/^.+$/gm, (line) => `{"reason":"compiler-message","message":${line}}`);
    expect(errorExcerpt(fromCargo).local).toBe(local);
  }));

test("a program's own JSON is kept", () => {
  const line = '{"message":"no such user","rendered":"<p>"}';
  expect(errorExcerpt(line).local).toBe(line);
});
