import fc from 'fast-check';
import { quote } from 'shlex';
import { expect, test } from 'vitest';
import { project } from '../../test/support/project.js';
import { redact, withSecretsOf } from '../base/redaction.ts';
import { isOrdinary } from '../base/vocabulary.ts';
import { loadProject } from '../config/project.ts';
import { flagDifference } from '../formats/unit.ts';
import { shareCommand, shareFlag, shareOutput } from './sharing.ts';

const secret = fc
  .oneof(
    fc.stringMatching(/^[a-z]{4,12}$/),
    fc.stringMatching(/^\d{4,8}$/),
    fc.stringMatching(/^-{1,2}[a-z]{2}[a-z0-9]{1,8}\d$/),
    fc.stringMatching(/^[A-Za-z0-9+/]{20,40}={0,2}$/),
    fc.stringMatching(/^Zq[ -~]{4,20}$/),
  )
  .filter((value) => !isOrdinary(value));

/** Text that does not depend on a secret can hold no part of it, and no digest. */
const expectIndependent = (share, spellings, secrets = secret) =>
  fc.assert(
    fc.property(fc.constantFrom(...spellings), secrets, (spelling, value) => {
      const spell = (each) =>
        spelling.replace(/<(.*?)@@(.*?)>/g, (_, before, after) => quote(before + each + after));
      const fill = (each) => share(spell(each).replaceAll('%%', () => each));
      expect(fill(value).replace(/'/g, '')).toBe(fill('Zq7reference').replace(/'/g, ''));
    }),
    { numRuns: 1000 },
  );

test('a shared command does not depend on a secret in it', () => {
  const { root } = project();
  const inEmptyFolder = (line) => shareCommand(line, root);
  expectIndependent(inEmptyFolder, [
    './client <-p@@>',
    './client -p <@@> --verbose',
    './client -password <@@>',
    './client <--password=@@>',
    './client admin <@@>',
    'curl -u <admin:@@> -b <session=@@> -H <Authorization: Bearer @@>',
    'curl <https://example.org/a?X-Signature=@@&b=c>',
    'MYSQL_PWD=<@@> ./client',
    'env A=<@@> ./client && export B=<@@>; make C=<@@>',
    'echo <@@> | ./app',
    'for each in <@@>; do ./app "$each"; done',
    'cc <-DPIN=@@> -D <A=@@> main.c',
    './app # <@@>',
  ]);
  expectIndependent(inEmptyFolder, ['./app <<END\n%%\nEND\n./app', "./app <<'END'\n%%"]);
  const unquoted = secret.filter((value) => /^[\w-]+$/.test(value));
  expectIndependent(
    inEmptyFolder,
    ["sh -c './app -p %%'", './app "$(echo %%)" `echo %%`', './app <<<%%', 'case $a in b) ;; %%) ;; esac'],
    unquoted,
  );
});

test.each([
  ['./app one', './app one'],
  ['./app --level=9 -j4 --frobnicate', './app --level=9 -j4 ***'],
  [
    './app --frobnicate 500 <data/words.lst >/dev/null 2>&1',
    './app --frobnicate 500 <data/words.lst >/dev/null 2>&1',
  ],
  ['./app data/*.txt absent.lst --password test', './app data/*.txt *** --password ***'],
  [
    'cd build &&\n  cmake -DCMAKE_BUILD_TYPE=Release -DDSN=x9y8 ..\nmake',
    'cd build && cmake -DCMAKE_BUILD_TYPE=Release -DDSN=*** ..; make',
  ],
  ['MYSQL_PWD=a1b2 time mysql -u admin:a1b2 "$QUERY" | wc', 'MYSQL_PWD=*** time mysql -u *** "$QUERY" | wc'],
  ['gcc -O2 -ffunction-sections -DN=4711 main.c', 'gcc -O2 -ffunction-sections -DN=*** main.c'],
])('%j is shared as %j', (line, shared) => {
  const { root } = project({ 'data/words.lst': '' });
  expect(shareCommand(line, root)).toBe(shared);
  expect(shareCommand(shared, root)).toBe(shared);
});

test('a bench has the name of a training workload only if it has the same command', async () => {
  const options = {
    cwd: project().root,
    train: ['./app 4711', './app 4711'],
    bench: ['./app 8154', './app 4711'],
  };
  const { train, bench } = (await loadProject(options)).config;
  expect([...train, ...bench].map(({ name }) => name)).toEqual([
    './app ***',
    './app *** (2)',
    './app *** (3)',
    './app ***',
  ]);
});

