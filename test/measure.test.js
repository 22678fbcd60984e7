// The builds here differ by a factor that no noise can hide. How exact a measurement is, the benchmarks show.
import { expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config, exercise, mainWith } from './support/programs.js';
import { OUT, project } from './support/project.js';

/** Only the baseline is built while the folder `second` is missing. */
const lopsided = (statement, bench) =>
  project({
    ...C_PROGRAM,
    'main.c': mainWith(`${exercise()} if (count > 1) { ${statement} }`, '#include <unistd.h>'),
    'pgokit.toml': `${config(compileAll('cc', '-DIS_BASELINE=$(mkdir "$SCRATCH/second" 2>/dev/null && echo 1 || echo 0)'), bench ? undefined : 'run = "./app long"')}
${bench ? `[[bench]]\nrun = "./app long"\n${bench}` : ''}
[measure]
time = "8s"
precision = 0.3`,
  });

test('a faster build is delivered with its interval and raw samples, and measuring on the training is pointed out', async () => {
  const app = lopsided('if (IS_BASELINE) usleep(300000);');
  const { result, stdout } = await app.pgokit('run', '--min-speedup', '1.5');
  const [{ samples, method }] = result.measurements;
  expect([result.delivered, result.speedup.verdict, method]).toEqual(['optimized', 'faster', 'alternating']);
  const logs = samples.map(({ baseline, candidate }) => Math.log(baseline / candidate));
  expect(result.speedup.ratio).toBeCloseTo(Math.exp(logs.reduce((a, b) => a + b) / logs.length), 9);
  expect(stdout).toMatch(/speed-up: [\d.]+x \(95% interval [\d.]+ to [\d.]+\): faster/);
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

const SPIN = 'for (volatile long n = 0; clock() < (IS_BASELINE ? 200000 : 40000); n++) {}';

test('a concurrent workload is measured on a shared core, and checked by wall time', async () => {
  const app = lopsided(`long clock(void); ${SPIN}`, '');
  const [{ method, samples, crossCheck }] = (await app.pgokit('run', '--concurrent')).result.measurements;
  const processorTimes = method === 'shared-core' ? samples : crossCheck;
  expect(
    processorTimes.every(({ baseline, candidate }) => baseline > 0.19 && candidate > 0.03 && candidate < 0.1),
  ).toBe(true);
  expect(crossCheck.length).toBeGreaterThan(1);
});

test('where processor time tells another story than wall time, wall time decides', async () => {
  const app = lopsided(`long clock(void); ${SPIN} if (!IS_BASELINE) usleep(1200000);`, 'concurrent = true');
  const { result } = await app.pgokit('run');
  app.diagnostic('methods-disagree');
  expect(result.measurements[0].method).toBe('alternating');
});

test('a server is started for each measured round', async () => {
  const app = lopsided(
    '',
    `serve = 'echo >>"$SCRATCH/starts"; touch up; trap "rm up" TERM; sleep 600'\nready = "test -e up"`,
  );
  const [{ samples }] = (await app.pgokit('run')).result.measurements;
  // Also once in each build to verify it. A first measurement that said "slower" is repeated.
  expect(app.read('../starts').length).toBeGreaterThanOrEqual(samples.length * 2 + 2);
});
