import fs from 'node:fs';
import path from 'node:path';
import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import { needs } from './support/needs.js';
import { C_PROGRAM, compileAll, config, makefile } from './support/programs.js';
import { OUT, project, REPOSITORY, TOOLS } from './support/project.js';

test.each([
  [
    { 'Cargo.toml': '[package]', 'benches/speed.rs': '', Makefile: '' },
    /^cargo bench --no-run && cargo build --release$/,
    'cargo bench',
  ],
  [
    {
      'CMakeLists.txt': 'enable_testing()',
      'tools/CMakeLists.txt': 'add_custom_target(benchmark COMMAND x)',
    },
    /BUILD_TYPE=Release/,
    'cmake --build build --target benchmark',
  ],
  [{ 'CMakeLists.txt': 'include(CTest)' }, /^cmake/, 'ctest --test-dir build --output-on-failure'],
  [
    { 'meson.build': "benchmark('speed', app)" },
    /buildtype=release/,
    'meson test -C build --benchmark --verbose',
  ],
  [
    { 'configure.ac': '', 'tests/Makefile.am': 'TESTS = a' },
    /^autoreconf -i && \.\/configure && make/,
    'make check',
  ],
  [
    {
      'go.mod': 'module app',
      'lib/a_test.go': 'package lib\nfunc BenchmarkA(b *testing.B) {}',
      Makefile: 'help:',
    },
    /^go build -o bin\/ \.\/\.\.\.$/,
    'go test -run=NONE -bench=. ./...',
  ],
  [{ 'go.mod': 'module app', Makefile: 'help:\nbuild:\n' }, /^make build$/, undefined],
  [{ 'dub.sdl': 'name "app"' }, /^dub build --build=release --compiler=ldc2$/, undefined],
  [{ Makefile: '\ufeffrelease: app\r\nbench: app\r\n' }, /^make -j.* release$/, 'make bench'],
])('init recognizes %j', async (files, build, workload) => {
  const app = project(files);
  await app.pgokit('init');
  const written = parse(app.read('pgokit.toml'));
  expect(written.build).toMatch(build);
  expect(written.train?.[0].run).toBe(workload);
});

test('what init writes from flags runs, names no path of this machine, and is never overwritten', async () => {
  const app = project({ ...C_PROGRAM, Makefile: makefile('cc') });
  await app.pgokit('init', '--train', `./app 'a "b"' \\\\`);
  await app.optimizes();
  app.expectPlain(`${OUT}/app`);
  expect(app.read('pgokit.toml')).not.toContain('#:schema');

  app.write({ 'pgokit.toml': 'half written [' });
  expect((await app.exits(1, 'init')).said).toContain('config-exists');
  expect(app.read('pgokit.toml')).toBe('half written [');
});

test('init links to the schema of a pgokit that is installed in the project', async () => {
  const app = project({ Makefile: 'all:' });
  await app.sh(`mkdir node_modules && ln -s "${REPOSITORY}" node_modules/pgokit`);
  await app.pgokit('init');
  const schema = JSON.parse(app.read(/^#:schema (\.\/.*)/.exec(app.read('pgokit.toml'))[1]));
  expect(schema.properties.train.items.required).toEqual(['run']);
});

test('init asks on a terminal', async () => {
  const app = project({ Makefile: 'all:' });
  const answer = (question, text) =>
    `until grep -q '${question}' ../screen; do sleep 0.05; done; echo '${text}'`;
  await app.sh(
    `touch ../screen; (${answer('release build', '')}; ${answer('to train on', './app big')}; ${answer('to measure', '')}) | script -qefc '"$PGOKIT" init' ../screen`,
  );
  expect(parse(app.read('pgokit.toml'))).toMatchObject({
    build: expect.stringMatching(/^make/),
    train: [{ run: './app big' }],
  });
});

test('a build with no optimization is warned of', async () => {
  const app = project(C_PROGRAM);
  await app.optimizes('--build', 'cc -O2 -O0 main.c work.c', '--train', './a.out');
  app.diagnostic('not-optimized');
});

test('the library emits events, prints nothing, and stops on an AbortSignal', async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': config(compileAll('cc')),
    'use.mjs': `import { run } from '${REPOSITORY}dist/index.js';
      const stages = [];
      const done = await run({ measure: false, onEvent: (event) => event.type === 'stage-finished' && stages.push(event.stage) });
      const stop = new AbortController();
      const stopped = await run({ build: 'cc -c work.c && sleep 600', signal: stop.signal, onEvent: ({ type }) => type === 'progress' && stop.abort() });
      console.log(done.delivered, stages.at(-1), stopped.status, stopped.diagnostics.at(-1).id);`,
  });
  expect(await app.sh('node use.mjs 2>&1')).toBe('optimized deliver failed interrupted\n');
});

