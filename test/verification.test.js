// Verifying with real builds and the guard. The rules are tested with a fake runner, in src/verify.
import fs from 'node:fs';
import { describe, expect, test } from 'vitest';
import { run as runPgokit } from '../src/commands/run.ts';
import { C_PROGRAM, compileAll, exercise, mainWith } from './support/programs.js';
import { CACHE, CLI, OUT, project } from './support/project.js';

process.env.XDG_CACHE_HOME = CACHE;

/** Stands for a miscompile: where $WRONG is set, a build that has used a profile adds 1 to its sum. */
const FILES = {
  ...C_PROGRAM,
  'main.c': mainWith(exercise().replace('sum = 0', 'sum = OFF')),
  'build.sh': `cc -O2 -ffunction-sections -c work.c
cc -O2 -DOFF=$(grep -qa text.hot work.o && echo \${WRONG:-0} || echo 0) main.c work.o -o app
`,
};

const toml = (top, ...workloads) =>
  [top.includes('build =') ? '' : 'build = "sh build.sh"', top, ...workloads].join('\n');
const train = (run, keys = '') => `[[train]]\nrun = ${JSON.stringify(run)}\n${keys}`;
const bench = (run, keys = '') => train(run, keys).replace('train', 'bench');
const appWith = (config, files = {}, env = {}) =>
  project({ ...FILES, 'pgokit.toml': config, ...files }, { env });
const wrongApp = (config, files, env) => appWith(`cure_budget = 0\n${config}`, files, { WRONG: '1', ...env });
const ids = ({ diagnostics }) => diagnostics.map(({ id }) => id);
const builds = (app) => fs.readdirSync(app.path('.pgokit/logs')).filter((log) => /^\w+\.log$/.test(log));

