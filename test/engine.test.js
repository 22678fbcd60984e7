import { expect, test } from 'vitest';
import { operate } from '../src/commands/operate.ts';
import { buildBaseline } from '../src/verify/candidate.ts';
import { CopyBuilder } from '../src/build/copy-builder.ts';
import { openGroup } from '../src/train/groups.ts';
import { ProfileAccumulator, trainingItems } from '../src/train/accumulator.ts';
import { totalCounts } from '../src/profile/profile.ts';
import { C_PROGRAM, compileAll, config } from './support/programs.js';
import { CACHE, OUT, project } from './support/project.js';

process.env.XDG_CACHE_HOME = CACHE;

test('two builds can be made and trained at once, and each has its own counts', async () => {
  // Each of the two waits until the other has begun.
  const meet = (place) =>
    `echo >>"$SCRATCH/${place}"; until [ $(wc -l <"$SCRATCH/${place}") != 2 ]; do sleep 0.05; done`;
  const app = project({
    ...C_PROGRAM,
    '../training': '\n',
    'pgokit.toml': config(
      `${meet('building')}; ${compileAll('cc')}`,
      `run = '''./app; ${meet('training')}'''`,
    ),
  });
  const counts = [];
  const result = await operate('stats', { cwd: app.root, env: app.env }, async (context) => {
    const builder = await CopyBuilder.open(context);
    await buildBaseline(context, builder);
    async function train(suffix) {
      const build = await builder.build(context, {
        purpose: 'instrumented',
        recipe: {},
        group: { ...openGroup(context.config), suffix },
      });
      const accumulator = new ProfileAccumulator(context, trainingItems(context.config));
      await accumulator.add(build, true);
      counts.push(totalCounts(accumulator.complete()));
    }
    await Promise.all([train('-one'), train('-other')]);
    await train('-alone');
  });
  expect(result.diagnostics).toEqual([]);
  expect(counts).toEqual(Array(3).fill(counts[2]));
});

const withRecipe = (recipe, build = compileAll('cc'), train = undefined) =>
  `${config(build, train)}\n[recipe]\n${recipe}\n`;

test("a plain saved profile does not take the config's recipe", async () => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(compileAll('cc')) });
  await app.optimizes('--save-profile', '../saved');
  app.write({ 'pgokit.toml': withRecipe('compiler = "clang-22"') });
  expect((await app.optimizes('--profile', '../saved')).result.match).toBe(1);
  expect(app.diagnostic('recipe-differs').message).toContain('made for PGO,');
  app.expectHot(`${OUT}/app.map`, 'work');
});

test('a C driver in a folder named c++ compiles C', async () => {
  const app = project({
    ...C_PROGRAM,
    '../c++/gcc': '#!/bin/sh\nexec /usr/bin/gcc "$@"\n',
    'pgokit.toml': config(compileAll('gcc')),
  });
  app.env.PATH = `${app.path('../c++')}:${app.env.PATH}`;
  expect((await app.optimizes()).result.units.map(({ language }) => language)).toEqual(['c', 'c']);
});

test("a workload that runs only GCC's code is no failure in the context-sensitive round", async () => {
  const build = `${compileAll('clang-22')} && gcc -O2 main.c work.c -o other`;
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': withRecipe('context_sensitive = true', build, 'run = "./app"\n[[train]]\nrun = "./other"'),
  });
  await app.optimizes();
  expect(
    JSON.parse(await app.sh('gunzip -c .pgokit/profile/counts-*')).contextSensitive.length,
  ).toBeGreaterThan(0);
});

test("weights reach BOLT's counts", async () => {
  const train = 'run = "./app && ./app && ./app"\nweight = 1\n[[train]]\nrun = "./other"\nweight = 5';
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': withRecipe('bolt = true', `${compileAll('cc')} && cc -O2 main.c work.c -o other`, train),
  });
  await app.optimizes();
  const { bolt } = JSON.parse(await app.sh('gunzip -c .pgokit/profile/counts-*'));
  const total = (text) => text.match(/\d+$/gm).reduce((all, count) => all + Number(count), 0);
  expect(total(bolt.other) / total(bolt.app)).toBeCloseTo(5, 2);
});
