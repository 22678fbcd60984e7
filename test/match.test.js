// The match is that of the delivered files, and counts reach them from whichever build of their code was trained.
import { expect, test } from 'vitest';
import { C_PROGRAM, compileAll, exercise, hotFunction, mainWith, NEW_BRANCH } from './support/programs.js';
import { OUT, project } from './support/project.js';
import { calls, COUNTED, countsOf } from './support/saved-counts.js';

const warningsOf = ({ diagnostics }) =>
  diagnostics.filter(({ severity }) => severity === 'warning').map(({ id }) => id);

const manifest = (name, rest = '') =>
  `[package]\nname = "${name}"\nversion = "0.1.0"\nedition = "2021"\n${rest}\n`;
const summing = (limit) => `println!("{}", (1..${limit}).map(app::steps).sum::<u64>());`;
/** `odd` has no code of its own, but its seed is part of the symbols of `app`. */
const crate = (settings = '') => ({
  'Cargo.toml': manifest(
    'app',
    `[dependencies]\nodd = { path = "odd" }\n[[bench]]\nname = "speed"\nharness = false\n${settings}`,
  ),
  'odd/Cargo.toml': manifest('odd', '[features]\nextra = []'),
  'odd/src/lib.rs': `#[inline(never)] pub fn count_while<T: Copy>(mut n: T, f: impl Fn(T) -> Option<T>) -> u64 {
    let mut count = 0;
    while let Some(next) = f(n) { n = next; count += 1; }
    count
}`,
  'src/lib.rs': `#[inline(never)] pub fn steps(n: u64) -> u64 {
    1 + odd::count_while(n, |n| if n < 2 { None } else if n % 2 == 0 { Some(n / 2) } else { Some(n * 3 + 1) })
}
#[test] fn many() { assert!((1..9000).map(steps).sum::<u64>() > 0); }`,
  'src/main.rs': `fn main() { ${summing(5000)} }`,
  'benches/speed.rs': `fn main() { ${summing(9000)} }`,
  'pgokit.toml': `build = "cargo rustc --release --offline --bin app -- -Clink-arg=-Wl,-Map=app.map"
artifacts = ["target/release/app", "app.map"]\n`,
});
const BENCH = 'cargo bench -q --offline --bench speed';

test.each([
  ['a bench under `panic = "abort"`', '[profile.release]\npanic = "abort"', [BENCH]],
  [
    "the program, and a bench with a dev-dependency's feature",
    '[dev-dependencies]\nodd = { path = "odd", features = ["extra"] }',
    ['target/release/app', BENCH],
  ],
  ['unit tests in a release build', '', ['cargo test -q --offline --release --lib']],
])('the delivered crate gets the counts of %s', async (_, settings, workloads) => {
  const app = project(crate(settings));
  await app.optimizes('--min-match', '0.99', ...workloads.flatMap((run) => ['--train', run]));
  app.expectHot(`${OUT}/app.map`, 'count_while');
});

test('training on a debug build fails, and names --release', async () => {
  const app = project(crate());
  const { fix } = await app.fails(
    'match-too-low',
    'run',
    '--no-measure',
    '--min-match',
    '0.9',
    '--train',
    'cargo test -q --offline --lib',
  );
  expect(fix).toContain('--release');
});

test.each(['gcc', 'clang-22'])(
  '%s: an untrained second build of a source gets the counts of its unchanged functions',
  async (cc) => {
    const app = project({ 'module.c': hotFunction() + mainWith(`EXTRA ${exercise()}`) });
    const build = (name, extra) =>
      `${cc} -O2 -ffunction-sections '-DEXTRA=${extra}' module.c -o ${name} -Wl,-Map=${name}.map`;
    app.write({
      'build.sh': `${build('old', '')}\n${build('new', 'while (count-- > 3) puts(*words++);')}\n`,
    });
    const { result } = await app.optimizes(
      '--build',
      'sh -e build.sh',
      '--train',
      './old',
      '--artifact',
      '{old,new}*',
    );
    app.expectHot(`${OUT}/new.map`, 'work');
    expect(result.lost.map((each) => each.function)).toEqual(['main']);
  },
);

