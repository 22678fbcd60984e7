// Measuring with real builds and processes. The programs print scores that are fixed when they are compiled, so no test
// here depends on how long anything takes. The rules are tested with a fake runner, in src/workload/measure.
import { describe, expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config, exercise, mainWith } from './support/programs.js';
import { OUT, project } from './support/project.js';

/** Only the baseline is built while the folder `second` is missing. */
const IS_BASELINE = '-DIS_BASELINE=$(mkdir "$SCRATCH/second" 2>/dev/null && echo 1 || echo 0)';

const HEADERS = ['fcntl', 'signal', 'sys/stat', 'time', 'unistd']
  .map((name) => `#include <${name}.h>`)
  .join('\n');
const FEWEST_ROUNDS = '[measure]\ntime = "1ms"';
const METRIC = String.raw`verify = "status"
metric = { pattern = 'score ([\d.]+)', better = "higher" }`;
const scoring = (baseline, other) => `printf("score %d.000 ops/s\\n", IS_BASELINE ? ${baseline} : ${other});`;

/** `./app long` runs the statement. Without the keys of a bench, that is also the training. */
const appWith = (statement, bench, { run = './app long', files } = {}) =>
  project({
    ...C_PROGRAM,
    ...files,
    'main.c': mainWith(`if (count > 1) { ${statement} } ${exercise()}`, HEADERS),
    'pgokit.toml': `${config(compileAll('cc', IS_BASELINE), bench ? undefined : `run = '${run}'`)}
${bench ? `[[bench]]\nrun = '${run}'\n${bench}` : ''}
${FEWEST_ROUNDS}`,
  });

describe('time', () => {
  test('the result has the interval, the raw times and the peak memory', async () => {
    const hoard =
      'static volatile char memory[64 << 20]; for (int at = 0; at < 64 << 20; at += 1024) memory[at] = 1;';
    const app = appWith(`if (IS_BASELINE) { ${hoard} }`);
    const { result, stdout } = await app.pgokit('run');
    const [{ samples, peakMemory, ...row }] = result.measurements;
    expect(row).toMatchObject({ method: 'alternating', quantity: 'wall-time', unit: 's', decides: true });
    const product = samples.reduce((all, { baseline, candidate }) => (all * baseline) / candidate, 1);
    expect(result.speedup.ratio).toBeCloseTo(product ** (1 / samples.length), 9);
    expect((peakMemory.baseline - peakMemory.candidate) / 2 ** 20).toBeCloseTo(64, -1);
    expect(stdout).toMatch(/speed-up: [\d.]+x \(95% interval [\d.]+ to [\d.]+\): /);
    expect(stdout).toMatch(/rounds, peak memory [\d.]+ MB -> .*\n +[\d.,]+ -> [\d.,]+ .?s +wall time/);
    app.diagnostic('measured-on-training');
  });

  test("every run starts from the same files, after its build's own setup, which is not trained on", async () => {
    const app = project({
      ...C_PROGRAM,
      'main.c': mainWith(
        `if (count > 1) { for (int n = 0; n < 90000; n++) load(n); return 0; } ${exercise()}`,
        '__attribute__((noinline)) void load(int n) { static volatile int total; total += n; }',
      ),
      history: 'first\n',
      'pgokit.toml': `${config(compileAll('cc'), 'setup = "./app load"\nrun = "./app"')}
[[bench]]
setup = 'mkdir data && cksum app >"$SCRATCH/installed"'
run = 'cksum app | cmp - "$SCRATCH/installed" && echo more >>history && wc -l <history >>"$SCRATCH/lengths" && rmdir data && ./app'
${FEWEST_ROUNDS}`,
    });
    const { result } = await app.pgokit('run');
    expect(result.hottest.map((each) => each.function)).toContain('work');
    expect(result.hottest.map((each) => each.function)).not.toContain('load');
    expect(app.read('../lengths')).toMatch(/^(2\n){8,}$/);
  });

  test('a bench that first builds its program does not build it in every round', async () => {
    const files = { Makefile: 'bench: copy ; @./copy long\ncopy: ; @echo >>"$$SCRATCH/made"; cp app copy' };
    const app = appWith(scoring(100, 200), METRIC, { run: 'make -s bench', files });
    await app.pgokit('run');
    // Each build makes it once to be verified, and once to be measured.
    expect(app.read('../made')).toHaveLength(4);
  });

  test('tune does not choose by a fixed time, and leaves the config as it is', async () => {
    // A real deadline would make the outcome depend on the machine's load. This program's time is up once it has been stopped.
    const app = appWith(
      `sigset_t signals; double units = 0;
  sigemptyset(&signals), sigaddset(&signals, SIGCONT), sigprocmask(SIG_BLOCK, &signals, 0);
  do units++, sigpending(&signals); while (!sigismember(&signals, SIGCONT) && clock() < CLOCKS_PER_SEC / 3);
  printf("%f units\\n", units);`,
      'verify = "status"',
    );
    const before = app.read('pgokit.toml');
    const { result, stdout } = await app.pgokit('tune', '--write');
    expect(result.recipes.map(({ name, speedup }) => [name, speedup])).toEqual([['PGO', undefined]]);
    expect([result.delivered, result.speedup, app.read('pgokit.toml')]).toEqual(['optimized', null, before]);
    expect(stdout).toContain('not measured: ./app long, for the reason in its warning');
  });
});

