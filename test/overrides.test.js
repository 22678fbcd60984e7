import { expect, test } from 'vitest';
import { LLVM_PASSES } from '../src/toolchains/llvm/passes.js';
import { C_PROGRAM, compileAll, config, makefile } from './support/programs.js';
import { OUT, project } from './support/project.js';

const override = (files, body) => `\n[[override]]\nfiles = ${JSON.stringify([files].flat())}\n${body}\n`;
const ids = ({ result }) => result.diagnostics.map(({ id }) => id);

const LOOP =
  'void scale(int *restrict to, int *restrict from, int n) { for (int i = 0; i < n; i++) to[i] = from[i] + 7; }\n';
const RELOAD =
  'int again(int *p, int *restrict q, int c) { int a = *p; if (c) *q = a; else q[1] = 2; return *p * c; }\n';

test('an override holds in every build of a run, and in its own file alone', async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml':
      config(compileAll('gcc', '-g -grecord-gcc-switches')) +
      override(
        'work.c',
        'when = { compiler = "gcc", version = ">=10", language = "c" }\nwithout = ["-ftree-pre"]',
      ) +
      override('*.c', 'when = { version = "<9" }\nadd = ["-fno-gcse"]'),
  });
  const ran = await app.optimizes();
  expect(ran.result).toMatchObject({ match: 1, diagnostics: [] });
  app.expectHot(`${OUT}/app.map`, 'work');
  const switches = await app.sh(`readelf --debug-dump=info ${OUT}/app | grep 'DW_AT_producer.*-O2'`);
  expect(switches.match(/-fno-(tree-pre|gcse)/g)).toEqual(['-fno-tree-pre']);
  const { stdout } = await app.pgokit('explain', 'work.c');
  expect(stdout.match(/added by override 1: -fno-tree-pre/g)).toHaveLength(3);
});

test('pgo = false keeps one file out of the profile, and a newer override is named against a saved one', async () => {
  const app = project({
    ...C_PROGRAM,
    Makefile: makefile('clang-22'),
    'pgokit.toml': config('make') + override('main.c', 'pgo = false'),
  });
  await app.optimizes('--save-profile', '../saved');
  expect(app.unit('main.c')).toMatchObject({ profile: 'skipped', reason: 'override 1 has pgo = false' });
  app.write({ 'pgokit.toml': app.read('pgokit.toml') + override('work.c', 'without = ["simplifycfg"]') });
  await app.pgokit('optimize', '--profile', '../saved');
  expect(app.diagnostic('override-changes-hashes').message).toMatch(/override 2.*work\.c/);
});

const SAYS_X = (name) => `int ${name}(void) {\n#ifdef X\n  return 1;\n#endif\n  return 0;\n}\n`;

test.each(['gcc', 'clang-22 -Werror', 'gcc -ffreestanding'])(
  'one %s command, one file overridden',
  async (compiler) => {
    const app = project({
      'a.c': SAYS_X('a'),
      'b.c': SAYS_X('b'),
      'main.c':
        'int a(void), b(void), printf(const char *, ...);\nint main(void) { printf("%d%d", a(), b()); return 0; }\n',
      'pgokit.toml': override(['*.c', '!b.c'], 'remove = ["-DX"]'),
    });
    await app.pgokit('exec', '--', `${compiler} -D X a.c b.c main.c -o app`);
    expect(await app.sh('./app; ls *.o 2>/dev/null || true')).toBe('01');
  },
);

test.each([
  'ldc2 -O main.d lib/one.d two.d -of=app',
  'ldc2 -O -c main.d lib/one.d two.d && ldc2 main.o one.o two.o -of=app',
  'ldc2 -O -c main.d lib/one.d two.d -of=all.o -makedeps=all.dep && grep -q two.d all.dep && ldc2 all.o -of=app',
  'ldc2 -O -lib lib/one.d two.d -of=libx.a && ldc2 main.d -mv=pack.first=lib/one.d libx.a -of=app',
])('one module of %s', async (build) => {
  const says = (name) => `int ${name}() { version (X) return 1; else return 0; }\n`;
  const app = project({
    'lib/one.d': `/* module wrong; */ module pack.first; import two;\n${says('a')}`,
    'two.d': `import pack.first;\n${says('b')}`,
    'main.d': 'import pack.first, two, core.stdc.stdio;\nvoid main() { printf("%d%d", a(), b()); }\n',
    'pgokit.toml': override('lib/*.d', 'add = ["-d-version=X"]\nwithout = ["gvn", "loop-vectorize"]'),
  });
  expect(ids(await app.pgokit('exec', '--', build))).toEqual([]);
  expect(await app.sh('./app')).toBe('10');
});

test('a crate is named as in Cargo.toml, and a changed override builds it again', async () => {
  const app = project({
    'Cargo.toml': '[package]\nname = "my-app"\nversion = "0.1.0"\nedition = "2021"\n',
    'src/main.rs': 'fn main() { print!("{}", cfg!(debug_assertions)); }\n',
    'pgokit.toml': '',
  });
  await app.pgokit('exec', '--', 'cargo build --release -q');
  expect(await app.sh('target/release/my-app')).toBe('false');
  app.write({
    'pgokit.toml': override('my-app', 'add = ["-Cdebug-assertions=on"]\nwithout = ["gvn", "slp-vectorizer"]'),
  });
  expect(ids(await app.pgokit('exec', '--', 'cargo build --release -q'))).toEqual([]);
  expect(await app.sh('target/release/my-app')).toBe('true');
});

