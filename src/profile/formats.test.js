import fc from 'fast-check';
import { expect, test } from 'vitest';
import { mergeFdata, totalOfFdata } from '../formats/bolt/fdata.ts';
import { combineProfiles } from './combine.ts';
import { parseCounterFile, printCounterFile } from '../formats/gcov/files.ts';
import { parseLlvmText, printLlvmText } from '../formats/llvm/text.ts';
import { totalCounts } from './profile.ts';

const count = fc.maxSafeNat();
const word = fc.integer({ min: 0, max: 2 ** 32 - 1 });
const value = fc.bigInt(0n, 2n ** 64n - 1n).map(String);
const record = (shape) => fc.record(shape, { noNullPrototype: true });

const counterFile = record({
  version: fc.constantFrom('B13*', 'B22*', 'B42*'),
  bigEndian: fc.boolean(),
  runs: word,
  sumMax: word,
  functions: fc.array(
    record({
      ident: word,
      lineChecksum: word,
      cfgChecksum: word,
      counters: fc.tuple(
        record({ kind: fc.constant(0), counts: fc.array(count) }),
        record({
          kind: fc.constant(4),
          sites: fc.array(
            record({ total: fc.integer(), seen: fc.array(fc.tuple(value, count), { maxLength: 3 }) }),
            { maxLength: 3 },
          ),
        }),
        record({ kind: fc.integer({ min: 8, max: 47 }), words: fc.array(value, { maxLength: 3 }) }),
      ),
    }),
    { maxLength: 4 },
  ),
});

test('a GCC counter file reads back as it was written', () => {
  fc.assert(
    fc.property(counterFile, (file) => void expect(parseCounterFile(printCounterFile(file))).toEqual(file)),
  );
});

test('a GCC counter file that is cut short anywhere is refused', () => {
  fc.assert(
    fc.property(counterFile, fc.nat(), (file, position) => {
      const bytes = printCounterFile(file);
      expect(() => parseCounterFile(bytes.subarray(0, position % bytes.length))).toThrow('truncated');
    }),
  );
});

const name = fc.stringMatching(/^[a-zé_<][a-z >/.;:0-9]{0,12}$/u);
const sites = (seen) =>
  fc.array(record({ seen: fc.array(fc.tuple(seen, count), { maxLength: 3 }) }), { maxLength: 3 });
const llvmFunction = fc.record(
  {
    name,
    hash: value,
    counts: fc.array(count, { minLength: 1 }),
    sites: record({ 0: sites(name), 1: sites(value), 2: sites(name) }),
  },
  { requiredKeys: ['name', 'hash', 'counts'], noNullPrototype: true },
);

test("LLVM's text form reads back as it was written", () => {
  const same = (text) => text;
  fc.assert(
    fc.property(
      fc.array(llvmFunction, { maxLength: 4 }),
      fc.array(record({ weight: count, names: name }), { maxLength: 2 }),
      (functions, traces) => {
        const llvm = { header: [':ir'], functions, ...(traces.length > 0 && { traces }) };
        expect(parseLlvmText([...printLlvmText(llvm, same)].join('').split('\n'), same)).toEqual(llvm);
      },
    ),
  );
});

/** A workload that runs a function of its own, and one that all share. */
const trained = ({ own, shared, weight }, index) => ({
  units: [],
  workloads: [{ name: String(index), counts: own + shared, weight }],
  counts: {
    llvm: { header: [':ir'], functions: [{ name: `own${index}`, hash: '1', counts: [own] }] },
    gcov: [
      {
        key: 'a',
        runs: 1,
        sumMax: shared,
        functions: [{ name: 'shared', cfgChecksum: 1, counters: [{ kind: 0, counts: [shared] }] }],
      },
    ],
  },
});
const workloads = (weight) =>
  fc.array(fc.record({ own: fc.integer({ min: 1000, max: 1e9 }), shared: fc.nat(1e9), weight }), {
    minLength: 1,
    maxLength: 6,
  });

test('with no weights, counts add up', () => {
  fc.assert(
    fc.property(workloads(fc.constant(undefined)), (list) => {
      expect(totalCounts(combineProfiles(list.map(trained)))).toBe(
        list.reduce((total, { own, shared }) => total + own + shared, 0),
      );
    }),
  );
});

test('with weights, each workload has its share, whether merged at once or one by one', () => {
  fc.assert(
    fc.property(workloads(fc.integer({ min: 1, max: 20 })), (list) => {
      const profiles = list.map(trained);
      const weights = list.reduce((total, { weight }) => total + weight, 0);
      for (const merged of [combineProfiles(profiles), profiles.reduce((a, b) => combineProfiles([a, b]))]) {
        list.forEach(({ own, shared, weight }, index) => {
          const share = merged.counts.llvm.functions[index].counts[0] / totalCounts(merged);
          expect(share / ((weight / weights) * (own / (own + shared)))).toBeCloseTo(1, 2);
        });
      }
    }),
  );
});

test("BOLT's profiles add up branch by branch, each with its factor", () => {
  const branches = fc.array(fc.tuple(fc.constantFrom('1 a 0 1 b 0', '1 a\\ b 1f 1 a\\ b 2c'), fc.nat(1e9)));
  const parts = fc.array(fc.record({ branches, factor: fc.integer({ min: 1, max: 1000 }) }));
  fc.assert(
    fc.property(parts, (list) => {
      const text = ({ branches }) => branches.map(([ends, count]) => `${ends} 0 ${count}\n`).join('');
      const merged = mergeFdata(list.map((part) => ({ item: text(part), factor: part.factor })));
      const counts = list.flatMap(({ branches, factor }) => branches.map(([, count]) => count * factor));
      expect(totalOfFdata(merged)).toBe(counts.reduce((a, b) => a + b, 0));
      expect(merged.split('\n').length - 1).toBe(
        new Set(list.flatMap(({ branches }) => branches.map(([ends]) => ends))).size,
      );
    }),
  );
});
