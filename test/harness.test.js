// The speed-up is that of what is delivered, and not of the program that drives it.
import { expect, test } from 'vitest';
import { exercise, hotFunction, mainWith } from './support/programs.js';
import { OUT, project } from './support/project.js';

/** A file's part in the score: `gain` if it was compiled with a profile, and otherwise 1. */
const partOf = (name, gain) => `int ${name}(void) { return PROFILED ? ${gain} : 1; }\n`;

/** The library is twice as fast with a profile, and its driver five times. */
function driven(build, top) {
  const app = project({
    'work.c': hotFunction() + partOf('library', 2),
    'main.c': mainWith(
      `${exercise()} printf("score %d00\\n", library() * driver());`,
      `int library(void);\n${partOf('driver', 5)}`,
    ),
    'bin/cc':
      '#!/bin/sh\ncase "$*" in *profile-use*) n=1 ;; *) n=0 ;; esac\nexec /usr/bin/gcc -DPROFILED=$n "$@"\n',
    'pgokit.toml': `build = "${build}"\n${top}\n[[train]]\nrun = "./driver"\nverify = "status"
metric = { pattern = 'score (\\d+)', better = "higher" }\n[measure]\ntime = "50ms"\n`,
  });
  app.env.PATH = `${app.path('bin')}:${app.env.PATH}`;
  return app;
}

const SHARED =
  'cc -O2 -shared -fPIC work.c -o libwork.so && cc -O2 main.c -L. -lwork -Wl,-rpath,$PWD -o driver';
const STATIC = 'cc -O2 -c work.c && ar rcs libwork.a work.o && cc -O2 main.c libwork.a -o driver';

test.each([
  ['a shared library', SHARED, 'artifacts = ["libwork.so"]', 2, /driver, .* with the baseline's/],
  ['a static library', STATIC, 'artifacts = ["libwork.a"]', 10, /driver, .* its own gain is part/],
])('the speed-up where %s is delivered', async (_, build, top, ratio, said) => {
  const { result, stdout, stderr } = await driven(build, top).pgokit('run');
  expect(result.speedup.ratio).toBeCloseTo(ratio);
  expect(result.diagnostics.find(({ id }) => id === 'undelivered-harness')?.message ?? '').toMatch(said);
  expect(/measure +(\d+) rounds/.exec(stderr)[1]).toBe(/ over (\d+) rounds/.exec(stdout)[1]);
});

test('a recipe that changes only a program that `package` delivers is measured, and wins', async () => {
  const app = project({
    'version.c': 'int version(void) { return 1; }',
    'work.c': hotFunction(),
    'main.c': mainWith(`${exercise()} puts(system("grep -q ltrans app.map") ? "score 100" : "score 300");`),
    'pgokit.toml': `build = "cc -O0 -shared version.c -o libversion.so && cc -O2 main.c work.c -o app -Wl,-Map=app.map"
artifacts = ["libversion.so"]\npackage = 'cp app app.map "$PGOKIT_OUT"'\n[[train]]\nrun = "./app"\nverify = "status"
metric = { pattern = 'score (\\d+)', better = "higher" }\n[recipe]\nlto = "full"\n[tune]\nchange_compiler = false\n[measure]\ntime = "50ms"`,
  });
  const { result } = await app.tuneUntil(/leads[^]*full LTO[^]*x: /);
  expect(result.recipes[1]).toMatchObject({ name: 'PGO + full LTO', outcome: 'won' });
  expect(app.read(`${OUT}/app.map`)).toContain('ltrans');
});