describe('scores', () => {
  test('a slower build is not delivered: the baseline is, with the reason and status 0', async () => {
    const app = appWith(scoring(400, 100), METRIC);
    const summary = app.path('../summary.md');
    const { stdout, status } = await app.start(app.env.PGOKIT, ['run'], { GITHUB_STEP_SUMMARY: summary })
      .done;
    const { delivered, speedup } = app.result();
    expect([status, delivered, speedup.verdict, speedup.ratio]).toEqual([
      0,
      'baseline',
      'slower',
      expect.closeTo(0.25),
    ]);
    expect(app.isHot(`${OUT}/app.map`, 'work')).toBe(false);
    app.diagnostic('slower-than-baseline');
    for (const text of [stdout, app.read(summary), app.read('.pgokit/report.html')])
      expect([text.includes('higher is better'), text.includes('ops/s')]).toEqual([true, true]);
  });

  test('--concurrent shares a core, and --min-speedup fails the run with nothing delivered', async () => {
    const app = appWith(`while (clock() < CLOCKS_PER_SEC / 25) {} ${scoring(100, 200)}`, METRIC);
    await app.fails('speedup-too-low', 'run', '--concurrent', '--min-speedup', '2.1');
    expect(app.result().measurements).toMatchObject([{ method: 'shared-core', ratio: expect.closeTo(2) }]);
    expect(app.has(OUT)).toBe(false);
  });

  test('size measures by the metric too, with the files of earlier workloads', async () => {
    const app = appWith(scoring(300, 100), undefined);
    app.edit(
      'pgokit.toml',
      "run = './app long'",
      `run = 'mkdir made && ./app long'\n${METRIC}\n[[train]]\nrun = 'rmdir made && ./app long'\n${METRIC}`,
    );
    const [{ slowdown }] = (await app.pgokit('size', '--mode', 'ir')).result.size.modes;
    expect(slowdown).toMatchObject({ ratio: expect.closeTo(3), measured: ['its metric (higher is better)'] });
  });

  test('a metric that is not printed, or has no number, is an error that shows why', async () => {
    const app = appWith('puts("Score: 12");', METRIC);
    expect((await app.fails('metric-not-found', 'run')).detail).toContain('Score: 12');
    expect(app.result().stages.map(({ name }) => name)).not.toContain('instrumented build');
    for (const [pattern, problem] of [
      ['score', 'one pair of brackets'],
      ['score (', 'regular expression'],
    ]) {
      app.write({
        'pgokit.toml': app.read('pgokit.toml').replace(/pattern = '.*'/, `pattern = '${pattern}'`),
      });
      expect((await app.exits(2, 'run')).said).toContain(problem);
    }
  });

  test("each of Google Benchmark's benchmarks is a row, with no setting", async () => {
    const app = project({
      'work.c': C_PROGRAM['work.c'],
      'main.cc': `#include <benchmark/benchmark.h>
extern "C" unsigned work(unsigned);
static void Work(benchmark::State &state) {
  for (auto _ : state) benchmark::DoNotOptimize(work(46)), state.SetIterationTime(IS_BASELINE == state.range(0) ? 4e-3 : 1e-3);
}
BENCHMARK(Work)->Arg(0)->Arg(1)->UseManualTime();
BENCHMARK_MAIN();`,
      'pgokit.toml': `${config(`cc -O2 -c work.c && c++ -O2 ${IS_BASELINE} main.cc work.o -lbenchmark -o app -Wl,-Map=app.map`, 'run = "./app"\nverify = "status"')}\n${FEWEST_ROUNDS}`,
    });
    const { measurements } = (await app.pgokit('run')).result;
    expect(measurements.map(({ benchmark, quantity, ratio }) => [benchmark, quantity, ratio])).toEqual([
      ['Work/0/manual_time', 'google-benchmark', expect.closeTo(0.25)],
      ['Work/1/manual_time', 'google-benchmark', expect.closeTo(4)],
    ]);
  });
});