describe('what is compared', () => {
  test('a right build is verified, at the cost of one run of each build', async () => {
    const app = appWith(toml('', train('./app; ./app >&2; ./app >answer.txt; echo >>"$SCRATCH/runs"')));
    const { result, said } = await app.optimizes();
    expect(result).toMatchObject({ verified: true, diagnostics: [] });
    expect(said).toContain(
      "verified: 1 workload gave the baseline's exit status, stdout, stderr and 2 files\n",
    );
    expect(app.read('../runs')).toBe('\n\n\n');
  });

  test('a wrong answer in a file that the workload appends to is refused', async () => {
    const app = wrongApp(toml('', train('./app >>db.txt')), { 'db.txt': 'header\n' });
    const { said } = await app.exits(1, 'run', '--no-measure');
    expect(app.diagnostic('output-differs').message).toContain('db.txt differs');
    const [right, wrong] = [...said.matchAll(/\| line \d, \w+: +(\d+)/gm)].map(([, sum]) => Number(sum));
    expect(wrong).toBe(right + 1);
    expect(app.has(OUT)).toBe(false);
  });

  test("times, variables, and the sizes and checksums of a build's own files are no difference", async () => {
    const noisy = [
      './app; date; bash -c "time ./app"',
      'env >variables.log; ls -l app; sha256sum app work.o; gzip <app | wc -c; tar cf app.tar app',
    ];
    const { result, said } = await appWith(toml('', train(noisy.join('; ')))).optimizes();
    expect(result).toMatchObject({
      verified: true,
      diagnostics: [{ id: 'output-varies', severity: 'note' }],
    });
    expect(said).toMatch(/^verified: .*, apart from what varies between runs of the baseline/m);
  });

  test('the warnings of a workload that compiles are no difference', async () => {
    const run = 'cc -O2 -DHOT=$(grep -ca text.hot work.o) -c "unit test.c" && ./app';
    const { result } = await appWith(toml('', train(run)), {
      'unit test.c': '#if HOT\nint f(void) { return 1 / 0; }\n#endif\n',
    }).optimizes();
    expect(result.verified).toBe(true);
    expect(result.cures ?? []).toEqual([]);
  });

  test('a static library or an object that a workload installs is no result, but one that it writes is', async () => {
    const build = 'build = "sh build.sh && ar rc libwork.a work.o"';
    const install = 'mkdir stage && cp app work.o libwork.a stage && strip -x stage/* && stage/app';
    const { result } = await appWith(toml(build, train(install))).optimizes();
    expect(result.verification).toBe("1 workload gave the baseline's exit status and stdout");
    const app = wrongApp(
      toml(build, train('mkdir stage && ./app >sum && ar rc stage/libwork.a sum && rm sum')),
    );
    const { message } = await app.fails('output-differs', 'run', '--no-measure');
    expect(message).toContain('stage/libwork.a differs');
  });

  test('`outputs` can leave a file out', async () => {
    const app = wrongApp(toml('', train('./app >scratch.txt', 'outputs = ["!scratch.txt"]')));
    const { result, said } = await app.optimizes();
    expect(result).toMatchObject({
      verified: false,
      diagnostics: [{ id: 'not-verified', severity: 'warning' }],
    });
    expect(said).toContain('not verified: only exit statuses could be compared');
    expect(app.read('.pgokit/report.html')).toContain('is not verified');
  });

  test.each([
    [
      'ctest',
      'cmake -S . -B out -DCMAKE_BUILD_TYPE=Release && cmake --build out',
      'ctest --test-dir out -j2',
    ],
    ['make check', 'make app', 'make -j2 check'],
  ])('the output and the logs of %s are compared', async (_, build, run) => {
    const app = appWith(toml(`build = "${build}"`, train(run)), {
      ...C_PROGRAM,
      'CMakeLists.txt': `cmake_minimum_required(VERSION 3.16)\nproject(app C)\nenable_testing()\nadd_executable(app main.c work.c)
foreach(name one two three four)\nadd_test(NAME \${name} COMMAND app)\nendforeach()\n`,
      Makefile: `CFLAGS = -O2\napp: main.o work.o ; $(CC) -o $@ $^\nunit: main.o work.o ; $(CC) -o $@ $^ -Wl,-Map=unit.map
%.log: % ; ./$< >$@ && echo PASS: $<\ncheck: app.log unit.log\n`,
    });
    const { result } = await app.optimizes();
    expect(result.verification).toMatch(/^1 workload gave the baseline's exit status, stdout and \d files?/);
    expect(result.artifacts.map(({ path }) => path)).toEqual([expect.stringMatching(/app$/)]);
  });
});

test('without the guard, a workload that declares no outputs does not verify a build', async () => {
  const app = appWith(toml(train('./app >$SCRATCH/result; echo converted')), {}, { PGOKIT_GUARD: 'off' });
  expect((await app.optimizes()).result.verified).toBe(false);
  expect(app.diagnostic('not-verified').fix).toContain('outputs = []');
});

describe.each([
  ['under the guard', {}],
  ['without it', { PGOKIT_GUARD: 'off' }],
])('state, %s:', (_, env) => {
  test('a workload has the files of earlier ones, also when it is repeated and measured, and none of the test', async () => {
    const config = toml(
      'test = "./app >data/test.out"\n[measure]\ntime = "1ms"',
      train('mkdir made && ./app >made/sum && cat data/* && echo more >>data/a', 'outputs = []'),
      bench('./app && cat made/sum data/* && date +%N', 'outputs = []'),
    );
    const app = appWith(config, { 'data/a': '1\n' }, env);
    const { result } = await app.pgokit('run');
    expect(result.verified).toBe(true);
    expect(result.measurements).toHaveLength(1);
    expect(app.read('.pgokit/logs/baseline-bench-1-again.out')).toMatch(/^(\d+)\n\1\n1\nmore\n\d+\n$/);
  });

  test('a test that builds again with debug flags changes neither the delivery nor the match', async () => {
    const rebuild = 'cc -O0 -c work.c && cc -O0 -DOFF=0 main.c work.o debug.c -o app && ./app';
    const app = appWith(
      toml(`test = "${rebuild}"`, train('./app', 'outputs = []')),
      { 'debug.c': 'char kind[] = "debug build";\n' },
      env,
    );
    const { result } = await app.optimizes();
    expect(result).toMatchObject({ verified: true, match: 1 });
    expect(result.units.map(({ source }) => source)).toEqual(['main.c', 'work.c']);
    expect(result.verification).not.toContain('test');
    expect(app.read(`${OUT}/app`)).not.toContain('debug build');
  });
});

describe('whose code ran', () => {
  test.each([
    ['by its full path', '"$SCRATCH/old/tool"', 'tool'],
    ['under the same name, though it has other code', '"$SCRATCH/old/app"', 'app'],
  ])('a bench that runs a copy of the old program %s is refused', async (_, run, name) => {
    const app = wrongApp(toml('', train('./app | wc -l'), bench(run)));
    await app.sh(
      `mkdir ../old && sh build.sh && ${name === 'app' ? 'cc -DOFF=0 main.c work.c -o app' : ':'} && strip app -o ../old/${name}`,
    );
    expect((await app.fails('other-program-ran', 'run', '--no-measure')).message).toContain(`old/${name}`);
    expect(builds(app).includes('optimized.log')).toBe(name === 'tool');
  });

  test.each([
    ['tarball', 'tar czf app.tgz app', 'app.tgz', 'tar xzf ../app.tgz'],
    [
      'zip file',
      'python3 -m zipfile -c app.whl app',
      'app.whl',
      'python3 -m zipfile -e ../app.whl . && chmod +x app',
    ],
  ])('code inside a %s is recognized after it is installed and stripped', async (_, pack, name, unpack) => {
    const config = toml(
      `build = "sh build.sh && ${pack} && rm app"\nartifacts = ["${name}"]`,
      train('prefix/app', `setup = "mkdir prefix && cd prefix && ${unpack} && strip app"`),
    );
    expect((await appWith(config).optimizes()).result).toMatchObject({ verified: true, diagnostics: [] });
  });

  test('a static library counts as run where a workload links it, and a program that nothing ran is named', async () => {
    const config = toml(
      'build = "cc -O2 -c work.c && ar rcs libwork.a work.o && cc -O2 -DOFF=7 main.c work.o -o tool"\nartifacts = ["libwork.a", "tool"]',
      train('cc -O2 -DOFF=0 main.c -L. -lwork -o check && ./check'),
    );
    const app = appWith(config);
    expect((await app.optimizes()).result.verified).toBe(true);
    expect(app.diagnostic('artifact-not-run').message).toMatch(/to run tool,/);
  });

  test('a saved profile is verified only by a workload that runs the build', async () => {
    const app = appWith(toml(''));
    await app.optimizes('--train', './app', '--save-profile', '../saved');
    const verification = async (...args) => {
      const { result } = await app.optimizes('--profile', '../saved', ...args);
      return [result.delivered, result.verified, result.verification];
    };
    expect(await verification('--test', './app')).toEqual(['optimized', true, 'the test passed']);
    expect(await verification()).toEqual(['optimized', false, 'there is no workload and no test']);
    expect(await verification('--bench', 'echo 42', '--test', 'true')).toEqual([
      'optimized',
      false,
      'no workload or test ran app',
    ]);

    app.write({ 'work.c': 'unsigned work(unsigned n) { return n; }\n' });
    await app.fails(
      'profile-unused',
      'run',
      '--profile',
      '../saved',
      '--build',
      'cc -O2 -c work.c && ar rcs lib.a work.o',
    );
    expect(app.result().match).toBe(0);
    await app.fails(
      'profile-unused',
      'run',
      '--profile',
      '../saved',
      '--build',
      compileAll('clang-22', '-DOFF=0'),
    );
    expect(builds(app)).toEqual(['baseline.log']);
  });
});

describe('what is delivered', () => {
  test('nothing, if a signal has arrived and its handler has not yet had a turn', async () => {
    const app = appWith(toml('', train('./app')));
    const interruption = new AbortController();
    process.once('SIGUSR2', () => interruption.abort());
    let isSent = false;
    const onEvent = ({ stage }) => stage === 'deliver' && (isSent ||= process.kill(process.pid, 'SIGUSR2'));
    const result = await runPgokit({
      cwd: app.root,
      env: app.env,
      measure: false,
      signal: interruption.signal,
      onEvent,
    });
    expect([result.exitStatus, result.delivered, app.has(OUT)]).toEqual([130, null, false]);
  });

  test('hard links stay one file, and copies stay apart', async () => {
    const app = appWith(toml('build = "sh build.sh && ln app app-add && cp app twin"', train('./app')));
    await app.optimizes();
    const links = ['app', 'app-add', 'twin'].map((name) => fs.statSync(app.path(`${OUT}/${name}`)).nlink);
    expect(links).toEqual([2, 2, 1]);
    expect(await app.sh(`${OUT}/app-add`)).toBe(await app.sh(`${OUT}/twin`));
  });

  test("last release's package is left out, and an artifact that only the test makes is kept", async () => {
    const config = toml(
      'build = "sh build.sh && tar cf dist/app-1.0.tar app"\ntest = "./app >report.txt"\nartifacts = ["dist/*", "report.txt"]',
      train('./app'),
    );
    const app = appWith(config, { 'dist/LICENSE': 'MIT' });
    await app.sh('sh build.sh && tar cf dist/app-0.9.tar app');
    const { result } = await app.optimizes();
    expect(result.artifacts.map(({ path }) => path)).toEqual([
      'dist/LICENSE',
      'dist/app-1.0.tar',
      'report.txt',
    ]);
    expect(app.diagnostic('old-artifact').message).toContain('dist/app-0.9.tar');
    expect(app.read(`${OUT}/report.txt`)).toBe(await app.sh('./app'));
  });

  test('a package that the test makes from its own debug build is refused', async () => {
    const config = toml(
      'test = "cc -DOFF=0 main.c work.c -o app && tar cf app.tar app"\nartifacts = ["app.tar"]',
      train('./app'),
    );
    const app = appWith(config);
    await app.fails('artifact-changed', 'run', '--no-measure');
    expect(builds(app)).toEqual(['baseline.log']);
  });

  test('a `package` that builds the program again takes back the claim', async () => {
    const app = appWith(
      toml(`package = 'cc -DOFF=0 main.c work.c -o app && cp app "$PGOKIT_OUT"'`, train('./app')),
    );
    const { result } = await app.optimizes();
    expect(result).toMatchObject({
      verified: false,
      verification: expect.stringContaining('`package` delivered app'),
    });
  });
});

describe('what is found early', () => {
  test.each([
    ['test-failed', 'test = "./app && false"', /in the baseline build/, ['baseline.log']],
    [
      'package-failed',
      'package = "mkdir -p x && no-such-packer x"',
      /no-such-packer is not found/,
      ['baseline.log'],
    ],
    ['package-failed', 'package = "./build.sh"', /not executable/, ['baseline.log']],
    ['package-failed', `package = "cp 'app"`, /cannot read/, undefined],
  ])('%s: %s', async (id, key, cause, logs) => {
    const app = appWith(toml(key, train('./app')));
    expect((await app.fails(id, 'run')).message).toMatch(cause);
    expect(app.has('.pgokit/logs') ? builds(app) : undefined).toEqual(logs);
  });

  test('input from a file reaches every run, and a pipe and a training that does next to nothing are pointed out', async () => {
    const reader =
      'unsigned n, total = 0; while (scanf("%u", &n) == 1) total += work(n); printf("%u\\n", total);';
    const app = appWith(
      toml('', train('./app | tee -a "$SCRATCH/sums"')),
      { 'main.c': mainWith(reader) },
      { CI: '' },
    );
    await app.sh(`seq 5000 >../input && "${CLI}" run --no-measure <../input`);
    expect(app.result().diagnostics).toEqual([]);
    expect(app.read('../sums')).toBe((await app.sh(`${OUT}/app <../input`)).repeat(3));

    await app.sh(`seq 5000 | "${CLI}" run --no-measure`);
    expect(ids(app.result())).toEqual(['stdin-ignored', 'thin-training']);
  });
});
