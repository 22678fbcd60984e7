import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import fc from 'fast-check';
import yaml from 'js-yaml';
import { expect, test } from 'vitest';
import { hotFunction } from '../../../test/support/programs.js';
import { project } from '../../../test/support/project.js';
import { csvCell } from '../../commands/stats/csv.ts';
import { outerObjects } from '../gcc/remarks.ts';
import { addGccStatistics, takeGccTimes } from '../gcc/reports.ts';
import { addLlvmRemarks } from '../llvm/remarks.ts';
import { addJsonStatistics, takeLlvmReports } from '../llvm/reports.ts';
import { Misses } from './misses.ts';
import { parseRemark } from '../llvm/remark-text.ts';
import { emptyFigures } from './figures.ts';
import { addTimeTrace } from '../llvm/time-trace.ts';

function cut(whole, cuts) {
  const ends = [...cuts.map((at) => at % (whole.length + 1)).sort((a, b) => a - b), whole.length];
  return ends.map((end, index) => whole.slice(ends[index - 1] ?? 0, end));
}

async function readRemarks(chunks, beforeLto = false) {
  const [figures, misses] = [emptyFigures(), new Misses()];
  await addLlvmRemarks(chunks, { unit: 'a.c', cwd: '/', beforeLto }, figures, misses);
  return { counts: figures.remarks, misses: misses.all() };
}

test.each(['14', '22'])(
  "Clang %s's remarks read as js-yaml reads them, however the file is cut",
  async (version) => {
    const source = `${'a long folder, '.repeat(5)}it's "café"/app.cpp`;
    const main = `#include <vector>
static int odd(int n) asm("odd: 'name'");
int odd(int n) { return n * 3; }
int main() { std::vector<unsigned> all; for (int n = 0; n < 999; n++) all.push_back(work(odd(n))); return all[3] == 0; }`;
    const app = project({ [source]: hotFunction() + main });
    const run = (tool, ...args) => execFileSync(tool, args, { cwd: app.root });
    run(`clang++-${version}`, '-O2', '-fprofile-generate=raw', source);
    run('./a.out');
    run(`llvm-profdata-${version}`, 'merge', 'raw', '-o', 'default.profdata');
    run(`clang++-${version}`, '-O2', '-c', '-fprofile-use', '-fsave-optimization-record', source);

    const tagged = new yaml.Type('!', {
      kind: 'mapping',
      multi: true,
      construct: (fields, tag) => ({ tag, ...fields }),
    });
    const expected = yaml.loadAll(app.read('app.opt.yaml'), null, {
      schema: yaml.FAILSAFE_SCHEMA.extend([tagged]),
    });
    expect(expected.length).toBeGreaterThan(100);
    expect(
      app
        .read('app.opt.yaml')
        .split(/^(?=--- !)/m)
        .map(parseRemark),
    ).toEqual(
      expected.map(({ Function, DebugLoc, Hotness = 0, Args = [] }) => ({
        function: Function,
        hotness: Number(Hotness),
        file: DebugLoc?.File ?? '',
        line: Number(DebugLoc?.Line ?? 0),
        column: Number(DebugLoc?.Column ?? 0),
        args: Args.map((argument) => Object.entries(argument)[0]),
      })),
    );

    const bytes = fs.readFileSync(app.path('app.opt.yaml'), 'latin1');
    const whole = await readRemarks([bytes]);
    const counts = {};
    for (const { tag, Pass, Name } of expected.filter(({ tag }) => /Passed|Missed/.test(tag))) {
      const name = tag === '!Missed' ? `${Name} (missed)` : Name;
      (counts[Pass] ??= {})[name] = (counts[Pass][name] ?? 0) + 1;
    }
    expect(whole.counts).toEqual(counts);
    expect(whole.misses.find(({ callee }) => callee === 'work')).toMatchObject({
      hotness: 999,
      file: source,
    });
    await fc.assert(
      fc.asyncProperty(fc.array(fc.nat(), { maxLength: 400, size: 'max' }), async (cuts) => {
        expect(await readRemarks(cut(bytes, cuts))).toEqual(whole);
      }),
      { numRuns: 25 },
    );
  },
);