test('a shared flag does not depend on a secret in it', () => {
  expectIndependent(shareFlag, [
    ...['-DPASS=%%', '-D A="%%"', '/DA#%%', '-Wp,-DA=%%', '-Wl,--defsym=a=%%', 'without -DA=%%'],
    ...['--cfg key="%%"', '-ldflags -X main.key=%%', '-frandom-seed=%%', '-fplugin-arg-a-key=%%'],
  ]);
});

test('flags explain a mismatch as far as they can', () => {
  const before = [
    '-O2',
    '-march=x86-64-v3',
    '-DLEVEL=2',
    '-DGONE=a1b2',
    '-DPIN=123456',
    '--cfg feature="simd"',
  ];
  const after = ['-O3', '-march=znver4', '-DLEVEL=3', '-DNEW', '-DPIN=654321', '-C opt-level=3'];
  expect(flagDifference(before.map(shareFlag), after)).toEqual([
    ...['-O2', '-march=x86-64-v3', '-DLEVEL=2', '-DGONE=***', '--cfg feature="simd"'].map(
      (flag) => `no longer ${flag}`,
    ),
    ...['-O3', '-march=znver4', '-DLEVEL=3', '-DNEW', '-C opt-level=3'].map((flag) => `now ${flag}`),
  ]);
});

test("an old profile's values, variables and digests are dropped, and cause no false difference", () => {
  const old = ['-DA=a1b2', '-DB=$NODE_ENV', '-DC=#0123abcd', '-I$PREFIX/include'].map(shareFlag);
  expect(old).toEqual(['-DA=***', '-DB=***', '-DC=***', '-I***']);
  expect(flagDifference(old, ['-DA=a1b2', '-DB=production', '-DC=production', '-I/opt/include'])).toEqual([]);
});

const inProject = (work) =>
  withSecretsOf(project({ 'src/a.c': 'int main(void) { return frob(PASS); }' }).root, [], work);

test('shared output does not depend on a secret in it', () => {
  inProject(() =>
    expectIndependent(
      shareOutput,
      [
        '%%',
        '+ ./client -u admin:%% -p%%',
        'error: cannot use %% here',
        'cc -O2 -DA=%% -c src/a.c && ./a -p%%',
        "src/a.c:1:30: error: use of undeclared identifier '%%'",
        '<command-line>: error: ‘%%’ undeclared',
        'src/a.c:1:30: note: expanded from here\n    1 | #define PASS %%',
      ],
      secret.filter((value) => !/[\s'"`]/.test(value) && !/^(frob|void)$/.test(value)),
    ),
  );
});

test.each([
  `cc -O2 -DNDEBUG -c src/a.c
../src/a.c: In function ‘main’:
../src/a.c:1:25: error: implicit declaration of function ‘frob’ [-Werror=implicit-function-declaration]
    1 | int main(void) { return frob(PASS); }
      |                         ^~~~
make: *** [Makefile:2: app] Error 1`,
  "/usr/bin/ld: a.c:(.text+0x5): undefined reference to `nowhere'\ncollect2: error: ld returned 1 exit status",
  'error[E0425]: cannot find function `frob` in this scope\n --> src/a.c:1:25',
  'Segmentation fault (core dumped)',
])('an error stays readable: %j', (output) => {
  expect(inProject(() => shareOutput(output))).toBe(output);
});

test('the terminal shows harmless values of variables, and masks the others', () => {
  const harmless = {
    TARGET: 'aarch64-linux-gnu',
    BUILD_TYPE: 'RelWithDebInfo',
    CFLAGS: '-O2 -fno-tree-pre -DA=a1b2c3d4',
  };
  const shown = (text) =>
    withSecretsOf('.', [harmless, { UPLOAD: 'x9y8z7w6', PIN: '4711' }], () => redact(text));
  expect(shown(`aarch64-linux-gnu-gcc: RelWithDebInfo failed: ${harmless.CFLAGS} x9y8z7w6 4711`)).toBe(
    'aarch64-linux-gnu-gcc: RelWithDebInfo failed: -O2 -fno-tree-pre -DA=$CFLAGS $UPLOAD $PIN',
  );
  expect(shown('cc -DAPI_KEY=\\"abc\\" https://me:abc123@example.org/ Bearer eyJh.bGci, token: 0x7b')).toBe(
    'cc -DAPI_KEY=\\"***\\" https://***@example.org/ Bearer *** token: 0x7b',
  );
});
