import fs from 'node:fs';
import { expect, test } from 'vitest';
import { needs } from './support/needs.js';
import { C_PROGRAM, compileAll, config, exercise, mainWith, makefile } from './support/programs.js';
import { CLI, OUT, project, until } from './support/project.js';

const BUILD = ['--build', compileAll('cc')];
const sleepers = (app) => app.sh('pgrep -c -r RSD -f "sleep 600; : $SCRATCH" || true');

test('a failed build gives its command, its status, the telling part of its log and the path of the log', async () => {
  const app = project(C_PROGRAM);
  const error = await app.fails(
    'build-failed',
    'run',
    '--build',
    'seq 500; cc -O2 main.c -o app; status=$?; seq 500; exit $status',
    '--train',
    './app',
  );
  expect(error.message).toMatch(/cc -O2 main\.c -o app.* status 1 .*\.pgokit\/logs\/baseline\.log/);
  expect(error.detail).toContain("undefined reference to `work'");
  expect(error.detail.split('\n').length).toBeLessThan(20);
  expect(app.read('.pgokit/logs/baseline.log')).toContain('\n250\n');
  expect(app.has(OUT)).toBe(false);
});

test.each([
  [
    'workload-failed',
    [...BUILD, '--train', './app && echo out of memory >&2 && exit 73'],
    /73[^]*out of memory/,
  ],
  ['no-compiler-seen', ['--build', 'cp /bin/true app', '--train', './app'], /PGOKIT_LAUNCHER/],
  ['test-failed', [...BUILD, '--train', './app', '--test', 'exit 4'], /status 4/],
  ['package-failed', [...BUILD, '--train', './app', '--config', 'package.toml'], /status 5/],
  ['no-artifacts', [...BUILD, '--train', './app', '--artifact', 'ap'], /It made:\\napp/],
  ['bad-response-file', ['--build', 'cc @ping || true', '--train', './app'], /@ping -> @pong -> @ping/],
  ['writes-outside', ['--build', 'cc -c main.c -o "$SCRATCH/main.o"', '--train', 'true'], /main\.o/],
  [
    'nothing-to-profile',
    ['--build', 'cc -O2 -fprofile-generate main.c work.c -o app', '--train', './app'],
    /profile flag of its own/,
  ],
])('%s ends with its cause, and delivers nothing', async (id, args, cause) => {
  const app = project({ ...C_PROGRAM, ping: '@pong', pong: '@ping', 'package.toml': 'package = "exit 5"' });
  const before = app.fingerprint();
  expect(JSON.stringify(await app.fails(id, 'run', '--no-measure', ...args))).toMatch(cause);
  expect(app.result()).toMatchObject({ status: 'failed', delivered: null });
  expect(app.has(OUT)).toBe(false);
  expect(app.fingerprint()).toEqual(before);
});

test('a build that writes outside the project is stopped before anything is instrumented', async () => {
  const app = project(C_PROGRAM);
  await app.fails(
    'writes-outside',
    'run',
    '--build',
    'cc -O2 main.c work.c -o "$SCRATCH/app"',
    '--train',
    '"$SCRATCH/app"',
  );
  expect(app.has('../app')).toBe(false);
});

/** A program that knows which build it is: 1 in the baseline, and 3 in the optimized one. */
const changesBetweenBuilds = (body, train) =>
  project({
    ...C_PROGRAM,
    'main.c': mainWith(`${exercise()} ${body}`),
    'pgokit.toml': config(
      `echo >>"$SCRATCH/builds" && ${compileAll('cc', '-DBUILD=$(wc -l <"$SCRATCH/builds")')}`,
      train,
    ),
  });

test.each([
  ['output', 'printf("%d\\n", BUILD);', '', /line 2, baseline: +1\\nline 2, optimized: 3/],
  ['status', 'return BUILD == 3;', 'verify = "status"', /status 1/],
  ['file', 'fprintf(fopen("answers.csv", "w"), "%d", BUILD);', 'outputs = ["*.csv"]', /answers\.csv differs/],
  [
    'unwritten file',
    'if (BUILD < 3) fputs("same", fopen("old.txt", "w"));',
    'outputs = ["old.txt"]',
    /old\.txt differs/,
  ],
])('a build with another %s is not delivered', async (_, body, keys, cause) => {
  const app = changesBetweenBuilds(body, `run = "./app"\n${keys}`).write({ 'old.txt': 'same' });
  expect(JSON.stringify(await app.fails('output-differs', 'run', '--no-measure'))).toMatch(cause);
  expect(app.has(OUT)).toBe(false);
});

