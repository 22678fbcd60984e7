// The rules of measuring, against simulated programs.
import { describe, expect, test } from 'vitest';
import { FakeRunner } from '../../../test/support/fake-runner.js';
import { project } from '../../../test/support/project.js';
import { Failure } from '../../base/diagnostic.js';
import { workloadSchema } from '../../config/schema.js';
import { benchesFor, isWorthDelivering, measureAgainst, measureSpeedup } from './speedup.ts';

/** A run that uses `cpu` seconds, and sleeps for `sleep`. Being stopped makes it longer by the same time. */
function work({ options, sharesCore }, cpu, { sleep = 0, waits = 1, peakBytes = 1 } = {}) {
  const stoppedSeconds = options.throttle ? 3 * (cpu + sleep) : 0;
  const seconds = cpu * (sharesCore ? 2 : 1) + sleep + stoppedSeconds;
  return { seconds, stoppedSeconds, used: { seconds, cpuSeconds: cpu, kernelSeconds: 0, peakBytes, waits } };
}

/** Up to 0.5% either way, and never the same for two runs in a row. */
const jitter = ({ id }) => 1 + Math.sin(id * 2.4) / 200;

/** Each has the files `server` and `client`. */
const fakeBuilds = (names, delivered = 'server') =>
  names.map((name) => {
    const { root } = project({ server: `${name} server`, client: `${name} client` });
    const runsDelivered = (loaded) => loaded.some(({ path }) => path.endsWith(delivered));
    const inventory = { mainFiles: () => [delivered], runsDelivered };
    const ledger = { compiles: () => [] };
    return {
      name,
      title: `the ${name} build`,
      root,
      inventory,
      ledger,
      signal: new AbortController().signal,
    };
  });

/** `program` gets each run, with `pick(inBaseline, inCandidate)`. */
async function measure(program, keys = {}, { delivered, isTraining = false, ...limits } = {}) {
  const [baseline, candidate] = fakeBuilds(['baseline', 'candidate'], delivered);
  const runner = new FakeRunner((run, runner) =>
    program({ ...run, pick: (first, second) => (run.build === baseline ? first : second) }, runner),
  );
  const workload = workloadSchema.parse({ run: './app', ...keys });
  const diagnostics = [];
  const report = (diagnostic) => diagnostics.push(diagnostic);
  const context = { config: { train: isTraining ? [workload] : [] }, report, emit() {}, logFile: String };
  const benches = benchesFor(context, [workload], runner);
  const measured = await measureSpeedup(context, { baseline, benches }, candidate, {
    seconds: 60,
    precision: 0.01,
    ...limits,
  });
  expect(runner.inPlace).toEqual([]);
  const delivers = (minSpeedup) => isWorthDelivering(measured, report, minSpeedup);
  const rows = measured.measurements.map(({ quantity, decides }) => [quantity, decides]);
  return { ...measured, rows, runner, delivers, ids: () => diagnostics.map(({ id }) => id) };
}

const taking = (baseline, candidate) => (run) => work(run, run.pick(baseline, candidate) * jitter(run));
const failure = (id) => expect.objectContaining({ diagnostic: expect.objectContaining({ id }) });

