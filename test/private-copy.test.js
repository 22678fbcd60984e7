import fs from 'node:fs';
import { expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config, makefile } from './support/programs.js';
import { OUT, project } from './support/project.js';

const COMMIT = 'git -c user.name=test -c user.email=test@example.invalid commit -qm';

test('`root` serves a project that reaches into .., and git describes the copy as it does the original', async () => {
  const top = project({
    README: 'outside the root',
    'code/shared/work.c': C_PROGRAM['work.c'],
    'code/tool/main.c': C_PROGRAM['main.c'],
    'code/tool/pgokit.toml': `root = ".."
build = "cd tool && git describe --tags --dirty >version && git tag from-the-build && cc -O2 main.c ../shared/work.c -o app"
artifacts = ["tool/app", "tool/version"]
[[train]]
run = "tool/app"`,
  });
  await top.sh(`git init -q && git add . && ${COMMIT} first && git tag v1.2`);
  const before = top.fingerprint();
  await top.sh('cd code/tool && "$PGOKIT" run --no-measure');
  expect(top.read(`code/tool/${OUT}/tool/version`)).toBe('v1.2\n');
  expect(JSON.parse(top.read('code/tool/.pgokit/result.json')).units.map(({ source }) => source)).toEqual([
    'shared/work.c',
    'tool/main.c',
  ]);
  expect(top.fingerprint()).toEqual(before);
  expect(await top.sh('git status --porcelain')).toBe('');
});

test('nothing is written through a symlink', async () => {
  const app = project({
    ...C_PROGRAM,
    'data/log': 'mine',
    '../outside/log': 'mine',
    '../outside/result': 'mine',
  });
  fs.symlinkSync(app.path('data'), app.path('absolute'));
  fs.symlinkSync('../outside', app.path('relative'));
  fs.symlinkSync('../outside/result', app.path('app.map'));
  fs.symlinkSync('../outside/new', app.path('dangling'));
  fs.symlinkSync('..', app.path('up'));
  fs.mkdirSync(app.path('.pgokit/logs'), { recursive: true });
  fs.symlinkSync('../../outside/result', app.path('.pgokit/result.json'));
  const build = `grep -q mine relative/log && echo theirs | tee absolute/log relative/log dangling && grep -q theirs data/log && ${compileAll('cc')}`;
  await app.pgokit('run', '--no-measure', '--build', build, '--train', './app');
  expect(['data/log', '../outside/log', '../outside/result'].map((name) => app.read(name))).toEqual([
    'mine',
    'mine',
    'mine',
  ]);

  await app.sh('rm -r .pgokit/out && ln -s ../../outside .pgokit/out');
  await app.fails('unsafe-folder', 'run', '--build', build, '--train', './app');
  await app.pgokit('clean');
  expect(fs.readdirSync(app.path('../outside'))).toEqual(['log', 'result']);
});

test('edits during a run do not reach its later builds', async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': config(`${compileAll('cc')} && echo broken >"$SCRATCH/project/work.c"`),
  });
  expect((await app.pgokit('run', '--no-measure')).result.match).toBe(1);
});

test('the copy keeps times, modes and ignored files, and follows exclude, include and clean', async () => {
  const checks = [
    'test -x generated',
    'test generated -ot main.c',
    'test ! -e huge',
    'test -e cache/seed',
    'test ! -e cache/junk',
    'test ! -e stamp',
  ];
  const app = project({
    ...C_PROGRAM,
    '.gitignore': 'generated\n',
    generated: '#!/bin/sh\n',
    stamp: '',
    'huge/video': '',
    'cache/CACHEDIR.TAG': 'Signature: 8a477f597d28d172789f06886806bc55',
    'cache/seed': '',
    'cache/junk': '',
    'pgokit.toml': config(
      [...checks, compileAll('cc')].join(' && '),
      undefined,
      'exclude = ["huge/"]\ninclude = ["cache/seed"]\nclean = "rm stamp"',
    ),
  });
  await app.sh('touch -d 2001-01-01 generated');
  expect((await app.optimizes()).result.status).toBe('ok');
});

test('an archive that the build reuses is noticed', async () => {
  const app = project({ ...C_PROGRAM, Makefile: makefile('cc') });
  await app.sh('make');
  await app.optimizes(
    '--build',
    '[ -e libwork.a ] || make libwork.a; cc -O2 main.c libwork.a -o app',
    '--train',
    './app',
  );
  expect(app.diagnostic('reused-binary').message).toContain('libwork.a(work.o)');
});

test('a config with a byte order mark, CRLF and accents gives the same result as a clean one', async () => {
  const clean = config(compileAll('cc'), 'name = "café"\nrun = """\n./app\n./app\n"""');
  const app = project({ ...C_PROGRAM, 'pgokit.toml': clean });
  const { result } = await app.optimizes();
  app.write({ 'pgokit.toml': `\ufeff${clean.replaceAll('\n', '\r\n')}` });
  expect((await app.optimizes()).result).toMatchObject({
    workloads: result.workloads,
    artifacts: result.artifacts,
  });
  expect(result.workloads[0].name).toBe('café');
});