test("output that varies by itself leaves the status to compare, and that is said; a build's own path is no difference", async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': config(compileAll('cc'), 'run = "./app; date +%N"\n[[bench]]\nrun = "./app; pwd"'),
  });
  const { result } = await app.optimizes();
  expect(result.diagnostics).toMatchObject([
    { id: 'output-varies', message: expect.stringContaining('./app; date') },
  ]);
});

test('instrumented code that a cache of the build brings back is not delivered', async () => {
  const build = `${compileAll('cc')}; if [ -e "$SCRATCH/cached" ]; then base64 -d "$SCRATCH/cached" >app; elif grep -q GCOV_PREFIX app; then base64 app >"$SCRATCH/cached"; fi`;
  await project({ ...C_PROGRAM, 'pgokit.toml': config(build) }).fails(
    'still-instrumented',
    'run',
    '--no-measure',
  );
});

test.each(['gcc', 'clang-22'])(
  'a wrapper of %s that drops the profile flags is caught by the probe, in the first build',
  async (compiler) => {
    const wrapper = `#!/bin/bash\nfor word; do [[ $word == -fprofile*use* ]] || kept+=("$word"); done\nexec /usr/bin/${compiler} "\${kept[@]}"\n`;
    const app = project({ ...C_PROGRAM, 'bin/cc': wrapper });
    app.env.PATH = `${app.path('bin')}:${app.env.PATH}`;
    await app.fails('profile-ignored', 'run', ...BUILD, '--train', './app');
    expect(fs.readdirSync(app.path('.pgokit/logs'))).toEqual(['baseline.log']);
  },
);

test('doctor proves each compiler, and names the package of a missing part', async () => {
  const app = project({ 'bin/clang': '#!/bin/sh\nexec /usr/bin/clang-14 -resource-dir="$SCRATCH" "$@"\n' });
  const { checkups } = JSON.parse(
    (await app.pgokit('doctor', '--json', 'gcc', 'clang-14', 'ldc2', 'clang-22', 'rustc')).stdout,
  );
  expect(checkups.map(({ works, format }) => works && format)).toEqual([
    'gcov-B22*',
    'llvm-8',
    'llvm-8',
    'llvm-10',
    'llvm-10',
  ]);
  expect((await app.exits(1, 'doctor', 'bin/clang')).said).toMatch(/runtime-missing[^]*libclang-rt-14-dev/);
});

test('a second run in the same project is refused, and Ctrl-C stops every child of the first', async () => {
  const app = project(C_PROGRAM);
  const first = app.start(CLI, [
    'run',
    '--build',
    `sh -c "trap '' INT TERM; sleep 600; : $SCRATCH" & touch "$SCRATCH/started"; wait`,
    '--train',
    'true',
  ]);
  await until(() => app.has('../started'));
  expect((await app.exits(1, 'run', ...BUILD, '--train', './app')).said).toContain('already running');
  first.child.kill('SIGINT');
  expect((await first.done).status).toBe(130);
  expect(await sleepers(app)).toBe('0\n');
  app.diagnostic('interrupted');
});

test('when pgokit is killed, its build goes with it', async () => {
  const app = project(C_PROGRAM);
  const { child } = app.start(CLI, [
    'run',
    '--build',
    `cc -c work.c; touch "$SCRATCH/started"; sh -c "sleep 600; : $SCRATCH"`,
    '--train',
    'true',
  ]);
  await until(() => app.has('../started'));
  child.kill('SIGKILL');
  await until(async () => (await sleepers(app)) === '0\n');
  expect(app.result().status).toBe('failed');
});

test('after a kill at any moment, the delivery is whole and the next run works', async () => {
  // A run that is to be killed cannot end first.
  const packaging = `package = 'test -z "$TO_BE_KILLED" || sleep 600; touch "$PGOKIT_OUT/packaged"'`;
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': config(compileAll('cc'), undefined, packaging),
  });
  const before = app.fingerprint();
  await app.optimizes();
  const stages = [
    'copy',
    'baseline build',
    'instrumented build',
    'training',
    'optimized build',
    'verify',
    'deliver',
  ];
  for (const [index, stage] of stages.entries()) {
    const { child, done } = app.start(CLI, ['run', '--no-measure'], { TO_BE_KILLED: '1' });
    child.stderr.on('data', (text) => text.includes(`${stage}...`) && child.kill('SIGKILL'));
    expect((await done).signal, stage).toBe('SIGKILL');
    if (app.has(`${OUT}/app`)) app.expectPlain(`${OUT}/app`);
    await app.pgokit('run', '--no-measure', ...(index % 2 ? ['--resume'] : []));
    app.expectHot(`${OUT}/app.map`, 'work');
    expect(fs.readdirSync(app.path(OUT))).toEqual(['app', 'app.map', 'packaged']);
  }
  expect(app.fingerprint()).toEqual(before);
});