describe('time', () => {
  test('a faster build is delivered, and measuring on the training is pointed out', async () => {
    const program = (run) => work(run, run.pick(0.3, 0.1) * jitter(run), { peakBytes: run.pick(70, 6) });
    const { speedup, measurements, delivers, ids } = await measure(program, {}, { isTraining: true });
    expect([speedup.ratio, speedup.verdict]).toEqual([expect.closeTo(3, 1), 'faster']);
    expect(measurements).toMatchObject([
      { method: 'alternating', quantity: 'wall-time', peakMemory: { baseline: 70, candidate: 6 } },
    ]);
    expect([delivers(2.5), ids()]).toEqual([true, ['measured-on-training']]);
    expect(() => delivers(3.5)).toThrow(failure('speedup-too-low'));
  });

  test('a slower build is not delivered, and an equal one is', async () => {
    const slower = await measure(taking(0.1, 0.12));
    expect([slower.delivers(), slower.ids()]).toEqual([false, ['slower-than-baseline']]);
    const equal = await measure((run) => work(run, 0.1));
    expect([equal.speedup.verdict, equal.delivers(), equal.ids()]).toEqual(['unclear', true, []]);
  });

  test('a verdict of slower gets more rounds, and the figure comes from all of them', async () => {
    let runs = 0;
    const { measurements, speedup } = await measure((run) =>
      work(run, run.pick(0.1, run.pick(false, true) && ++runs <= 10 ? 0.2 : 0.1)),
    );
    const [{ samples }] = measurements;
    const slow = samples.filter(({ candidate }) => candidate === 0.2).length;
    expect([samples.length, slow]).toEqual([40, 10]);
    expect(speedup.ratio).toBeCloseTo(0.5 ** (10 / 40));
  });

  test.each([
    [10e6, 30e6, ['memory-grew']],
    [1e6, 3e6, []],
    [100e6, 130e6, []],
  ])('peak memory that goes from %d to %d bytes gives %j', async (before, after, expected) => {
    const { ids } = await measure((run) => work(run, 0.1, { peakBytes: run.pick(before, after) }));
    expect(ids()).toEqual(expected);
  });

  test('steady rounds end at ten, and noisy ones when the time is up, with a note', async () => {
    expect((await measure(taking(1, 1))).measurements[0].samples).toHaveLength(10);
    const noisy = await measure(
      (run) => ({ seconds: run.pick(1, run.id % 4 < 2 ? 0.5 : 1.5) }),
      {},
      { seconds: 39 },
    );
    expect([noisy.measurements[0].samples.length, noisy.ids()]).toEqual([21, ['wide-interval']]);
  });

  test('a concurrent workload is measured on a shared core, and checked by wall time', async () => {
    const { measurements, speedup } = await measure(taking(0.2, 0.04), { concurrent: true });
    expect(measurements).toMatchObject([{ method: 'shared-core', quantity: 'processor-time' }]);
    expect([speedup.ratio, measurements[0].crossCheck.length]).toEqual([expect.closeTo(5, 0), 4]);
  });

  test('one that is too short to share a core takes turns', async () => {
    const { runner } = await measure(taking(0.02, 0.01), { concurrent: true });
    expect(runner.runs.filter(({ sharesCore }) => sharesCore)).toEqual([]);
  });

  test('where CPU time and wall time disagree, wall time decides', async () => {
    const program = (run) => work(run, run.pick(0.2, 0.04) * jitter(run), { sleep: run.pick(0, 1.2) });
    const { measurements, speedup, ids } = await measure(program, { concurrent: true });
    expect(measurements).toMatchObject([{ method: 'alternating', quantity: 'wall-time' }]);
    expect([speedup.verdict, ids()]).toEqual(['slower', expect.arrayContaining(['methods-disagree'])]);
  });

  test('the runs that count do not pay for the guard', async () => {
    const program = (run) => {
      const path = `${run.build.root}/data`;
      const guardSeconds = run.options.unfollowed && run.options.expectedWrites.includes(path) ? 0 : 5;
      return { seconds: 0.1 + guardSeconds, guardSeconds, written: [{ path }], writes: [{ path }] };
    };
    const [{ samples }] = (await measure(program)).measurements;
    expect(new Set(samples.flatMap(Object.values))).toEqual(new Set([0.1]));
  });

  test.each([
    ['once is timed without the compiler', 'bench', true, 0.1],
    ['every time leaves nothing behind', 'bench', false, 9.1],
    ['over an artifact leaves nothing behind', 'server', true, 9.1],
  ])('a bench that builds its program %s', async (_, name, isIncremental, seconds) => {
    const program = ({ build }, { inPlace, kept }) => {
      const file = { path: `${build.root}/${name}`, content: `${build.root}/client` };
      const isBuilt = isIncremental && [...inPlace, ...kept].some((run) => run.build === build);
      return { seconds: isBuilt ? 0.1 : 9.1, loaded: [file], written: isBuilt ? [] : [file] };
    };
    const { measurements, runner } = await measure(program);
    expect(new Set(measurements[0].samples.flatMap(Object.values))).toEqual(new Set([seconds]));
    expect(runner.kept).toHaveLength(seconds === 0.1 ? 2 : 0);
  });
});

const printing = (run, rate) => ({ stdout: `score ${(rate * jitter(run)).toFixed(3)} ops/s\n` });

/** Runs for 0.3 s by the wall clock, so being stopped takes time away from its work. */
function forFixedTime(run, cpu, waits = 1) {
  const share = run.options.throttle ? 0.25 : 1;
  const used = { cpuSeconds: cpu * share, kernelSeconds: 0, peakBytes: 1, waits: waits * share };
  return {
    seconds: 0.3,
    stoppedSeconds: 0.3 * (1 - share),
    used,
    ...printing(run, run.pick(900, 90) * share),
  };
}