const ACTION = fs.readFileSync(path.join(REPOSITORY, 'action.yml'), 'utf8');
const [INSTALL_STEP, RESULT_STEP] = [...ACTION.matchAll(/run: \|\n((?: {8}.*\n)+)/g)].map(
  ([, script]) => script,
);
/** The runner writes a step to a file, and gives that to the step's shell. */
const RUN_STEP = `cat >../step <<'END'\n${/shell: node \{0\}[^]*?run: (.*)/.exec(ACTION)[1]}\nEND\nnode ../step`;

test("the GitHub action installs llvm-tools in a Cargo project's folder, and goes on if it cannot", async () => {
  const app = project({ '../bin/rustup': '#!/bin/sh\necho "$* in ${PWD##*/}"; exit 1' });
  const install = () => app.sh(`set -e; chmod +x ../bin/rustup; PATH=$PWD/../bin:$PATH\n${INSTALL_STEP}`);
  expect(await install()).toBe('');
  app.write({ 'crates/app/Cargo.toml': '' });
  expect(await install()).toMatch(/^component add llvm-tools-preview in project\n::warning /);
});

test("the GitHub action ends with pgokit's status, and runs nothing if a quote is left open", async () => {
  const app = project();
  const step = (words) =>
    app.start('sh', ['-c', RUN_STEP], { GITHUB_ACTION_PATH: REPOSITORY, PGOKIT_ARGUMENTS: words }).done;
  expect((await step('run --build false --train true')).status).toBe(1);
  const { status, said } = await step(`run --train true --build "touch $SCRATCH/ran" --test 'true`);
  expect([status, app.has('../ran')]).toEqual([2, false]);
  expect(said).toContain('cannot be split into words');
});

test("the GitHub action's steps run, and give outputs, annotations and a summary in which names stay text", async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': config(compileAll('cc'), 'name = "a|b <i> 100%\\n::error::"\nrun = "./app; date +%N"'),
  });
  const env = {
    GITHUB_ACTIONS: 'true',
    GITHUB_ACTION_PATH: REPOSITORY,
    GITHUB_STEP_SUMMARY: app.path('../summary'),
    GITHUB_OUTPUT: app.path('../outputs'),
    PGOKIT_ARGUMENTS: String.raw`run --no-measure --test "test -x \"app\" && test '$A' = '$'A" --quiet`,
  };
  const said = await app.sh(`exec 2>&1\n${RUN_STEP}\n${RESULT_STEP}`, env);
  expect(said).toMatch(/^::notice title=pgokit output-varies::.*100%25%0A::error::.*%0AFix: [^\n]*\n$/);
  expect(app.read('../outputs')).toBe('speedup=\nmatch=1\ndelivered=optimized\n');
  expect(app.read('../summary')).toMatch(
    /^### pgokit: Optimized[^]*\| c \| gcc 12[^]*a\\\|b \\<i\\> 100% ::error::/,
  );
});

test('the workflows pass actionlint, with the action in its place', async () => {
  needs('actionlint');
  const app = project();
  await app.sh(`git init -q && mkdir -p .github/workflows tools/pgokit && cp '${REPOSITORY}action.yml' tools/pgokit &&
    find '${REPOSITORY}examples/workflows' '${REPOSITORY}.github/workflows' -name '*.yml' -exec sh -c 'cp "$0" "$(mktemp .github/workflows/XXXXXX.yml)"' {} ';'`);
  expect(await app.sh(`'${TOOLS}/actionlint/bin/actionlint' && ls .github/workflows | wc -l`)).toBe('6\n');
});

test('each shell completes commands, flags and their values, and each command has an example', async () => {
  const app = project();
  await app.sh('for shell in bash zsh fish; do "$PGOKIT" completion $shell >$shell.completion; done');
  const bash = (line) =>
    app.sh(
      `bash -c '. ./bash.completion; COMP_WORDS=(${line}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _pgokit; echo "\${COMPREPLY[*]}"'`,
    );
  expect([
    await bash('pgokit opt'),
    await bash('pgokit run --min-'),
    await bash('pgokit flags --phase i'),
  ]).toEqual(['optimize\n', '--min-match --min-speedup\n', 'instrument\n']);
  expect(
    await app.sh(`fish --no-config -c 'source fish.completion; complete -C "pgokit tune --bud"'`),
  ).toMatch(/^--budget\t/);
  app.write({
    'try.zsh': `zmodload zsh/zpty; zpty shell zsh -f
      zpty -w shell 'autoload -U compinit; compinit -D -u; source ./zsh.completion; pgokit() { echo "got $*." }'
      zpty -w shell $'pgokit opt\\t--min-m\\t'
      zpty -r shell screen '*got opt*.*'; print -r -- $screen`,
  });
  expect(await app.sh('timeout 200 zsh -f try.zsh')).toContain('got optimize --min-match.');

  const commands = (await bash('pgokit ""')).trim().split(' ');
  expect(commands.length).toBeGreaterThan(15);
  expect(
    await app.sh(
      `for command in ${commands.join(' ')}; do "$PGOKIT" $command --help | grep -q '^Example:' || echo $command; done`,
    ),
  ).toBe('');
});
