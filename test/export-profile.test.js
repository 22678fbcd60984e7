import { expect, test } from 'vitest';
import { exercise, hotFunction, mainWith } from './support/programs.js';
import { project } from './support/project.js';

/** A static function's counts go by the paths of its object and of the file that defines it. */
const withStatic = (name) => ({
  [`src/${name}.h`]: hotFunction(`${name}_inner`, 'static'),
  [`src/${name}.c`]: `#include "${name}.h"
    ${hotFunction(`${name}_own`, 'static')}
    unsigned ${name}(unsigned n) { return ${name}_inner(n) + ${name}_own(n + 1); }\n`,
});
const PARTS = ['below', 'absolute', 'linked'];

const SOURCES = {
  'main.c': mainWith(
    PARTS.map((name) => exercise(name)).join('\n'),
    PARTS.map((name) => `unsigned ${name}(unsigned);`).join('\n'),
  ),
  ...Object.assign({}, ...PARTS.map(withStatic)),
  'build.sh': `#!/bin/sh -e
compile() { $CC -O2 -ffunction-sections -Wall -Werror $PGO "$@"; }
(cd src && compile -c below.c -o ../below.o)
compile -c "$PWD/src/absolute.c" -o "$PWD/absolute.o"
compile -r below.o absolute.o -o both.o
compile main.c src/linked.c both.o -o app -Wl,-Map=app.map
`,
};

test.each(['gcc', 'clang-22'])(
  'a profile exported for %s applies in another checkout, with no pgokit',
  async (CC) => {
    const trained = project(SOURCES, { env: { CC } });
    await trained.optimizes('--build', './build.sh', '--train', './app', '--save-profile', '../saved');
    const app = trained.checkout('other');
    const exporting = ['export', 'profile', '--profile', '../saved', '--compiler', CC, '--out', 'exported'];
    const asking = ['flags', '--phase', 'optimize', '--profile', '../saved', '--compiler', CC];
    for (const command of [exporting, exporting, asking]) {
      await app.sh('./build.sh', { PGO: (await app.pgokit(...command)).stdout });
      app.expectHot('app.map', ...PARTS.flatMap((name) => [`${name}_inner`, `${name}_own`]));
      app.expectPlain('app');
    }

    const [file] = JSON.parse((await app.pgokit(...exporting, '--json')).stdout).exported.files;
    app.write({ [file]: "the user's own" });
    expect((await app.exits(1, ...exporting)).said).toContain('bad-destination');
    expect(app.read(file)).toBe("the user's own");
    const other = CC === 'gcc' ? 'clang-22' : 'gcc';
    expect((await app.exits(1, ...exporting.with(5, other))).said).toMatch(/profile-unused.*trained with/);
  },
);
