// The builds here differ by a factor that no noise can hide. How exact a measurement is, the benchmarks show.
import { describe, expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config, exercise, mainWith } from './support/programs.js';
import { OUT, project } from './support/project.js';

/** Only the baseline is built while the folder `second` is missing. */
const IS_BASELINE = '-DIS_BASELINE=$(mkdir "$SCRATCH/second" 2>/dev/null && echo 1 || echo 0)';

const HELPERS = `#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec / 1e9; }
static void spin(double seconds) { for (clock_t end = clock() + seconds * CLOCKS_PER_SEC; clock() < end;) {} }`;

const limits = (time = '3s') => `[measure]\ntime = "${time}"\nprecision = 0.3`;

/** `./app long` runs the statement. Without the keys of a bench, that is also the training. */
const lopsided = (statement, bench, { time, run = './app long', files } = {}) =>
  project({
    ...C_PROGRAM,
    ...files,
    'main.c': mainWith(`if (count > 1) { ${statement} } ${exercise()}`, HELPERS),
    'pgokit.toml': `${config(compileAll('cc', IS_BASELINE), bench ? undefined : `run = '${run}'`)}
${bench ? `[[bench]]\nrun = '${run}'\n${bench}` : ''}
${limits(time)}`,
  });

const ids = ({ diagnostics }) => diagnostics.map(({ id }) => id);
const meanRatio = (pairs) =>
  Math.exp(
    pairs.reduce((sum, { baseline, candidate }) => sum + Math.log(baseline / candidate), 0) / pairs.length,
  );

