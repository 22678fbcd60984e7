import { expect, test } from 'vitest';
import { D_WORK, hotFunction } from './support/programs.js';
import { project } from './support/project.js';

/** The line counts of each file in an LCOV file, by its path from the root. */
function linesIn(app, file = '.pgokit/coverage/lcov.info') {
  const records = app.read(file).split('end_of_record\n').slice(0, -1);
  return Object.fromEntries(
    records.map((record) => [
      /^SF:(.*)/m.exec(record)[1].replace(`${app.root}/`, ''),
      Object.fromEntries(
        [...record.matchAll(/^DA:(\d+),(\d+)/gm)].map(([, line, count]) => [line, Number(count)]),
      ),
    ]),
  );
}

const FILES = {
  'shared.h': 'inline int twice(int n) {\n  return n * 2;\n}\nint common(int), rare(int), made(int);\n',
  'main.cpp': `#include <stdlib.h>
#include <unistd.h>
#include "shared.h"
int main(int count, char **words) {
  int sum = 0, rounds = atoi(words[1]);
  for (int n = 0; n < rounds; n++)
    sum += count > 2 ? rare(n) : common(twice(n));
  if (made(sum) == -1)
    return 1;
  _exit(0);
}
`,
  'lib/parts.cpp': `#include "../shared.h"
int common(int n) {
  return twice(n) % 7;
}
int rare(int n) {
  int sum = 0;
  for (int at = 0; at < 50; at++) sum += n % (at + 1);
  return sum;
}
`,
};

test.each(['g++', 'clang++-14', 'clang++-22 -ffile-prefix-map="$PWD"=/elsewhere'])(
  '%s counts the lines of the training alone, and tells what only the bench runs',
  async (compiler) => {
    const build = `printf 'int made(int n) {\\n  return n;\\n}\\n' >made.cpp && ${compiler} -O2 -g -Wall -Werror main.cpp "$PWD"/lib/parts.cpp made.cpp -o app`;
    const workloads =
      '[[train]]\nrun = "./app 10"\nweight = 5\n[[train]]\nrun = "./app 20"\n[[bench]]\nrun = "./app 1000 rare"\n';
    const app = project(
      { ...FILES, 'pgokit.toml': `build = ${JSON.stringify(build)}\n${workloads}` },
      { name: 'my café' },
    );
    const before = app.fingerprint();
    const { result } = await app.pgokit('coverage', '--lcov', '../lcov.info');
    expect(app.fingerprint()).toEqual(before);
    expect(app.has('.pgokit/profile')).toBe(false);
    expect(app.read('.pgokit/logs/coverage/instrumented.log')).toBe('');

    const lines = linesIn(app, '../lcov.info');
    expect(lines).toMatchObject({
      'main.cpp': { 5: 2, 7: 30, 9: 0 },
      'lib/parts.cpp': { 3: 30, 8: 0 },
      'shared.h': { 2: 60 },
      '.pgokit/coverage/generated/made.cpp': { 2: 2 },
    });
    expect(Object.keys(lines)).toHaveLength(4);
    const { reached, total } = result.coverage.lines;
    expect(await app.sh('genhtml ../lcov.info -o ../html')).toContain(`(${reached} of ${total} lines)`);

    expect(result.coverage.bench.missed).toMatchObject([
      { function: 'rare(int)', file: 'lib/parts.cpp', line: 5, train: 0 },
    ]);
    expect(result.coverage.bench.overlap).toBeLessThan(0.1);
    expect(app.diagnostic('training-unrepresentative').message).toContain('rare(int)');
  },
);

test('the overlap is the one that llvm-profdata gives', async () => {
  const main =
    '#include <stdlib.h>\nint main(int count, char **words) { for (int n = atoi(words[1]); n > 0; n--) work(n); }\n';
  const app = project({ 'app.c': hotFunction() + main });
  const { result } = await app.pgokit(
    'coverage',
    '--build',
    'clang-22 -O2 app.c',
    '--train',
    './a.out 9',
    '--bench',
    './a.out 900',
  );
  const own = await app.sh(`clang-22 -O2 -fprofile-instr-generate app.c
    for n in 9 900; do LLVM_PROFILE_FILE=$n.raw ./a.out $n; llvm-profdata-22 merge $n.raw -o $n.data; done
    llvm-profdata-22 overlap 9.data 900.data`);
  expect(`${(result.coverage.bench.overlap * 100).toFixed(3)}%`).toBe(
    /Edge profile overlap: (\S+)/.exec(own)[1],
  );
});

test('Rust and C of another LLVM are counted in two passes, and D is named as left out', async () => {
  const app = project({
    'work.c': 'int c_work(int n) {\n  return n + 1;\n}\n',
    'work.d': D_WORK,
    'main.rs': `extern "C" { fn c_work(n: i32) -> i32; }
fn main() {
    for n in 0..12 {
        if unsafe { c_work(n) } < 0 {
            println!("never");
        }
    }
}
`,
  });
  const build =
    'ldc2 -O -c work.d -of=d.o && clang-14 -O2 -fPIC -c work.c && rustc -O main.rs -Clink-arg=work.o';
  await app.pgokit('coverage', '--build', build, '--train', './main');
  expect(linesIn(app)).toMatchObject({ 'main.rs': { 2: 1, 4: 12, 5: 0 }, 'work.c': { 2: 12 } });
  expect(app.diagnostic('not-profiled').message).toMatch(/work\.d.*no line coverage/);
});

test('a workload that runs no instrumented code is named', async () => {
  const app = project({ 'app.c': 'int main(void) { return 0; }\n' });
  const error = await app.fails(
    'no-counts',
    'coverage',
    '--build',
    'gcc app.c',
    '--train',
    './a.out',
    '--bench',
    'true',
  );
  expect(error.message).toContain('[[bench]] `true`');
});
