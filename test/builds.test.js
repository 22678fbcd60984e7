import { expect, test } from 'vitest';
import { C_PROGRAM, config, makefile } from './support/programs.js';
import { OUT, project } from './support/project.js';

test.each(['gcc', 'gcc-11', 'clang-14', 'clang-22'])(
  'make with %s, in a built tree with a space in its path',
  async (compiler) => {
    const app = project(
      { ...C_PROGRAM, Makefile: makefile(compiler), 'pgokit.toml': config('make -j2') },
      { name: 'my café' },
    );
    await app.sh('make');
    const { result } = await app.optimizes();
    app.expectHot(`${OUT}/app.map`, 'work');
    app.expectPlain(`${OUT}/app`);
    expect(await app.sh(`${OUT}/app`)).toBe(await app.sh('./app'));
    expect(result).toMatchObject({
      status: 'ok',
      delivered: 'optimized',
      match: 1,
      speedup: null,
      diagnostics: [],
    });
    expect(result.units.map(({ source, profile }) => [source, profile])).toEqual([
      ['main.c', 'used'],
      ['work.c', 'used'],
    ]);
  },
);
