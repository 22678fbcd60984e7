import fs from 'node:fs';
import { expect, test, vi } from 'vitest';
import { project } from '../../test/support/project.js';
import { lockProject } from './lock.ts';
import { removeAbandonedFiles, State } from './state.ts';

test('a project with no state folder keeps its private copies while its first run holds the lock', async () => {
  const app = project();
  vi.stubEnv('XDG_CACHE_HOME', `${app.scratch}/cache`);
  const state = new State(app.root);
  const unlock = await lockProject(state);
  const copy = state.privateFolder('a');
  fs.mkdirSync(copy);
  await removeAbandonedFiles();
  expect(fs.existsSync(copy)).toBe(true);

  unlock();
  await removeAbandonedFiles();
  expect(fs.readdirSync(`${app.scratch}/cache/pgokit/projects`)).toEqual([]);
});
