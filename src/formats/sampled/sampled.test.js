import fc from 'fast-check';
import { expect, test } from 'vitest';
import { rustcSamples } from '../../toolchains/rustc/samples.ts';
import { unrecognizedShare } from '../bolt/recorded.ts';
import { isAfdo, parseAfdo, printAfdo } from './afdo.ts';
import { countsByName, hottestLines, mergeSampled, totalOfLines } from './counts.ts';
import { samplesFit } from './evidence.ts';
import { linesInAfdoDump, symbolTableReader } from './gcc-dumps.ts';
import { remarkMatcher, takeRustcRemarks } from './llvm-remarks.ts';
import { parseSampleText, printSampleText } from './llvm-text.ts';
import { OUTSIDE, pairsIn, readPerfScript } from './perf-script.ts';
import { readerFor } from './readers.ts';

const record = (shape) => fc.record(shape, { noNullPrototype: true });
const few = (item) => fc.array(item, { maxLength: 3 });
const name = fc.constantFrom('main', '_ZN1a1bEv', 'größe', 'a.cold', 'abcd');
const count = fc.nat(2 ** 31 - 1).map((value) => value * 100);
const position = { offset: fc.nat(0xffff), discriminator: fc.nat(0xffff) };
const sampledFunction = (depth, entries) =>
  record({
    name,
    entries,
    lines: few(record({ ...position, count, targets: few(fc.tuple(name, count)) })),
    inlined:
      depth === 0
        ? fc.constant([])
        : few(record({ ...position, callee: sampledFunction(depth - 1, fc.constant(0)) })),
  }).map((fn) => ({ ...fn, total: totalOfLines([fn]) }));
const profile = few(sampledFunction(2, count));
const parse = (text) => parseSampleText(text.split('\n'));

test("a profile survives LLVM's text and each version of GCC's file", () => {
  fc.assert(
    fc.property(profile, fc.constantFrom(1, 2, 3), (functions, version) => {
      expect(parse(printSampleText(functions).toString())).toEqual(functions);
      const bytes = printAfdo(functions, version);
      expect(isAfdo(bytes)).toBe(true);
      expect(parseAfdo(bytes)).toEqual(functions);
      expect(() => parseAfdo(bytes.subarray(0, -13))).toThrow('truncated');
    }),
  );
});

test('the files of create_gcov 0.19 are read, whatever version they state', () => {
  const functions = parse('main:7:1\n 1: 7');
  for (const stated of [2, 0x3430372a]) {
    const bytes = printAfdo(functions, 1);
    bytes.writeUInt32LE(stated, 4);
    expect(parseAfdo(bytes)).toEqual(functions);
  }
});

test('merging keeps every count', () => {
  fc.assert(
    fc.property(profile, profile, (a, b) => {
      const merged = mergeSampled([a, b].map((item) => ({ item, factor: 1 })));
      expect(totalOfLines(merged)).toBe(totalOfLines(a) + totalOfLines(b));
    }),
  );
});

test.each([
  ['main:7:1\n  1: 7', 'line 2 is malformed'],
  ['main:7:1\n 1: seven', 'line 2 is malformed'],
  ['[main:1 @ step]:7:1\n 1: 7', 'calling contexts'],
  ['main:7:1\n 1: 7\n !CFGChecksum: 5', 'pseudo-probes'],
])('the text %j is refused', (text, problem) => {
  expect(() => parse(text)).toThrow(problem);
});

test('the hottest lines are the fewest that hold a share of the counts', () => {
  const hottest = hottestLines(parse('f:0:0\n 1: 5\n 2: 80\n 3: g:0\n  1: 15'));
  expect([0, 0.9, 1].map(hottest)).toEqual([80, 15, 5].map((least, index) => ({ least, lines: index + 1 })));
});

test.each([
  ['12.2.0', ' 1: 30\n', ' 1: 10\n 1.2: 30'],
  ['14.1.0', ' 1: 10\n 1.258: 30\n', ' 1: 10\n 1.258: 30'],
  // Two copies of block 2, of which one does four iterations at a time.
  ['16.1.0', ' 1.2: 50\n', ` 1.${2 + (4 << 8)}: 10\n 1.${2 + (1 << 15)}: 10`],
])('GCC %s gets the discriminators that it knows, and an entry count', (version, expected, given) => {
  const { functions } = readerFor({ version }, parse(`f:9:0\n${given}`));
  expect(printSampleText(functions).toString()).toBe(`f:9:1\n${expected}`);
});

test("each process's addresses become offsets in the file that it mapped", () => {
  const files = readPerfScript([
    '7 PERF_RECORD_MMAP2 7/7: [0x500000(0x1000) @ 0x2000 <ab12>]: r-xp /srv/my app',
    '8 PERF_RECORD_MMAP2 8/8: [0x500000(0x1000) @ 0 fe:00 53 0]: r-xp /lib/libc.so (deleted)',
    '8 PERF_RECORD_MMAP2 8/8: [0x900000(0x1000) @ 0x2000 <ab12>]: r-xp /srv/my app',
    '7 500030 0x500020/0x500030/P/-/-/0 0x500008/0x500010/P/-/-/0 0xffffffff81000000/0x500004/P/-/-/0',
    // Process 9 was forked from 8.
    '9 900030 0x900020/0x900030/P/-/-/0 0x500008/0x900010/P/-/-/0',
    '  app 8 [001] 12.345678: 250000 cpu-clock: 500040 memcpy+0x10 (/lib/libc.so)',
  ]);
  expect(files.map(({ path, buildId, hits }) => [path, buildId, hits])).toEqual([
    ['/srv/my app', 'ab12', 5],
    ['/lib/libc.so', undefined, 1],
  ]);
  expect(files.map(({ ranges }) => pairsIn(ranges))).toEqual([
    [
      [0x2010, 0x2020, 2],
      [0x2004, 0x2008, 1],
    ],
    [[0x40, 0x40, 1]],
  ]);
  expect(pairsIn(files[0].branches)).toEqual([
    [0x2020, 0x2030, 2],
    [0x2008, 0x2010, 1],
    [OUTSIDE, 0x2004, 1],
    [OUTSIDE, 0x2010, 1],
  ]);
});

