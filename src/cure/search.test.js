import fc from 'fast-check';
import { expect, test } from 'vitest';
import { runsNeeded, searchCure } from './search.js';

const REMEDIES = ['mild', 'middling', 'harsh'];
const INGREDIENTS = ['bolt', 'switches', 'lto', 'profile'];
const fileName = (index) => `file-${String(index).padStart(4, '0')}`;

/** A build that breaks while any culprit has `cause` with none of its own remedies. `shows` says whether a run notices. */
function runnerFor({ size, cause, culprits }, shows = () => true, isBrokenAnyway = false) {
  const isBroken = ({ without = [], against, spared = [], remedied = [] }) =>
    isBrokenAnyway ||
    (!without.includes(cause) &&
      !(without.includes('profile') && cause !== 'bolt') &&
      culprits.some(({ file, helps }) => {
        const hasRemedy = remedied.some(
          ({ suspect = file, remedy }) => suspect === file && helps.includes(remedy),
        );
        return against !== cause || !(spared.includes(file) || hasRemedy);
      }));
  return {
    trials: 0,
    isBroken,
    ingredients: INGREDIENTS,
    suspects: () => Array.from({ length: size }, (_, index) => fileName(index)),
    remedies: () => REMEDIES,
    async run(trial, until) {
      this.trials++;
      const counts = { runs: 0, failures: 0 };
      for (; counts.runs < until.runs && counts.failures < until.failures; counts.runs++)
        counts.failures += Number(isBroken(trial) && shows());
      return counts;
    },
  };
}

async function search(runner) {
  const findings = { culprits: [] };
  await searchCure(runner, findings, () => undefined);
  return findings;
}

const faults = (most) =>
  fc.integer({ min: 1, max: 2000 }).chain((size) =>
    fc.record({
      size: fc.constant(size),
      cause: fc.constantFrom(...INGREDIENTS),
      culprits: fc.uniqueArray(
        fc.record({ file: fc.nat(size - 1).map(fileName), helps: fc.subarray(REMEDIES) }),
        {
          minLength: 1,
          maxLength: most,
          selector: ({ file }) => file,
        },
      ),
    }),
  );

/** A generator of numbers from 0 to 1 that a seed fixes. */
function seededRandom(seed) {
  let state = seed;
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

test('it blames the right ingredient and files, gives each the mildest remedy, and takes logarithmic trials', () =>
  fc.assert(
    fc.asyncProperty(faults(4), async (fault) => {
      const runner = runnerFor(fault);
      const { cure, culprits } = await search(runner);
      expect(cure.against).toBe(fault.cause);
      expect(culprits).toEqual(fault.culprits.map(({ file }) => file).sort());
      for (const { file, helps } of fault.culprits) {
        expect(cure.remedied.find(({ suspect }) => suspect === file)?.remedy).toBe(helps[0]);
        expect(cure.spared.includes(file)).toBe(helps.length === 0);
      }
      const each = Math.ceil(Math.log2(fault.size)) + 2 + REMEDIES.length;
      expect(runner.trials).toBeLessThanOrEqual(3 + INGREDIENTS.length + culprits.length * each);
    }),
  ));

test('with many culprits it takes one flag for all files if there is one, and else finds every file', () =>
  fc.assert(
    fc.asyncProperty(fc.integer({ min: 5, max: 30 }), fc.boolean(), async (count, isShared) => {
      const culprits = Array.from({ length: count }, (_, index) => ({
        file: fileName(index * 3),
        helps: isShared || index > 0 ? ['middling'] : [],
      }));
      const { cure } = await search(runnerFor({ size: 100, cause: 'profile', culprits }));
      expect(cure.spared).toEqual(isShared ? [] : [fileName(0)]);
      expect(cure.remedied.map(({ suspect }) => suspect)).toEqual(
        isShared ? [undefined] : culprits.slice(1).map(({ file }) => file),
      );
    }),
    { numRuns: 40 },
  ));

test.each([0.2, 0.5, 0.8])(
  'a failure that shows in %f of the runs is cured, or said to be unsteady',
  async (rate) => {
    const outcomes = { right: 0, wrong: 0, declined: 0 };
    for (const [seed, fault] of fc.sample(faults(2), 400).entries()) {
      const roll = seededRandom(seed * 2654435761);
      const runner = runnerFor(fault, () => roll() < rate);
      const { cure, culprits, obstacle } = await search(runner);
      expect(cure ?? obstacle).toBeDefined();
      const isRight = cure && !runner.isBroken(cure) && culprits.length === fault.culprits.length;
      outcomes[isRight ? 'right' : cure ? 'wrong' : 'declined']++;
    }
    expect(outcomes.wrong, JSON.stringify(outcomes)).toBeLessThanOrEqual(4);
    expect(outcomes.right, JSON.stringify(outcomes)).toBeGreaterThan(360);
  },
);

test('a check that fails now and then in every build blames no file', async () => {
  let blamed = 0;
  for (const [seed, fault] of fc.sample(faults(1), 400).entries()) {
    const roll = seededRandom(seed * 2654435761);
    blamed += Number('cure' in (await search(runnerFor(fault, () => roll() < 0.4, true))));
  }
  expect(blamed).toBeLessThanOrEqual(4);
});

test('a failure that does not come again, or that comes in any build, is not searched', async () => {
  const fault = { size: 8, cause: 'lto', culprits: [{ file: fileName(3), helps: [] }] };
  const rare = runnerFor(fault, () => false);
  expect(await search(rare)).toEqual({
    culprits: [],
    repeats: { runs: 30, failures: 0 },
    obstacle: 'too-rare',
  });
  expect(rare.trials).toBe(1);
  expect(await search(runnerFor(fault, () => true, true))).toMatchObject({ obstacle: 'fails-anyway' });
});

test('a build has to pass often enough that a broken one does so once in a hundred', () =>
  fc.assert(
    fc.property(fc.integer({ min: 2, max: 3 }), fc.integer({ min: 4, max: 30 }), (failures, runs) => {
      expect((1 - failures / runs) ** runsNeeded({ runs, failures })).toBeLessThanOrEqual(0.01);
    }),
  ));