test.each([
  ['gcc', '-ftree-vectorize'],
  ['gcc-11', 'tree-loop-vectorize'],
  ['clang-14', 'loop-vectorize'],
  ['clang-22', '-fvectorize'],
])('%s keeps the last level, less %s', async (compiler, name) => {
  const app = project({ 'a.c': LOOP, 'b.c': LOOP, 'pgokit.toml': override('a.c', `without = ["${name}"]`) });
  const ran = await app.pgokit(
    'exec',
    '--',
    `${compiler} -O0 -O3 -S a.c b.c && ${compiler} -O3 -O0 -S a.c -o plain.s`,
  );
  expect(ids(ran)).toEqual([]);
  expect(app.read('b.s')).toMatch(/xmm|\.4s/);
  expect(app.read('a.s')).not.toMatch(/xmm|\.4s|\(%rbp\)/);
  const { explanation } = JSON.parse((await app.pgokit('explain', 'a.c', '--json')).stdout);
  expect(explanation.compiles.map(({ changes }) => changes.length)).toEqual([1, 0]);
});

test.each(['clang-14', 'clang-22'])('%s really leaves the work of an LLVM pass out', async (compiler) => {
  const app = project({ 'a.c': RELOAD, 'b.c': RELOAD });
  app.write({ 'pgokit.toml': override('a.c', 'without = ["gvn"]') + override('a.c', 'without = ["gvn"]') });
  const { stderr } = await app.pgokit('exec', '--', `${compiler} -O2 -Rpass=gvn -c a.c b.c`);
  expect(stderr).toMatch(/b\.c.*load.* eliminated/);
  expect(stderr).not.toMatch(/a\.c.*eliminated/);
});

test.each(['clang-14', 'clang-22'])(
  '%s takes the switches of all passes at once, and the program works',
  async (compiler) => {
    const names = LLVM_PASSES.flatMap(({ name, ownSwitch }) =>
      ownSwitch || compiler === 'clang-22' ? name : [],
    );
    const app = project({
      ...C_PROGRAM,
      'pgokit.toml': override('work.c', `without = ${JSON.stringify(names)}`),
    });
    expect(ids(await app.pgokit('exec', '--', compileAll(compiler)))).toEqual([]);
    expect(await app.sh('./app')).toBe(await app.sh(`${compileAll(compiler)} && ./app`));
  },
);

test('what can do nothing is reported, and hardening stays', async () => {
  const app = project({
    'src/a.c': 'void use(char *); void f(void) { char text[64]; use(text); }\n',
    'pgokit.toml':
      override(
        'src/a.c',
        'when = { compiler = "gcc" }\nwithout = ["-ftree-pree", "-fstack-protector-strong", "-funswitch-loops"]',
      ) +
      override('src/a.c', 'when = { compiler = "clang" }\nwithout = ["gvm"]') +
      override('a.c', 'pgo = false'),
  });
  const { said } = await app.pgokit(
    'exec',
    '--',
    'gcc -O2 -fstack-protector-strong -S src/a.c && clang-22 -O2 -c src/a.c',
  );
  expect(said).toMatch(/override-unknown.*-ftree-pree.*\n.*Did you mean -ftree-pre\?/);
  expect(said).toMatch(/override-unknown.*gvm.*\n.*Did you mean gvn\?/);
  expect(said).toMatch(/override-unknown.*hardening/);
  expect(said).toMatch(/override-no-effect.*-funswitch-loops/);
  expect(said).toMatch(/override-unmatched.*override 3.*\n.*Did you mean src\/a\.c\?/);
  expect(app.read('a.s')).toContain('__stack_chk_fail');
});

test('MSVC gets its level without /Og for one source of several, and its files are skipped with advice', async () => {
  const app = project({
    ...C_PROGRAM,
    'bin/cl': `#!/bin/sh\necho 'Microsoft (R) C/C++ Optimizing Compiler Version 19.36.32532 for ARM64' >&2\ncase "$*" in *.c*) echo "$*" >>"$SCRATCH/calls" ;; esac\n`,
    'pgokit.toml': override('work.c', 'when = { compiler = "msvc", arch = "aarch64" }\nwithout = ["/Og"]'),
  });
  app.env.PATH = `${app.path('bin')}:${app.env.PATH}`;
  await app.pgokit('exec', '--', 'cl /c /O2 /Ob1 /Gw main.c work.c');
  expect(app.read('../calls').split('\n')).toEqual([
    '/O2 /Ob1 /Gw /c /Fomain.obj main.c',
    '/Gw /c /Fowork.obj work.c /Od /Oi /Ot /Oy /Ob1 /GF /Gy',
    '',
  ]);
  expect((await app.fails('nothing-to-profile', 'instrument', '--', 'cl /c /O2 main.c')).detail).toContain(
    'clang-cl',
  );
});
