import fs from 'node:fs';
import { expect, test } from 'vitest';
import { project } from '../../test/support/project.js';
import { withBaselineHarness } from './harness.ts';

const REPLACED = /driver, .* with the baseline's copy/;
const OWN = /driver, .* project's own code/;

test.each([
  ['a shared library is delivered', {}, REPLACED],
  ['`cargo bench` compiles it', { kind: 'archive', language: 'rust', compiles: true }, OWN],
  [
    '`build` has made it with `cargo bench --no-run`',
    { kind: 'archive', language: 'rust', given: ['--test'] },
    OWN,
  ],
  ['`go test` makes it', { kind: 'archive', language: 'go', compiles: true }, OWN],
  ['the driver is delivered too', { isDelivered: true }, /^$/],
  ['`package` may deliver the driver', { config: { package: 'cp driver out' } }, /^$/],
])(
  'the harness where %s',
  async (_, { kind = 'shared', language = 'c', given = [], compiles, isDelivered, config = {} }, said) => {
    const app = project({ driver: 'code' });
    const library = { path: 'libwork', kind, codeId: 'library', units: [] };
    const driver = { path: 'driver', file: app.path('driver'), kind: 'program', codeId: 'driver' };
    const inventory = {
      built: [library, driver],
      delivered: isDelivered ? [library, driver] : [library],
      unopened: [],
      identify: () => undefined,
    };
    const loaded = { code: [{ codeId: 'driver', name: 'driver' }], delivered: ['libwork'] };
    const link = { output: 'driver', inputs: [], given, sources: [{ language }] };
    const ledger = { links: () => [link], compiles: () => [], all: () => [], restore() {} };
    const baseline = { inventory, ledger, tree: app, root: app.root };
    const context = {
      config,
      logFile: String,
      defer() {},
      state: { privateFolder: (name) => app.path(name) },
    };
    const run = {
      context,
      baseline,
      workload: { name: 'bench', run: './driver' },
      record: { loaded, compiles },
    };
    await withBaselineHarness(run, [baseline], async (harness) => {
      const files = harness?.files.get(baseline) ?? [];
      expect(files.map(({ name, source }) => [name, fs.readFileSync(source, 'utf8')])).toEqual(
        said === REPLACED ? [['driver', 'code']] : [],
      );
      expect(harness?.note.message ?? '').toMatch(said);
    });
  },
);
