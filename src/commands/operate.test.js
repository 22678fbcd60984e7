import { expect, test } from 'vitest';
import { CACHE, project } from '../../test/support/project.js';
import { Failure } from '../base/diagnostic.ts';
import { operate } from './operate.ts';

process.env.XDG_CACHE_HOME = CACHE;

function failToUndo() {
  throw new Failure('system-error', '/opt/app could not be restored.', 'Restore it.');
}

async function interrupted(work) {
  const ctrlC = new AbortController();
  const result = await operate('run', { cwd: project().root, signal: ctrlC.signal }, (context) => {
    ctrlC.abort();
    work(context);
    context.signal.throwIfAborted();
  });
  expect(result.exitStatus).toBe(130);
  return result.diagnostics.map(({ id }) => id);
}

test('after Ctrl-C, a clean-up that fails is reported beside the interruption', async () => {
  expect(await interrupted(({ defer }) => defer(failToUndo))).toEqual(['interrupted', 'system-error']);
  expect(await interrupted(failToUndo)).toEqual(['interrupted', 'system-error']);
  expect(await interrupted(({ defer, signal }) => defer(() => signal.throwIfAborted()))).toEqual([
    'interrupted',
  ]);
});

test('the stack of an internal error goes to the verbose output, and not into the result', async () => {
  const details = [];
  const onEvent = (event) => event.type === 'detail' && details.push(event.text);
  const result = await operate('run', { cwd: project().root, onEvent }, function buggyWork() {
    throw new TypeError('no such thing');
  });
  expect(result.diagnostics.map(({ id }) => id)).toEqual(['internal-error']);
  expect(details).toEqual([expect.stringMatching(/^TypeError: no such thing\n +at buggyWork/)]);
  expect(JSON.stringify(result)).not.toContain('buggyWork');
});