test.each([
  [['run'], /no build command/],
  [['run', '--build', 'make'], /nothing to train on/],
  [['run', '--min-match', '90'], /from 0 to 1/],
  [['run', '--biuld', 'make'], /Did you mean --build/],
  [['run', '--build', 'make', '--train', 'true', '--artifact', '../../app'], /neither inside the root/],
  [['train', '--shard', '0/2'], /I\/N/],
  [['run', '--config', 'misspelled.toml'], /misspelled\.toml:3: `trian`[^]*Did you mean `train`/],
])('pgokit %j is wrong usage', async (args, message) => {
  const app = project({ 'misspelled.toml': 'build = "make"\n\n[[trian]]\nrun = "./app"\n' });
  expect((await app.exits(2, ...args)).said).toMatch(message);
});

test('a full disk is named as the cause, and an earlier result does not pass for the new one', async () => {
  needs('namespaces');
  const app = project({ ...C_PROGRAM, Makefile: makefile('cc'), 'pgokit.toml': config('make') });
  app.write({
    '../fill.sh': `mkdir ../small && mount -t tmpfs -o size=3m tmpfs ../small && cp * ../small && cd ../small
"$PGOKIT" run --quiet --no-measure && ! cat /dev/zero >.pgokit/filler
"$PGOKIT" run --quiet --no-measure 2>&1
grep -s '"status": "ok"' .pgokit/result.json
rm .pgokit/filler && .pgokit/out/app >/dev/null && "$PGOKIT" run --quiet --no-measure && echo recovered`,
  });
  const said = await app.sh('unshare -Ucm --keep-caps sh ../fill.sh');
  expect(said).toMatch(/The disk that holds .*small is full[^]*recovered/);
  expect(said).not.toContain('"ok"');
});

test('scratch folders that a killed run left are removed after a week', async () => {
  const app = project({ ...C_PROGRAM, Makefile: makefile('cc'), 'pgokit.toml': config('make') });
  const make = (age) =>
    app.sh(
      `mkdir -p /tmp/pgokit-$(id -u) && left=$(mktemp -d /tmp/pgokit-$(id -u)/broker-XXXXXX) && touch -d '${age}' $left && printf $left`,
    );
  const [old, recent] = [await make('8 days ago'), await make('6 days ago')];
  await app.optimizes();
  expect([app.has(old), app.has(recent)]).toEqual([false, true]);
  await app.sh(`rmdir ${recent}`);
});

test("the copies of a project that is gone are removed, unless it may be another container's", async () => {
  const [gone, elsewhere, app] = [1, 2, 3].map(() =>
    project({ ...C_PROGRAM, 'pgokit.toml': config(compileAll('cc')) }),
  );
  const projects = `${app.scratch}/cache/pgokit/projects`;
  for (const each of [gone, elsewhere, app]) each.env.XDG_CACHE_HOME = `${app.scratch}/cache`;
  await elsewhere.optimizes();
  await app.sh(`echo '"another host"' >"$(echo ${projects}/*/view.json)"`);
  await gone.optimizes();
  await app.sh(`rm -r ${gone.root} ${elsewhere.root}`);
  await app.optimizes();
  const origins = await app.sh(`cat ${projects}/*/origin.json`);
  expect([gone, elsewhere].map(({ root }) => origins.includes(root))).toEqual([false, true]);
});

test('a profile is saved only once its build has passed every gate', async () => {
  const train = `run = './app; if [ -e "$SCRATCH/miscompiles" ]; then grep -c text.hot app.map || true; fi'`;
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': `${config(compileAll('cc'), train)}\n[measure]\ntime = "1s"`,
  });
  const saved = () => ['../saved', '.pgokit/profile'].map((folder) => app.read(`${folder}/profile.json`));
  const SAVING = ['--save-profile', '../saved', '--cure-budget', '0'];
  await app.optimizes(...SAVING);
  const committed = saved();

  app.edit('work.c', 'x + 11', 'x > 5 ? x + 12 : x').write({ '../miscompiles': '' });
  await app.fails('output-differs', 'run', '--no-measure', ...SAVING);
  expect(saved()).toEqual(committed);

  await app.sh('rm ../miscompiles');
  await app.fails('speedup-too-low', 'run', '--min-speedup', '50', ...SAVING);
  expect(saved()).toEqual(committed);

  await app.optimizes(...SAVING);
  expect(saved()[0]).toBe(saved()[1]);
  expect(saved()[0]).not.toBe(committed[0]);
});
