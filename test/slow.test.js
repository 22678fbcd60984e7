import { expect, test } from 'vitest';
import { C_PROGRAM, config, makefile } from './support/programs.js';
import { project } from './support/project.js';

const lines = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join('\n');

/** Scheduling one long block takes quadratic time. */
const TABLE = `void fill(unsigned *to, const unsigned *from, unsigned k) {
${lines(3600, (i) => `  to[${i}] = from[${(i * 7) % 3600}] * k + ${i};`)}\n}\n`;

/** GCC itself, behind a script that never ends on work.c while `condition` holds of the arguments. */
const stalling = (condition) => `#!/bin/sh
case " $* " in *" work.c "*) case " $* " in ${condition} esac ;; esac
exec /usr/bin/gcc "$@"\n`;
const SPIN = 'while :; do :; done';

function withCompiler(script, files = {}) {
  const app = project({
    ...C_PROGRAM,
    Makefile: makefile('cc'),
    'bin/cc': script,
    'pgokit.toml': config('make'),
    ...files,
  });
  app.env.PATH = `${app.path('bin')}:${app.env.PATH}`;
  return app;
}

test('finds the pass and the function of a generated file that make removes, and writes the cure', async () => {
  const before = '\ufeff# café\r\nbuild = "make"\r\n';
  const app = project({
    'table.txt': TABLE,
    Makefile: 'table.o:\n%.c: %.txt ; cp $< $@\n%.o: %.c ; clang-22 -O2 -c $<\n',
    'pgokit.toml': before,
  });
  const { result, stdout } = await app.pgokit('slow', '--write', 'table.c');
  const [outlier] = result.slow.outliers;
  expect(outlier.passes[0].name).toBe('Machine Instruction Scheduler');
  expect(outlier.functions[0].name).toBe('fill');
  expect(outlier.cure.without).toContain('machine-scheduler');
  expect(result.slow.compiles[0].peakBytes).toBeGreaterThan(20e6);
  expect(stdout).toContain('Added to pgokit.toml');
  expect(app.read('pgokit.toml').startsWith(`${before}\r\n# pgokit slow`)).toBe(true);
  expect(app.has('table.o')).toBe(false);
  await app.pgokit('exec');
  expect((await app.pgokit('explain', 'table.c')).stdout).toContain('-opt-disable=machine-scheduler');
});

test('a compile that never ends is stopped, and the one flag behind it is found among all of the level', async () => {
  const app = withCompiler(stalling(`*" -O0 "* | *" -fno-crossjumping "*) ;; *) ${SPIN} ;;`));
  const { result } = await app.pgokit('slow', '--limit', '1', '--write');
  expect(result.slow.compiles.map(({ source }) => source)).toEqual(['work.c', 'main.c']);
  expect(result.slow.outliers).toMatchObject([
    { source: 'work.c', stopped: true, cure: { without: ['-fcrossjumping'] } },
  ]);
  await app.pgokit('exec');
  expect(await app.sh('./app')).toMatch(/^\d+\n$/);
});

test('a file with no cure is reported, and nothing is written', async () => {
  const app = withCompiler(stalling(`*) ${SPIN} ;;`));
  const before = app.read('pgokit.toml');
  const { result } = await app.pgokit('slow', '--limit', '0.5', '--budget', '2', '--write');
  expect(result.slow.outliers).toMatchObject([{ source: 'work.c', cure: null }]);
  app.diagnostic('slow-build-cut-short');
  expect(app.read('pgokit.toml')).toBe(before);
});

/** Takes two seconds of processor time, on any machine. */
const BUSY = `(ulimit -t 2; ${SPIN}) 2>/dev/null`;

test('a file that is slow only when instrumented gets pgo = false, with how hot it is', async () => {
  const app = withCompiler(stalling(`*" -fprofile-generate"* | *" -fprofile-arcs"*) ${BUSY} ;;`));
  await app.optimizes();
  const { result } = await app.pgokit('slow', '--budget', '6');
  expect(result.slow.outliers).toMatchObject([
    { source: 'work.c', build: 'instrumented', cure: { pgo: false } },
  ]);
  expect(result.slow.outliers[0].heat).toBeGreaterThan(0.5);
});

test('an ordinary program has no outlier, and --against names what got slower since', async () => {
  const app = withCompiler(stalling(`*" -DSLOW "*) ${BUSY} ;;`));
  const { result } = await app.pgokit('slow');
  expect(result).toMatchObject({ slow: { outliers: [] }, diagnostics: [] });
  app.edit('Makefile', '-O2', '-O2 -DSLOW').edit('work.c', 'total = seed', 'total = seed + 1');
  const later = await app.pgokit('slow', '--no-replay', '--against', '.pgokit/result.json');
  expect(later.result.slow.against.slower).toEqual(['work.c']);
  expect(later.stdout).toMatch(/work\.c .* -> .*the source changed/);
});

test.each([
  [['--against', 'main.c'], /main\.c is not JSON/],
  [['--against', 'gone.json'], /gone\.json is not a file/],
  [['--budget', 'soon'], /must be a time/],
  [['wrok.c'], /Did you mean work\.c/],
])('slow %j is wrong usage', async (args, message) => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config('gcc -c work.c') });
  expect((await app.exits(2, 'slow', ...args)).said).toMatch(message);
});

test('a crate is replayed with the variables that cargo gave it', async () => {
  const app = project({
    'Cargo.toml': '[package]\nname = "my-lib"\nversion = "0.1.0"\nedition = "2021"\n',
    'src/lib.rs': `pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub unsafe fn branches(p: *const i32, slot: *mut i32) {
${lines(1200, (i) => `if *p.add(${i % 97}) > ${i} { *slot.add(${i}) = *p.add(${i % 89}) + *slot.add(${i >> 1}); }`)}\n}\n`,
    'pgokit.toml': 'build = "cargo build --release"\n',
  });
  const { result } = await app.pgokit('slow', 'my-lib');
  const [{ crate, passes, functions, trials }] = result.slow.outliers;
  expect(crate).toBe('my_lib');
  expect(passes.map(({ name }) => name)).toContain('gvn');
  expect(functions[0].name).toBe('my_lib::branches');
  expect(trials.map(({ outcome }) => outcome)).not.toContain('failed');
});