test.each([
  [4, 3, true],
  [4, 1, false],
  [100, 90, true],
  [100, 60, false],
])('of %i equally hot lines %i apply, so the samples fit: %s', (lines, applying, fits) => {
  const positions = Array.from({ length: lines }, (_, index) => `${index + 1}`);
  const counts = new Map([['0', 9000], ...positions.map((at) => [at, 100])]);
  expect(samplesFit(counts, new Set(positions.slice(0, applying)))).toBe(fits);
});

const listed = (applied) => Object.fromEntries([...applied].map(([fn, lines]) => [fn, [...lines]]));

test("LLVM's remarks are credited to the inlined function, and not to a twin with the same counts", () => {
  const match = remarkMatcher(
    parse('f:0:0\n 1: 50\n 2: 60\n 3: g:0\n  1: 70\n  2: 80\ntwin:0:0\n 1: 50\n 2: 60'),
  );
  const remark = (line, offset, samples) => ({
    host: 'f',
    file: 'a.c',
    line,
    position: `${offset}`,
    count: samples,
  });
  expect(listed(match([remark(11, 1, 50), remark(4, 1, 70), remark(5, 2, 80)]))).toEqual({
    f: ['1'],
    g: ['1', '2'],
  });
});

test('a line with an inlined call counts as applied only if LLVM found that call on it', () => {
  const match = remarkMatcher(parse('f:0:0\n 1: 50\n 2.1: 60\n 3: 70\n 2: g:0\n 3: g:0'));
  const place = { host: 'f', file: 'a.c' };
  const calls = [12, 14].map((line) => ({ ...place, line, callee: 'g' }));
  expect(listed(match([{ ...place, line: 11, position: '1', count: 50 }], calls))).toEqual({
    f: ['1', '2.1'],
  });
});

test("rustc's remarks are taken out of its messages, and old versions are told which one works", () => {
  const said = (offset) =>
    `src/k.rs:4:37 sample-profile-impl (analysis): Applied 30 samples from profile (offset: ${offset})`;
  const { remarks, rest } = takeRustcRemarks(
    `note: ${said('2.2')}\n\n{"message":"${said(3)}","level":"note"}\nwarning: x\n`,
  );
  expect(remarks).toEqual(['2.2', '3'].map((at) => ({ file: 'src/k.rs', line: 4, position: at, count: 30 })));
  expect(rest).toBe('warning: x\n');
  expect(rustcSamples.lacks('1.95.0')).toContain('Rust 1.100');
  expect(
    ['1.97.0-nightly', '1.100.0'].map((version) => [
      rustcSamples.lacks(version),
      ...rustcSamples.use('p', { version }),
    ]),
  ).toEqual([
    [undefined, '-Zprofile-sample-use=p'],
    [undefined, '-Cprofile-sample-use=p'],
  ]);
});

test("GCC's dump gives the lines of a function and of what it inlined", () => {
  const dump = 'f total:9 head:1\n  1: 4\n  2: g total:5\n    3.1: 5\n  4: h total:1\n    1: 1\n\n  5: 7';
  expect(listed(linesInAfdoDump(dump.split('\n'), new Map()))).toEqual({ f: ['1'], g: ['3.1'], h: ['1'] });
});

test.each([
  ['_Z1fi/7 (int f(int))', '_Z1fi'],
  ['_ZL1gi/0 (int g(int))', 'g'],
  ['_ZN12_GLOBAL__N_11SltEi/5 (int {anonymous}::S::operator<(int))', 'operator<'],
  ['_ZZ1giENKUliE_clEi/6 (g(int)::<lambda(int)>)', 'operator()'],
  [
    '_ZSt4sortIZ1giEUliE_EvT_/8 (void std::sort(T) [with T = g(int)::<lambda(int)>])',
    'sort<g(int)::<lambda(int)> >',
  ],
])("in an older GCC's symbol table, %s is the profile's %s", (entry, expected) => {
  const names = ['_Z1fi', 'f', 'g', 'operator<', 'operator()', 'sort<g(int)::<lambda(int)> >'];
  const read = symbolTableReader(parse(names.map((each) => `${each}:1:1\n 1: 1`).join('\n')));
  expect([...read([entry, '  Function flags: count:1 (auto FDO) body']).keys()]).toEqual([expected]);
});

test('samples of code with no line, and of what was inlined there, do not count for the match', () => {
  const counts = countsByName(parse('f:0:0\n 1: 5\n 65000: 7\n 2: g:0\n  1: 3\n 65000: g:0\n  1: 9'));
  expect(listed(counts)).toEqual({ f: [['1', 5]], g: [['1', 3]] });
});

test("of a changed function's counts, BOLT has used only those whose blocks it recognized", () => {
  const said = `BOLT-WARNING: 80 out of 100 samples in the binary (80.0%) belong to functions with invalid (possibly stale) profile.
BOLT-INFO: inference found an exact match for 22.41% of basic blocks (2 out of 11 stale) responsible for 25.00% samples (1 out of 4 stale)`;
  expect(unrecognizedShare(said)).toBeCloseTo(0.6);
});