describe('time', () => {
  test('a faster build is delivered with its interval, raw samples and memory, and measuring on the training is pointed out', async () => {
    const hoard =
      'static volatile char memory[64 << 20]; for (int at = 0; at < 64 << 20; at += 1024) memory[at] = 1;';
    const app = lopsided(`if (IS_BASELINE) { ${hoard} usleep(300000); }`);
    const { result, stdout } = await app.pgokit('run', '--min-speedup', '1.5');
    const [{ samples, peakMemory, ...row }] = result.measurements;
    expect([result.delivered, result.speedup.verdict]).toEqual(['optimized', 'faster']);
    expect(row).toMatchObject({ method: 'alternating', quantity: 'wall-time', unit: 's', decides: true });
    expect(result.speedup.ratio).toBeCloseTo(meanRatio(samples), 9);
    expect((peakMemory.baseline - peakMemory.candidate) / 2 ** 20).toBeCloseTo(64, -1);
    expect(stdout).toMatch(/speed-up: [\d.]+x \(95% interval [\d.]+ to [\d.]+\): faster/);
    expect(stdout).toMatch(/rounds, peak memory [\d.]+ MB -> .*\n +[\d.,]+ -> [\d.]+ m?s +wall time/);
    app.diagnostic('measured-on-training');
  });

  test('a slower build is not delivered: the baseline is, with the reason and status 0', async () => {
    const app = lopsided('if (!IS_BASELINE) usleep(300000);', '#');
    const { result } = await app.pgokit('run');
    expect(result).toMatchObject({ status: 'ok', delivered: 'baseline', speedup: { verdict: 'slower' } });
    expect(app.isHot(`${OUT}/app.map`, 'work')).toBe(false);
    app.diagnostic('slower-than-baseline');
  });

  test('--min-speedup fails the run, and nothing is delivered', async () => {
    const app = lopsided('', '#');
    await app.fails('speedup-too-low', 'run', '--min-speedup', '100');
    expect(app.has(OUT)).toBe(false);
  });

  const SPIN = 'spin(IS_BASELINE ? 0.2 : 0.04);';

  test('a concurrent workload is measured on a shared core, and checked by wall time', async () => {
    const app = lopsided(SPIN, '');
    const [{ method, samples, crossCheck }] = (await app.pgokit('run', '--concurrent')).result.measurements;
    // By the wall clock, two that share a core would be in a ratio of 3.
    expect(meanRatio(method === 'shared-core' ? samples : crossCheck)).toBeGreaterThan(3.5);
    expect(crossCheck.length).toBeGreaterThan(1);
  });

  test('where processor time tells another story than wall time, wall time decides', async () => {
    // With less time there are only two rounds of wall time, whose interval is too wide to disagree.
    const app = lopsided(`${SPIN} if (!IS_BASELINE) usleep(1200000);`, 'concurrent = true', { time: '18s' });
    const { result } = await app.pgokit('run');
    app.diagnostic('methods-disagree');
    expect(result.measurements[0]).toMatchObject({ method: 'alternating', quantity: 'wall-time' });
  });

  test('every run starts from the same files, after a setup that is neither timed nor trained on', async () => {
    const app = project({
      ...C_PROGRAM,
      'main.c': mainWith(
        `if (count > 1) { for (int n = 0; n < 90000; n++) load(n); return 0; } if (IS_BASELINE) usleep(200000); ${exercise()}`,
        `${HELPERS}\n__attribute__((noinline)) void load(int n) { static volatile int total; total += n; }`,
      ),
      history: 'first\n',
      'pgokit.toml': `${config(compileAll('cc', IS_BASELINE), 'setup = "./app load"\nrun = "./app"')}
[[bench]]
setup = 'sleep 0.5 && mkdir data && cksum app >"$SCRATCH/installed"'
run = 'cksum app | cmp - "$SCRATCH/installed" && echo more >>history && wc -l <history >>"$SCRATCH/lengths" && rmdir data && ./app'
${limits()}`,
    });
    const { result } = await app.pgokit('run');
    expect(result.hottest.map((each) => each.function)).toContain('work');
    expect(result.hottest.map((each) => each.function)).not.toContain('load');
    // With the setup, it would be 1.4 at most.
    expect(result.speedup.ratio).toBeGreaterThan(1.6);
    const { samples } = result.measurements[0];
    expect(
      new Set(
        app
          .read('../lengths')
          .trim()
          .split('\n')
          .slice(-2 * samples.length),
      ).size,
    ).toBe(1);
  });

  test('the copy that undoes a change to a large file is made outside the timed part', async () => {
    const statement = `double start = now(); close(open("data", O_RDWR)); double opened = now(); usleep(40000);
  printf("share %f\\n", (now() - opened) / (now() - start));`;
    const bench = `setup = "head -c 100M /dev/zero >data"
verify = "status"
metric = { pattern = 'share (.+)', better = "higher" }`;
    const [{ samples }] = (await lopsided(statement, bench, { time: '1s' }).pgokit('run')).result
      .measurements;
    expect(Math.max(...samples.map(({ baseline }) => baseline))).toBeGreaterThan(0.9);
  });

  test('a setup that fails is named', async () => {
    const app = lopsided('', 'setup = "echo no such data >&2; exit 3"');
    const { message, detail } = await app.fails('workload-failed', 'run');
    expect([message, detail]).toEqual([
      expect.stringMatching(/could not be set up.*status 3/),
      'no such data',
    ]);
  });

  test('a bench that first builds its program does not build it in every round', async () => {
    const files = { Makefile: 'bench: copy ; @./copy long\ncopy: ; @echo >>"$$SCRATCH/made"; cp app copy' };
    const app = lopsided('', '#', { run: 'make -s bench', files, time: '20s' });
    app.edit('pgokit.toml', 'precision = 0.3', 'precision = 1');
    const [{ samples }] = (await app.pgokit('run')).result.measurements;
    expect(app.read('../made').length).toBeLessThan(samples.length);
  });
});

/** Does as many units of work as fit in the time, and prints their rate. */
const race = (unit, clock = 'now()') =>
  `double start = ${clock}, units = 0;
  for (; ${clock} - start < 0.3; units++) ${unit};
  printf("score %.3f ops/s\\n", units / (${clock} - start));`;

