import fc from 'fast-check';
import { expect, test } from 'vitest';
import { disagree, estimate, stoppingRule, pool, speedupOf, studentT975 } from './statistics.ts';

/** Uniform numbers from a seed, by a 32-bit mixing function. */
function generator(seed) {
  let state = seed;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return (((mixed ^ (mixed >>> 15)) >>> 0) + 0.5) / 2 ** 32;
  };
}

const NOISES = {
  even: (random) => Math.exp(Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random())),
  // A neighbour only ever slows a run, and now and then by a lot.
  spiky: (random) => Math.exp(-Math.log(random()) * (random() < 0.1 ? 3 : 0.7)),
};

const scenario = fc.record({
  seed: fc.integer(),
  truth: fc.double({ min: 0.7, max: 1.6, noNaN: true }),
  spread: fc.double({ min: 0.003, max: 0.06, noNaN: true }),
  noise: fc.constantFrom(...Object.keys(NOISES)),
  rounds: fc.integer({ min: 3, max: 40 }),
});

function coverage({ seed, truth, spread, noise }, measure) {
  const random = generator(seed);
  const round = () => {
    const load = 1 + random();
    const time = (base) => base * load * NOISES[noise](random) ** spread;
    return { baseline: time(truth), candidate: time(1) };
  };
  const TRIALS = 1000;
  const intervals = Array.from({ length: TRIALS }, () => speedupOf(measure(round)));
  return intervals.filter(({ low, high }) => low <= truth && truth <= high).length / TRIALS;
}

const holds95In100 = (measure) =>
  fc.assert(
    fc.property(scenario, (each) => {
      const share = coverage(each, (round) => measure(round, each.rounds));
      expect(share).toBeGreaterThan(0.94);
      expect(share).toBeLessThan(0.997);
    }),
    { numRuns: 15, endOnFailure: true },
  );

test('the interval holds the true ratio at least 95 times in 100', () => {
  holds95In100((round, rounds) => estimate(Array.from({ length: rounds }, round)));
});

function untilEnough(round, seconds = 60) {
  const pairs = [];
  const isEnough = stoppingRule({ seconds, precision: 0.01 });
  while (!isEnough(pairs, pairs.length)) pairs.push(round());
  return estimate(pairs);
}

test('it still does when the rounds stop as soon as it is narrow', () => {
  holds95In100((round) => untilEnough(round));
});

// Stopping early flatters most where the noise calls for a few more rounds than the fewest.
test.each([
  ['even', 0.005, 60],
  ['even', 0.011, 60],
  ['even', 0.014, 60],
  ['even', 0.018, 60],
  ['spiky', 0.012, 60],
  ['even', 0.05, 3],
])(
  'of equal builds with %s noise of %f and time for %i rounds, fewer than 2 in 100 are called faster, and under 1 slower',
  (noise, spread, seconds) => {
    const random = generator(1);
    const time = () => NOISES[noise](random) ** spread;
    const TRIALS = 20_000;
    const estimates = Array.from({ length: TRIALS }, () =>
      untilEnough(() => ({ baseline: time(), candidate: time() }), seconds),
    );
    const verdicts = estimates.map((each) => speedupOf(each).verdict);
    expect(verdicts.filter((verdict) => verdict === 'slower').length / TRIALS).toBeLessThan(0.01);
    const bias = estimates.reduce((total, { mean }) => total + mean, 0) / TRIALS;
    expect(Math.abs(bias)).toBeLessThan(spread / 50);
    const share = verdicts.filter((verdict) => verdict === 'faster').length / TRIALS;
    // The margin is two standard errors of the simulation.
    expect(share).toBeLessThan(0.02 + 2 * Math.sqrt(0.02 / TRIALS));
    expect(share).toBeGreaterThan(0.005);
  },
);

test('it still does for the mean over several workloads', () => {
  holds95In100((round, rounds) =>
    pool([rounds + 2, 10, 25].map((length) => estimate(Array.from({ length }, round)))),
  );
});

test.each([
  [1, 12.706],
  [3, 3.182],
  [9, 2.262],
  [30, 2.042],
  [1000, 1.962],
])("Student's t for %i degrees of freedom is %f", (degrees, tabled) => {
  expect(studentT975(degrees)).toBeCloseTo(tabled, 2);
});

test('the verdict follows the interval, and two methods disagree only beyond their noise', () => {
  const of = (...ratios) => estimate(ratios.map((baseline) => ({ baseline, candidate: 1 })));
  const [faster, slower, unclear] = [of(1.1, 1.12, 1.11), of(0.9, 0.91, 0.92), of(0.9, 1.3, 1.1)];
  expect([faster, slower, unclear].map((each) => speedupOf(each).verdict)).toEqual([
    'faster',
    'slower',
    'unclear',
  ]);
  expect([disagree(faster, slower, 0.02), disagree(faster, unclear, 0.02)]).toEqual([true, false]);
});
