import { expect, test } from 'vitest';
import { project } from '../../test/support/project.js';
import { baselineHarness } from './harness.ts';

const REPLACED = /driver, .* with the baseline's copy/;
const OWN = /driver, .* its own gain is part/;

test.each([
  ['a shared library is delivered', {}, REPLACED],
  ['a static library is delivered', { kind: 'archive' }, OWN],
  ['the workload compiles', { compiles: true }, OWN],
  ['the driver is delivered too', { isDelivered: true }, /^$/],
  ['`package` may deliver the driver', { config: { package: 'cp driver out' } }, /^$/],
])('the harness where %s', (_, { kind = 'shared', compiles, isDelivered, config = {} }, said) => {
  const app = project({ driver: 'code' });
  const library = { path: 'libwork', kind, codeId: 'library' };
  const driver = { path: 'driver', file: app.path('driver'), kind: 'program', codeId: 'driver' };
  const inventory = {
    built: [library, driver],
    delivered: isDelivered ? [library, driver] : [library],
    unopened: [],
  };
  const loaded = { code: [{ codeId: 'driver', name: 'driver' }], delivered: ['libwork'] };
  const messages = [];
  const replacements = baselineHarness(
    { config, report: ({ message }) => messages.push(message) },
    { inventory, tree: app, root: app.root },
    { name: 'bench', run: './driver' },
    { loaded, compiles },
  );
  expect(replacements).toEqual(
    said === REPLACED ? [{ name: 'driver', source: driver.file, sourceRoot: app.root }] : [],
  );
  expect(messages.join()).toMatch(said);
});