const call = (kind, name, line, hotness) => `--- !${kind}
Pass:            inline
Name:            ${name}
DebugLoc:        { File: a.c, Line: ${line}, Column: 3 }
Function:        caller
Hotness:         ${hotness}
Args:
  - Callee:          callee
  - Caller:          caller
  - String:          ' because too costly'
...
`;

test('a call that a later pass inlines is no miss, nor is one that LTO has yet to see', async () => {
  const remarks = [
    call('Missed', 'TooCostly', 1, 50),
    call('Missed', 'NoDefinition', 2, 9),
    call('Passed', 'Inlined', 1, 50),
  ];
  expect((await readRemarks(remarks)).misses).toMatchObject([{ line: 2, hotness: 9, reason: 'too costly' }]);
  expect((await readRemarks(remarks, true)).misses).toEqual([]);
});

test('the hottest misses survive when there are too many to keep', async () => {
  const many = 45_000;
  const { misses } = await readRemarks(
    Array.from({ length: many }, (_, line) => call('Missed', 'TooCostly', line, 1 + ((line * 7919) % many))),
  );
  expect(misses.length).toBeLessThan(20_000);
  expect(misses.slice(0, 5000).map(({ hotness }) => hotness)).toEqual(
    Array.from({ length: 5000 }, (_, rank) => many - rank),
  );
});

test("LLVM's statistics are read from the text form, and taken out of it", () => {
  const rule = `===${'-'.repeat(73)}===\n`;
  const table = `${rule}                          ... Statistics Collected ...\n${rule}\n`;
  const rows = '531 aa          - Number of NoAlias results\n  4 instcombine - Number of a - b folds\n\n';
  const figures = emptyFigures();
  expect(takeLlvmReports(`before\n${table}${rows}${table}${rows}${table}\nafter\n`, figures)).toBe(
    'before\nafter\n',
  );
  expect(figures.counters).toEqual({
    aa: { 'Number of NoAlias results': 1062 },
    instcombine: { 'Number of a - b folds': 8 },
  });
});