test.each([
  ['note', exercise()],
  ['warning', 'work(1);'],
])('the loss of an untrained variant is a %s, and blames no change of flags', async (severity, work) => {
  const app = project({
    'module.c': hotFunction() + mainWith('drive(); EXTRA', `void drive(void) { ${work} }`),
    'build.sh': `gcc -O2 -fno-inline -DEXTRA= module.c -o old
gcc -O2 -fno-inline '-DEXTRA=while (count-- > 3) puts(*words++);' module.c -o new\n`,
  });
  await app.optimizes('--build', 'sh -e build.sh', '--train', './old', '--artifact', '{old,new}');
  expect(app.diagnostic('variant-untrained')).toMatchObject({ severity });
  expect(app.diagnostic('stale-function')).toMatchObject({ severity });
  expect(warningsOf(app.result())).not.toContain('flags-differ');
});

test.each(['rules.c', 'rules.inc'])(
  'a generator that reorders %s is reported, and a build date is not',
  async (file) => {
    const app = project({
      'main.c': mainWith(
        exercise(),
        `#include "date.h"\n${file.endsWith('.inc') ? `#include "${file}"` : ''}`,
      ),
      'generate.sh': `echo >>"$SCRATCH/builds"; n=$(wc -l <"$SCRATCH/builds"); echo "#define DATE $n" >date.h
rule() { echo "if (n % $1 == 0) return n / $1;"; }
{ echo 'unsigned work(unsigned n) {'; rule $((5 + n % 2 * 6)); rule $((11 - n % 2 * 6)); echo 'return 0; }'; } >${file}\n`,
    });
    await app.pgokit(
      'run',
      '--no-measure',
      '--build',
      'sh generate.sh && gcc -O2 *.c -o app',
      '--train',
      './app',
    );
    expect(app.diagnostic('generated-source-differs').message).toContain(`generated ${file} differently`);
  },
);

test.each([
  ['gcc', ''],
  ['clang-22', '-fno-plt -Wl,-z,now'],
])(
  '%s: a library keeps the counts of a worker that its uninstrumented host ends with _exit',
  async (cc, flags) => {
    const app = project({
      ...COUNTED,
      '../host.c': `#include <dlfcn.h>\n#include <sys/wait.h>\n#include <unistd.h>
int main(void) {
  void *library = dlopen("./libwork.so", RTLD_NOW);
  unsigned (*work)(unsigned) = (unsigned (*)(unsigned))dlsym(library, "work");
  ${calls(5)} if (!fork()) { ${calls(9)} _exit(0); } wait(0);
  dlclose(library);
  _exit(0);
}`,
    });
    await app.sh(`gcc ${flags} ../host.c -o ../host -ldl`);
    await app.pgokit('instrument', '--', `${cc} -O2 -fPIC -shared work.c -o libwork.so`);
    await app.pgokit('train', '--', '../host');
    expect(countsOf(app, 'work')).toEqual([14]);
  },
);

test('a stale profile says how old it is, and blames no flag that cannot change the code', async () => {
  const app = project(C_PROGRAM);
  const commit = 'git -c user.name=a -c user.email=a@example.com commit -qam change';
  const trained = await app.sh(`git init -q && git add . && ${commit} && git rev-parse --short=12 HEAD`);
  await app.optimizes('--build', compileAll('gcc'), '--train', './app', '--save-profile', '../saved');
  await app.edit('work.c', ...NEW_BRANCH).sh(commit);
  const optimize = (flags) => app.pgokit('optimize', '--profile', '../saved', '--', compileAll('gcc', flags));

  const { result } = await optimize('-Wall -g -pipe -fdiagnostics-color=never');
  expect(warningsOf(result)).toEqual(['stale-function', 'source-changed']);
  expect(app.diagnostic('stale-function').message).toContain(`commit ${trained.trim()}, 1 commit ago`);
  await optimize('-Wall -Wp,-DNEW');
  expect(app.diagnostic('flags-differ').message).toContain('(now -Wp,-DNEW)');
});