/**
 * One source makes a server and its client, which talk through named pipes in the build's folder. Outside the baseline,
 * the server doubles the score, and the client multiplies it by five.
 */
const served = ({ serve = './server listen', run = './client', artifacts = 'server', compiler = 'cc' }) =>
  project({
    'work.c': C_PROGRAM['work.c'],
    'main.c': mainWith(
      `char byte = 0;
  if (count > 1) {
    mkfifo("requests", 0600), mkfifo("replies", 0600);
    int requests = open("requests", O_RDWR), replies = open("replies", O_RDWR);
    close(creat("up", 0600));
    while (read(requests, &byte, 1) == 1) {
      for (unsigned n = 0; n < 1000; n++) work(n);
      if (write(replies, IS_BASELINE ? "\\1" : "\\2", 1) != 1) return 1;
    }
  }
  int requests = open("requests", O_WRONLY), replies = open("replies", O_RDONLY);
  for (unsigned n = 0; n < 100000; n++) work(n);
  if (write(requests, &byte, 1) == 1 && read(replies, &byte, 1) == 1) printf("score %d000\\n", byte * (IS_BASELINE ? 1 : 5));`,
      HEADERS,
    ),
    'pgokit.toml': `build = 'flag=${IS_BASELINE}; CC=${compiler}; $CC -O2 -c work.c && $CC -O2 $flag main.c work.o -o server && $CC -O1 $flag main.c work.o -o client'
artifacts = ["${artifacts}"]
${['train', 'bench'].map((kind) => `[[${kind}]]\nserve = '${serve}'\nready = "test -e up"\nrun = "${run}"\n${METRIC}`).join('\n')}
${FEWEST_ROUNDS}`,
  });

describe('servers', () => {
  test.each(['gcc', 'clang-22'])(
    'with %s, a client is trained on only if it is delivered',
    async (compiler) => {
      const countsWith = async (artifacts) =>
        (await served({ artifacts, compiler }).optimizes()).result.workloads[0].counts;
      // The client calls the function that they share 100 times as often as the server does.
      expect((await countsWith('{server,client}')) / (await countsWith('server'))).toBeGreaterThan(50);
    },
  );

  test.each([
    ['a faster client is not credited to the server', {}, 2],
    [
      // The training's server has left the file that `ready` looks for. Replacing the client too early would replace the server.
      "nor is one that is the server's own program, with a server that starts slowly",
      { run: './server', serve: 'i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done; exec ./server listen' },
      2,
    ],
    ['where only the client is delivered, it is what is measured', { artifacts: 'client' }, 5],
  ])('%s', async (_, keys, ratio) => {
    const app = served(keys);
    const { result } = await app.pgokit('run');
    expect(result.speedup.ratio).toBeCloseTo(ratio);
    expect(result.diagnostics.map(({ id }) => id)).not.toContain('different-clients');
    // The replaced client has been put back, so the delivered file is the one that was verified.
    const [{ path, sha256 }] = result.artifacts;
    expect([result.delivered, await app.sh(`sha256sum <${OUT}/${path}`)]).toEqual([
      'optimized',
      `${sha256}  -\n`,
    ]);
  });
});