const TOIL = 'for (volatile int n = 0; n < (IS_BASELINE ? 2000 : 20000); n++) {}';

describe('scores', () => {
  test.each([
    ['works', race(TOIL)],
    ['sleeps', race('usleep(IS_BASELINE ? 1000 : 5000)')],
    ['goes by processor time', race(TOIL, '(clock() / 1e6)')],
  ])('a bench that %s for a fixed time gives no speed-up, and cannot pass the gate', async (_, statement) => {
    const app = lopsided(statement, '#', { time: '5s' });
    await app.fails('speedup-unknown', 'run', '--min-speedup', '0.5');
    expect(app.result()).toMatchObject({ speedup: null, measurements: [], unmeasured: ['./app long'] });
    app.diagnostic('fixed-time');
  });

  test.each([
    ['works', 'for (volatile int n = 0; n < 100000000; n++) {}'],
    ['sleeps once', 'usleep(200000);'],
    ['sleeps often', 'for (int n = 0; n < 100; n++) usleep(2000);'],
  ])('a bench that %s, prints its time and gains nothing is measured', async (_, work) => {
    const app = lopsided(`double start = now(); ${work} printf("%f s\\n", now() - start);`, '#', {
      time: '1s',
    });
    const { result } = await app.pgokit('run');
    expect([result.unmeasured, result.measurements.length]).toEqual([[], 1]);
  });

  test('tune does not choose by a fixed time, and leaves the config as it is', async () => {
    const app = lopsided(race(TOIL), '#');
    const before = app.read('pgokit.toml');
    const { result, stdout } = await app.pgokit('tune', '--write');
    expect(result.recipes.map(({ name, speedup }) => [name, speedup])).toEqual([['PGO', undefined]]);
    expect([result.delivered, result.speedup, app.read('pgokit.toml')]).toEqual(['optimized', null, before]);
    expect(stdout).toContain('not measured: ./app long, which always runs for the same time');
  });

  const METRIC = String.raw`metric = { pattern = 'score ([\d.]+)', better = "higher" }`;

  test.each([
    ['in turn', ''],
    ['on a shared core', 'concurrent = true'],
  ])('a metric is measured in place of the time, %s', async (_, concurrent) => {
    const app = lopsided(race(TOIL), `${METRIC}\n${concurrent}`);
    const summary = app.path('../summary.md');
    const { stdout } = await app.start(app.env.PGOKIT, ['run'], { GITHUB_STEP_SUMMARY: summary }).done;
    const { delivered, speedup, measurements } = app.result();
    expect([delivered, speedup.verdict, speedup.ratio < 0.4]).toEqual(['baseline', 'slower', true]);
    expect(measurements).toMatchObject([{ quantity: 'metric', unit: 'ops/s', better: 'higher' }]);
    expect('crossCheck' in measurements[0]).toBe(concurrent !== '');
    expect(speedup.ratio).toBeCloseTo(1 / meanRatio(measurements[0].samples), 9);
    for (const text of [stdout, app.read(summary), app.read('.pgokit/report.html')])
      expect([text.includes('higher is better'), text.includes('ops/s')]).toEqual([true, true]);
  });

  test('size measures by the metric too, with the files of earlier workloads', async () => {
    const app = lopsided(race(TOIL), undefined);
    app.edit(
      'pgokit.toml',
      "run = './app long'",
      `run = 'mkdir made && ./app long'\n${METRIC}\n[[train]]\nrun = 'rmdir made && ./app long'\n${METRIC}`,
    );
    const [{ slowdown }] = (await app.pgokit('size', '--mode', 'ir')).result.size.modes;
    expect(slowdown.ratio).toBeGreaterThan(2.5);
    expect(slowdown.measured).toEqual(['its metric (higher is better)']);
  });

  test('a metric that is not printed, or has no number, is an error that shows why', async () => {
    const app = lopsided('puts("Score: 12");', METRIC);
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
  for (auto _ : state)
    for (unsigned n = 0; n < (IS_BASELINE == state.range(0) ? 4000u : 200u); n++) benchmark::DoNotOptimize(work(n));
}
BENCHMARK(Work)->Arg(0)->Arg(1);
BENCHMARK_MAIN();`,
      'pgokit.toml': `${config(`cc -O2 -c work.c && c++ -O2 ${IS_BASELINE} main.cc work.o -lbenchmark -o app -Wl,-Map=app.map`, 'run = "./app --benchmark_min_time=0.03"\nverify = "status"')}\n${limits()}`,
    });
    const { measurements, speedup } = (await app.pgokit('run')).result;
    expect(measurements.map(({ benchmark, quantity, verdict }) => [benchmark, quantity, verdict])).toEqual([
      ['Work/0', 'google-benchmark', 'slower'],
      ['Work/1', 'google-benchmark', 'faster'],
    ]);
    expect(speedup.ratio).toBeCloseTo(Math.sqrt(measurements[0].ratio * measurements[1].ratio), 9);
  });
});

/** One source makes a server and its client, which talk through named pipes in the build's folder. */
const served = ({
  start = '',
  request,
  after = '',
  client = '',
  bench = '',
  run = './client',
  artifacts = 'server',
}) =>
  project({
    'work.c': C_PROGRAM['work.c'],
    'main.c': mainWith(
      `char byte = 0;
  if (count > 1) {
    ${start}
    mkfifo("requests", 0600), mkfifo("replies", 0600);
    int requests = open("requests", O_RDWR), replies = open("replies", O_RDWR);
    close(creat("up", 0600));
    for (int served = 0; read(requests, &byte, 1) == 1; served++) {
      for (unsigned n = 0; n < 1000; n++) byte += work(n);
      ${request}
      if (write(replies, &byte, 1) != 1) return 1;
      ${after}
    }
  }
  int requests = open("requests", O_WRONLY), replies = open("replies", O_RDONLY);
  double start = now();
#define ASK (void)(write(requests, &byte, 1) == 1 && read(replies, &byte, 1))
  for (unsigned n = 0; n < 100000; n++) byte += work(n);
  ${client || 'ASK;'}`,
      HELPERS,
    ),
    'pgokit.toml': `build = 'flag=${IS_BASELINE}; cc -O2 -c work.c && cc -O2 $flag main.c work.o -o server && cc -O1 $flag main.c work.o -o client'
artifacts = ["${artifacts}"]
${['train', 'bench'].map((kind) => `[[${kind}]]\nserve = "./server listen"\nready = "test -e up"\nrun = "${run}"`).join('\n')}
${bench}
${limits('4s')}`,
  });

describe('servers', () => {
  const SLOW_CLIENT = 'if (IS_BASELINE) usleep(200000); ASK; fprintf(stderr, "took %f s\\n", now() - start);';
  const LATENCY = String.raw`metric = { pattern = 'took ([\d.]+)', better = "lower" }`;

  test("the server's own processor time decides, once it is warm", async () => {
    const app = served({ request: 'spin(served == 0 && !IS_BASELINE ? 0.2 : IS_BASELINE ? 0.08 : 0.02);' });
    const { result } = await app.pgokit('run');
    expect(result.measurements.map(({ quantity, decides }) => [quantity, decides])).toEqual([
      ['server-processor-time', true],
      ['wall-time', false],
    ]);
    expect(result.speedup.ratio).toBeGreaterThan(3);
  });

  test.each(['gcc', 'clang-22'])(
    'with %s, a client is trained on only if it is delivered',
    async (compiler) => {
      const countsWith = async (artifacts) => {
        const app = served({ request: '', artifacts });
        app.write({ 'pgokit.toml': app.read('pgokit.toml').replaceAll(' cc ', ` ${compiler} `) });
        return (await app.optimizes()).result.workloads[0].counts;
      };
      // The client calls the function that they share 100 times as often as the server does.
      expect((await countsWith('{server,client}')) / (await countsWith('server'))).toBeGreaterThan(50);
    },
  );

  test.each([
    ['puts itself in the background', { start: 'if (daemon(1, 1)) return 1;' }],
    ['is stopped by its client', { after: 'return 0;' }],
    [
      'forks for each request',
      { request: 'if (!fork()) { spin(IS_BASELINE ? 0.15 : 0.05); _exit(0); } wait(0);' },
    ],
  ])('the time of a server that %s is counted', async (_, how) => {
    const app = served({ request: 'spin(IS_BASELINE ? 0.15 : 0.05);', ...how });
    const [{ quantity, ratio }] = (await app.pgokit('run')).result.measurements;
    expect([quantity, ratio > 2 && ratio < 4.5]).toEqual(['server-processor-time', true]);
  });

  test.each([
    ['a program of its own', './client'],
    ["the server's program", './server'],
  ])('a faster client that is %s is not credited to the server', async (_, run) => {
    const app = served({ request: 'spin(0.02);', client: SLOW_CLIENT, bench: LATENCY, run });
    const { result } = await app.pgokit('run');
    expect(result.measurements.map(({ quantity, decides }) => [quantity, decides])).toEqual([
      ['metric', true],
      ['server-processor-time', false],
    ]);
    expect(result.speedup.ratio).toBeLessThan(1.8);
    expect(ids(result)).not.toContain('different-clients');
    expect(app.read(`${OUT}/server`).includes('usleep')).toBe(result.delivered === 'baseline');
  });

  test("a file that the training's server left does not start the bench before its own server is up", async () => {
    const app = served({ request: 'spin(IS_BASELINE ? 0.09 : 0.03);', run: './server' });
    const slowStart = 'i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done; exec ./server listen';
    app.write({ 'pgokit.toml': app.read('pgokit.toml').replaceAll('./server listen', () => slowStart) });
    const { result } = await app.pgokit('run');
    // Had the client's stand-in come first, both builds would serve with the baseline's program.
    expect(result.speedup.ratio).toBeGreaterThan(2);
    expect(ids(result)).not.toContain('different-clients');
  });

  test('where only the client is delivered, it is what is measured', async () => {
    const app = served({ request: '', client: 'if (IS_BASELINE) usleep(300000); ASK;', artifacts: 'client' });
    const { measurements } = (await app.pgokit('run')).result;
    expect(measurements).toMatchObject([{ quantity: 'wall-time', verdict: 'faster' }]);
  });

  test('a server that waits longer is slower, though it works no more', async () => {
    const app = served({ request: 'spin(0.02); if (!IS_BASELINE) usleep(400000);' });
    const { result } = await app.pgokit('run');
    expect([result.delivered, result.measurements[0].quantity]).toEqual(['baseline', 'wall-time']);
  });

  test('a client that asks for a fixed time gives no speed-up', async () => {
    const app = served({ request: 'spin(0.002);', client: 'while (now() - start < 0.4) ASK;' });
    expect((await app.pgokit('run')).result.speedup).toBeNull();
    app.diagnostic('fixed-time');
  });

  test('two servers that need nothing in common share a core, and others take turns', async () => {
    const request = 'spin(IS_BASELINE ? 0.12 : 0.04);';
    const [row] = (await served({ request, bench: 'concurrent = true' }).pgokit('run')).result.measurements;
    expect(row).toMatchObject({
      method: 'shared-core',
      quantity: 'server-processor-time',
      verdict: 'faster',
    });
    const exclusive = served({ request, bench: 'concurrent = true' });
    exclusive.write({
      'pgokit.toml': exclusive
        .read('pgokit.toml')
        .replaceAll('"./server listen"', `'flock -n "$SCRATCH/port" ./server listen'`),
    });
    expect((await exclusive.pgokit('run')).result.measurements[0]).toMatchObject({
      method: 'alternating',
      verdict: 'faster',
    });
  });
});