describe('scores', () => {
  test.each([
    ['works', (run) => forFixedTime(run, 0.3)],
    ['sleeps', (run) => forFixedTime(run, 0.002, 300)],
    ['counts CPU time', (run) => ({ ...work(run, 0.3), ...printing(run, run.pick(900, 90)) })],
  ])('a bench that %s for a fixed time gives no speed-up, and cannot pass the gate', async (_, program) => {
    const measured = await measure(program);
    expect(measured).toMatchObject({ speedup: null, measurements: [], unmeasured: ['./app'] });
    expect([measured.delivers(), measured.ids()]).toEqual([true, ['fixed-time']]);
    expect(() => measured.delivers(0.5)).toThrow(failure('speedup-unknown'));
  });

  test.each([
    ['works', 0.2, {}],
    ['sleeps once', 0.001, { sleep: 0.2 }],
    ['sleeps often', 0.002, { sleep: 0.2, waits: 100 }],
  ])('a bench that %s, prints its time and gains nothing is measured', async (_, cpu, rest) => {
    const { unmeasured, rows } = await measure((run) => {
      const record = work(run, cpu * jitter(run), rest);
      return { ...record, stdout: `${record.seconds} s\n` };
    });
    expect([unmeasured, rows]).toEqual([[], [['wall-time', true]]]);
  });

  const metric = { pattern: String.raw`score ([\d.]+)`, better: 'higher' };

  test.each([
    ['alternating', false],
    ['shared-core', true],
  ])('a metric is measured in place of the time, by the method %s', async (method, concurrent) => {
    const { speedup, measurements } = await measure((run) => forFixedTime(run, 0.3), { metric, concurrent });
    expect(measurements).toMatchObject([{ method, quantity: 'metric', unit: 'ops/s', better: 'higher' }]);
    expect([speedup.ratio, Boolean(measurements[0].crossCheck)]).toEqual([
      expect.closeTo(0.1, 2),
      concurrent,
    ]);
  });

  test('a metric that is not printed, or whose name varies, is an error', async () => {
    await expect(measure(() => ({ stdout: 'Score: 12' }), { metric })).rejects.toEqual(
      failure('metric-not-found'),
    );
    const named = { metric: { ...metric, pattern: String.raw`(?<name>\w+): (\d+)` } };
    await expect(measure(({ id }) => ({ stdout: `run${id}: 12` }), named)).rejects.toEqual(
      failure('metric-not-found'),
    );
  });

  test("each of a framework's benchmarks is a row, and one that got slower is named", async () => {
    const row = (name, time) => `test ${name} ... bench: ${time.toFixed(2)} ns/iter (+/- 1)\n`;
    const program = (run) => ({
      stdout: row('a', run.pick(100, 200) * jitter(run)) + row('b', run.pick(800, 100)),
    });
    const { measurements, speedup, delivers, ids } = await measure(program);
    expect(measurements.map(({ benchmark, quantity, verdict }) => [benchmark, quantity, verdict])).toEqual([
      ['a', 'libtest', 'slower'],
      ['b', 'libtest', 'faster'],
    ]);
    expect([speedup.ratio, delivers(), ids()]).toEqual([expect.closeTo(2, 1), true, ['workload-slower']]);
  });
});

