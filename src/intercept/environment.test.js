import fs from 'node:fs';
import path from 'node:path';
import { expect, test, vi } from 'vitest';
import { project } from '../../test/support/project.js';
import { routedEnvironment } from './environment.js';
import { Shims } from './shims.js';

const SCRIPT = '#!/bin/sh\n';

test("one process's later builds see the tools and shims that have come and gone", () => {
  const app = project({ 'first/ar': SCRIPT, 'bin/gcc': SCRIPT, 'bin/ar': SCRIPT, 'bin/nm': SCRIPT });
  vi.stubEnv('XDG_CACHE_HOME', app.path('../cache'));
  const PATH = [app.path('first'), app.path('bin')].join(path.delimiter);
  const mirror = () => routedEnvironment({ PATH }, app.root, new Shims()).PATH.split(path.delimiter)[1];
  const mirrored = () => fs.readdirSync(mirror()).filter((name) => !name.startsWith('.'));
  expect(mirrored()).toEqual(['ar', 'gcc']);

  fs.rmSync(app.path('bin/gcc'));
  app.write({ 'bin/clang': SCRIPT });
  expect(mirrored()).toEqual(['ar', 'clang']);

  fs.rmSync(app.path('../cache'), { recursive: true });
  expect(mirrored()).toEqual(['ar', 'clang']);

  fs.rmSync(app.path('first/ar'));
  expect(mirrored()).toEqual(['clang']);
});