test.each(['clang-14', 'clang-22'])('the counters and timers of %s agree with what it prints', (clang) => {
  const app = project({ 'work.c': hotFunction() });
  const { stderr } = spawnSync(clang, ['-O2', '-c', 'work.c', '-save-stats', '-ftime-report'], {
    cwd: app.root,
    encoding: 'utf8',
  });
  const figures = emptyFigures();
  expect(takeLlvmReports(stderr, figures).trim()).toBe('');
  addJsonStatistics(app.read('work.stats'), figures);
  const counters = Object.entries(JSON.parse(app.read('work.stats'))).filter(
    ([name]) => !name.startsWith('time.'),
  );
  expect(counters.length).toBeGreaterThan(0);
  const flat = Object.entries(figures.counters).flatMap(([pass, names]) =>
    Object.entries(names).map(([name, value]) => [`${pass}.${name}`, value]),
  );
  expect(flat).toEqual(counters);

  // The last two columns are processor time and wall time.
  const printed = (pass) =>
    Number(
      new RegExp(`^.* ${pass}$`, 'm')
        .exec(stderr)?.[0]
        .match(/\d+\.\d{4}/g)
        .at(-2),
    );
  const json = JSON.parse(app.read('work.stats'));
  const inJson = json['time.pass.InstCombinePass.user'] + json['time.pass.InstCombinePass.sys'];
  expect(figures.timings.InstCombinePass).toBe(clang === 'clang-14' ? printed('InstCombinePass') : inJson);
  expect(figures.timings['X86 DAG->DAG Instruction Selection']).toBe(
    printed('X86 DAG->DAG Instruction Selection'),
  );
  expect(
    Object.keys(figures.timings).filter((name) => /InlinerWrapper|Total|x86-isel|#\d/.test(name)),
  ).toEqual([]);
});

test("GCC's reports are read without the timers that include others", () => {
  const figures = emptyFigures();
  addGccStatistics(
    '39 ccp "Statements deleted" 2\n44 fre "RPO iterations == 10" 2\n110 ccp "Statements deleted" 5\n',
    figures,
  );
  const report = `
Time variable                                   usr           sys          wall           GGC
 phase opt and generate             :   0.75 (100%)   0.02 ( 67%)   0.05 ( 62%)   368k ( 17%)
 |name lookup                       :   0.25 (  0%)   0.00 (  0%)   0.01 ( 13%)     0  (  0%)
 callgraph ipa passes               :   0.50 (  0%)   0.01 ( 33%)   0.00 (  0%)    41k (  2%)
 parser (global)                    :   0.50 (  0%)   0.25 ( 33%)   9.00 (  0%)   263k ( 12%)
 TOTAL                              :   0.01          0.03          0.08         2111k
`;
  expect(takeGccTimes(`a.c: warning: odd\n${report}`, figures)).toBe('a.c: warning: odd\n');
  expect(figures).toMatchObject({
    counters: { ccp: { 'Statements deleted': 7 } },
    timings: { 'parser (global)': 0.75 },
  });
  expect([Object.keys(figures.counters), Object.keys(figures.timings)]).toEqual([
    ['ccp'],
    ['parser (global)'],
  ]);
});

test("GCC's records are split at the right braces, however the file is cut", async () => {
  const records = fc.array(
    fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2, stringUnit: fc.constantFrom(...'{}"\\é') })),
  );
  await fc.assert(
    fc.asyncProperty(records, fc.array(fc.nat()), async (objects, cuts) => {
      const found = [];
      for await (const batch of outerObjects(cut(Buffer.from(JSON.stringify([objects])), cuts)))
        found.push(...batch.map(String));
      expect(found).toEqual(objects.map((object) => JSON.stringify(object)));
    }),
  );
});

test('in a time trace each pass gets its own time, without that of the passes within it', async () => {
  const { pass } = fc.letrec((tie) => ({
    pass: fc.record({
      name: fc.constantFrom('A', 'B', 'C'),
      own: fc.integer({ min: 1, max: 99 }),
      inner: fc.oneof({ maxDepth: 3 }, fc.constant([]), fc.array(tie('pass'), { maxLength: 3 })),
    }),
  }));
  await fc.assert(
    fc.asyncProperty(fc.array(pass, { maxLength: 3 }), fc.array(fc.nat()), async (threads, cuts) => {
      const [events, expected] = [[], {}];
      const trace = ({ name, own, inner }, tid, ts) => {
        const end = inner.reduce((start, each) => trace(each, tid, start), ts) + own;
        events.push({ pid: 1, tid, ts, ph: 'X', dur: end - ts, name });
        expected[name] = (expected[name] ?? 0) + own;
        return end;
      };
      threads.forEach((thread, tid) => trace(thread, tid, 0));
      const figures = emptyFigures();
      await addTimeTrace(cut(JSON.stringify({ traceEvents: events }), cuts), figures);
      expect(
        Object.fromEntries(
          Object.entries(figures.timings).map(([name, seconds]) => [name, Math.round(seconds * 1e6)]),
        ),
      ).toEqual(expected);
    }),
  );
});

test('text stays text in a spreadsheet', () => {
  for (const text of ['=1+1', '+x', '-x', '@SUM(A1)', '\t=1', '1e5', '1-2', 'TRUE', 'March1', '＝1'])
    expect(csvCell(text)).toBe(`"'${text}"`);
  expect([csvCell(-3), csvCell('src/a.c')]).toEqual(['-3', '"src/a.c"']);
  fc.assert(
    fc.property(fc.string(), (text) => {
      const [, inner] = /^"((?:[^"]|"")*)"$/.exec(csvCell(text));
      expect([text, `'${text}`]).toContain(inner.replaceAll('""', '"'));
      expect(inner).not.toMatch(/^[=+\-@\s]/);
    }),
  );
});
