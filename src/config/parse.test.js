import { expect, test } from 'vitest';
import { parseConfig } from './parse.ts';

const mistakeIn = (text) =>
  parseConfig(text, 'pgokit.toml').catch(({ diagnostic }) => `${diagnostic.message} ${diagnostic.fix}`);

test.each([
  ['biuld = "make"', /:1: `biuld` is not a known key\. Did you mean `build`/],
  ['[[train]]\nrun = "a"\n\n[[train]]\nrnu = "b"', /:5: `train.rnu` is not a known key\. Did you mean `run`/],
  ['train = [\n  { run = "a" },\n  { run = "b", wieght = 2 },\n]', /:3: `train.wieght`.*`weight`/],
  ['[[train]]\nrun = "a"\n[[train]]\nname = "b"', /:3: `train.run` is missing/],
  ['\n[train]\nrun = "a"', /:2: `train` must be a list\. Write it as \[\[train\]\]/],
  ['[[bench]]\nrun = "a"\nverify = "staus"', /:3: .*Did you mean `status`/],
  ['[[bench]]\nrun = "a"\ntimeout = "soon"', /:3: `bench.timeout` must be a time/],
  ['[[bench]]\nrun = "a"\nready = "b"', /:3: `bench.ready` .*`serve`/],
  ['[measure]\ntime = 0', /:2: `measure.time`/],
  ['artifacts = "app"', /:1: `artifacts` must be a list/],
  ['\nbuild = "make', /:2:\d+: /],
])('%j is refused with its line', async (text, message) => {
  expect(await mistakeIn(text)).toMatch(message);
});

test.each([
  ['90', 90],
  ['"250ms"', 0.25],
  ['"1.5m"', 90],
  ['"2h"', 7200],
])('the time %s is %f seconds', async (time, seconds) => {
  expect((await parseConfig(`[measure]\ntime = ${time}`, '')).measure.time).toBe(seconds);
});