describe('servers', () => {
  const served = { serve: './server', ready: 'test -e up' };
  const loading = ({ build }, name, content = `${build.root}/${name}`) => [
    { path: `${build.root}/${name}`, content },
  ];

  /** The server uses `cpu` and sleeps for `sleep`. The baseline's client takes 0.2 s longer than the candidate's. */
  function serving(run, cpu, { sleep = 0, ownClient = false } = {}) {
    const source = ownClient ? undefined : run.options.replaceClient?.[0]?.source;
    const cpuSeconds = cpu * jitter(run);
    const record = work(run, 0.001 * jitter(run) ** 20, {
      sleep: cpuSeconds + sleep + (source ? 0.2 : run.pick(0.2, 0)),
    });
    return {
      ...record,
      stderr: `took ${record.seconds} s\n`,
      server: { cpuSeconds, peakBytes: 1 },
      loaded: loading(run, 'client', source),
      serverLoaded: loading(run, 'server'),
    };
  }

  test("the server's own CPU time decides, once it is warm", async () => {
    const { rows, speedup } = await measure(
      (run) => serving(run, run.pick(0.08, run.options.warmUp ? 0.02 : 0.2)),
      served,
    );
    expect(rows).toEqual([
      ['server-processor-time', true],
      ['wall-time', false],
    ]);
    expect(speedup.ratio).toBeCloseTo(4, 0);
  });

  test('a client that finds its work done the second time gets no warm-up', async () => {
    const { speedup } = await measure(
      (run) => serving(run, run.options.warmUp ? 0.001 : run.pick(0.08, 0.04)),
      served,
    );
    expect(speedup.ratio).toBeCloseTo(2, 1);
  });

  const latency = { ...served, metric: { pattern: String.raw`took ([\d.]+)`, better: 'lower' } };

  test('a faster client is not credited to the server, and a warning says where it may be', async () => {
    const same = await measure((run) => serving(run, 0.02), latency);
    expect([same.speedup.ratio, same.ids()]).toEqual([expect.closeTo(1, 1), []]);
    expect(same.rows).toEqual([
      ['metric', true],
      ['server-processor-time', false],
    ]);
    const rebuilt = await measure((run) => serving(run, 0.02, { ownClient: true }), latency);
    expect(rebuilt.ids()).toEqual(['different-clients']);
  });

  test('where only the client is delivered, it is what is measured', async () => {
    const { measurements } = await measure((run) => serving(run, 0.02), served, { delivered: 'client' });
    expect(measurements).toMatchObject([{ quantity: 'wall-time', verdict: 'faster' }]);
  });

  test('a server that waits longer is slower, though it works no more', async () => {
    const { rows, delivers } = await measure(
      (run) => serving(run, 0.02, { sleep: run.pick(0, 0.4) }),
      served,
    );
    expect([rows[0], delivers()]).toEqual([['wall-time', true], false]);
  });

  test('a client that asks for a fixed time gives no speed-up', async () => {
    const program = (run) => ({
      ...serving(run, run.options.throttle ? 0.07 : 0.28),
      ...forFixedTime(run, 0.01),
    });
    const { speedup, ids } = await measure(program, served);
    expect([speedup, ids()]).toEqual([null, ['fixed-time']]);
  });

  test.each([
    ['that need nothing in common share a core', 'shared-core', (cpu) => cpu],
    ['take turns if one stays idle beside the other', 'alternating', () => 0.001],
    [
      'take turns if one fails beside the other',
      'alternating',
      () => {
        throw new Failure('workload-failed', 'The port is in use.', '');
      },
    ],
  ])('two servers %s', async (_, method, beside) => {
    const program = (run) =>
      serving(run, run.pick(0.12, undefined) ?? (run.sharesCore ? beside(0.04) : 0.04));
    const { measurements, speedup } = await measure(program, { ...served, concurrent: true });
    expect(measurements[0]).toMatchObject({ method, quantity: 'server-processor-time' });
    expect(speedup.ratio).toBeCloseTo(3, 1);
  });
});

test.each([true, false])(
  'rivals run in the same rounds until they drop out, with concurrent = %s',
  async (concurrent) => {
    const seconds = { baseline: 0.4, candidate: 0.2, fast: 0.1, slow: 0.8 };
    const [baseline, candidate, ...rivals] = fakeBuilds(Object.keys(seconds));
    const runner = new FakeRunner((run) =>
      work(run, seconds[run.build.name] * jitter(run), { peakBytes: run.build.name.length }),
    );
    const context = { report() {}, emit() {}, logFile: String };
    const benches = benchesFor(context, [workloadSchema.parse({ run: './app', concurrent })], runner);
    const stillRacing = (gain) => [[0, 1, 2, 3], [0, 1, 2], []][(gain(0, 1).degrees + 1) >> 2];
    const limits = { seconds: 60, precision: 0, stillRacing };
    const { comparisons } = await measureAgainst(context, { benches }, baseline, candidate, limits, rivals);
    const [{ gain, peakBytes }] = comparisons;
    const ratioAndRounds = (from, to) => [Math.exp(gain(from, to).mean), gain(from, to).degrees + 1];
    expect([ratioAndRounds(0, 2), ratioAndRounds(1, 2), ratioAndRounds(2, 3)]).toEqual([
      [expect.closeTo(4, 1), 8],
      [expect.closeTo(2, 1), 8],
      [expect.closeTo(1 / 8, 1), 4],
    ]);
    expect([peakBytes(0), peakBytes(2)]).toEqual(['baseline'.length, 'fast'.length]);
    expect(runner.runs.filter(({ sharesCore }) => sharesCore)).toHaveLength(concurrent ? 4 * 4 + 4 * 3 : 0);
  },
);
