import { expect, test } from 'vitest';
import { needs } from './support/needs.js';
import { C_PROGRAM, compileAll, config, exercise, hotFunction, mainWith } from './support/programs.js';
import { OUT, project, TOOLS } from './support/project.js';

const QEMU = 'qemu-aarch64 -L /usr/aarch64-linux-gnu';
const GCC = 'aarch64-linux-gnu-gcc';
const CLANG = 'clang-22 --target=aarch64-linux-gnu';
const RUNTIME = `-resource-dir ${TOOLS}/aarch64/lib/clang/22`;

test.each([
  ['gcc-11', GCC],
  ['clang-14', `${CLANG} ${RUNTIME}`, 'aarch64'],
])('a generator from %s shares a source with the program from %s', async (host, cross, ...tools) => {
  needs(...tools);
  const app = project({
    'work.c': hotFunction(),
    'generate.c': mainWith('printf("#define COUNT %u\\n", 20000 + work(0));'),
    'main.c': mainWith(`${exercise('work', 'COUNT')} _Exit(0);`, '#include "count.h"'),
    Makefile: `app: count.h ; ${compileAll(cross)}
count.h: generate ; ./generate >$@
generate: ; ${host} -O1 generate.c work.c -o $@\n`,
    'pgokit.toml': `build = "make"\npackage = "cp app.map $PGOKIT_OUT"\n[[train]]\nrun = "${QEMU} ./app"\n`,
  });
  const { result } = await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
  app.expectPlain(`${OUT}/app`);
  expect(await app.sh(`${QEMU} ${OUT}/app`)).toBe('201699364\n');
  expect(result.diagnostics).toEqual([]);
  expect(result.match).toBe(1);
  expect(result.artifacts.map(({ path }) => path)).toEqual(['app', 'app.map']);
  expect(result.stages.filter(({ name }) => name.startsWith('training'))).toHaveLength(1);
  expect(result.units.map(({ source, profile }) => `${source} ${profile}`).sort()).toEqual([
    'generate.c skipped',
    'main.c used',
    'work.c skipped',
    'work.c used',
  ]);
});

test('a program for this machine stays a product if it is an artifact', async () => {
  const build = `${compileAll('gcc')} && ${GCC} -O2 main.c work.c -o other`;
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(build, `run = "./app && ${QEMU} ./other"`) });
  const { result } = await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
  expect(result.units.map(({ profile }) => profile)).toEqual(['used', 'used', 'used', 'used']);
});

test('a timing under an emulator says so', async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': `${config(compileAll(GCC), `run = "${QEMU} ./app"`)}[measure]\ntime = 1\n`,
  });
  const { result, stdout } = await app.pgokit('run');
  expect(result.speedup.emulator).toBe('QEMU');
  expect(stdout).toMatch(/^speed-up: .* under QEMU/m);
  app.diagnostic('measured-under-emulation');
});

test("Clang without the target's runtime is told which one it lacks", async () => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(compileAll(CLANG), `run = "${QEMU} ./app"`) });
  expect((await app.fails('runtime-missing', 'run')).fix).toContain('aarch64-linux');
});

test('a missing emulator is named', async () => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(compileAll(GCC), 'run = "true"') });
  await app.sh(`mkdir $SCRATCH/bin; ln -s "$(command -v node)" /usr/bin/mkfifo /usr/bin/${GCC} $SCRATCH/bin`);
  app.env.PATH = `${app.scratch}/bin`;
  app.env.XDG_CACHE_HOME = `${app.scratch}/cache`;
  await app.fails('no-counts', 'run');
  expect(app.diagnostic('probe-incomplete').message).toContain('qemu-aarch64 is not on PATH');
});
