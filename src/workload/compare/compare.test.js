import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { patternFor } from '../../verify/failures.ts';
import { Pace } from '../../system/pace.js';
import { compareText } from './large-text.ts';
import { linesOf, linesWithout } from './lines.ts';
import { comparerFor } from './observation.ts';
import { OutputStore } from './store.ts';
import { faultsIn, judge } from './trial.ts';

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit-compare-'));
afterAll(() => fs.rmSync(folder, { recursive: true }));
const store = new OutputStore(path.join(folder, 'store'));
const ROOT = '/cache/pgokit/a/project';
const pace = new Pace();

let written = 0;

function stored(content, root = ROOT) {
  const file = path.join(folder, `output-${written++}`);
  fs.writeFileSync(file, content);
  return store.add(file, [root, path.dirname(root)], pace).finally(() => fs.rmSync(file));
}

/** Numbers from 0 to 1, by Mulberry32. */
const randomFrom = (seed) => () => {
  let t = (seed = (seed + 0x6d2b79f5) | 0);
  t = Math.imul(t ^ (t >>> 15), t | 1);
  t ^= t + Math.imul(t ^ (t >>> 7), t | 61);
  return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32;
};

/** Judges a simulated program, which gives its stdout or a table of files. The candidate is a third faster. */
async function trial(program, seed, answers = [4242, 4242], ignore = []) {
  const random = randomFrom(seed);
  const pick = (count) => Math.floor(random() * count);
  const runs = { baseline: 0, candidate: 0 };
  const observe = async (build, disturbance) => {
    const speed = { paused: 4, padded: 1 }[disturbance] ?? disturbance ?? 1;
    const pace = speed * (build === 'baseline' ? 1 : 0.67);
    const wrote = program({
      speed,
      answer: answers[build === 'baseline' ? 0 : 1],
      build,
      run: ++runs[build],
      pick,
      time: (usual) => usual * pace * (0.9 + random() * 0.2),
      jumbled: (items, reach = items.length) =>
        items
          .map((item, index) => [index + random() * reach, item])
          .sort(([a], [b]) => a - b)
          .map(([, item]) => item),
    });
    const isStream = typeof wrote === 'string' || Buffer.isBuffer(wrote);
    const outputs = Object.entries(isStream ? { stdout: wrote } : wrote).map(async ([name, content]) => ({
      kind: isStream ? 'stream' : 'file',
      name,
      digest: await stored(content),
    }));
    return { status: 0, seconds: 0.05, disturbance, outputs: await Promise.all(outputs) };
  };
  const findings = await judge([await observe('baseline')], await observe('candidate'), {
    runBaseline: async (disturbance) =>
      disturbance === 'paused' ? undefined : observe('baseline', disturbance),
    runCandidate: (disturbance) => observe('candidate', disturbance),
    compare: comparerFor(store, ignore, pace),
  });
  return { fault: faultsIn(findings)[0], findings, runs };
}

const lines = (...parts) => `${parts.flat().join('\n')}\n`;
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const NAMES = ['parse', 'sort', 'hash_map', 'io.read', 'big-int', 'utf8', 'tree', 'gc'];
const letters = (pick, alphabet, count) => times(count, () => alphabet[pick(alphabet.length)]).join('');

const PROGRAMS = {
  'a time on a line of its own': ({ answer, time }) =>
    lines(`sum ${answer}`, `took ${Math.round(time(1e7))} ns`),
  'a time on the line of the answer': ({ answer, time }) => `sum=${answer} in ${time(0.5).toFixed(4)}s\n`,
  'a bare answer and a bare time': ({ answer, time }) => lines(answer, Math.round(time(5000))),
  'a time that the baseline repeats': ({ answer, time }) =>
    lines(`${answer} in ${time(0.03).toFixed(2)} s`, `cpu_time: ${Math.round(time(3))}`),
  'a time that is zero in the baseline': ({ answer, build, speed }) =>
    `${answer} in ${((build === 'baseline' ? 0.001 : 0.008) * speed).toFixed(2)} s\n`,
  'a table whose unit and widths follow its times': ({ answer, time }) => {
    const ms = time(1.3);
    const cell = (scale) =>
      ((ms < 1 ? 1000 * ms : ms) * scale).toLocaleString('en', { minimumFractionDigits: 4 });
    const rows = [`read ${cell(1)} ${cell(3)}   ${answer}`, `write ${cell(1.2)} ${cell(4)}   1`];
    return lines(`Name (time in ${ms < 1 ? 'us' : 'ms'})`, '-'.repeat(rows[0].length), rows);
  },
  'numbered jobs behind a count of those that are done': ({ answer, jumbled }) =>
    lines(
      jumbled(times(30, (job) => `job ${job} gives ${job === 9 ? answer : job % 3}`)).map(
        (line, n) => `[${n}/30] ${line}`,
      ),
    ),
  'whole seconds with no unit': ({ answer, time }) => lines(`sum ${answer}`, Math.floor(time(1.3))),
  'a unit that changes': ({ answer, time }) => {
    const ms = time(1000);
    return `${answer} rows, ${ms < 1000 ? `${ms.toFixed(1)} ms` : `${(ms / 1000).toFixed(3)} s`}\n`;
  },
  'a padded table of bare timings': ({ answer, time }) =>
    lines(
      times(
        40,
        (n) =>
          `case${n} ${time(n / 50)
            .toFixed(2)
            .padStart(7)} ${n === 7 ? answer : n}`,
      ),
    ),
  'CSV with answers and times in one column': ({ answer, time }) =>
    lines(`1,${answer},${Math.round(time(9e5))}`, `2,${Math.round(time(9e5))},17`),
  'JSON on one long line': ({ answer, time }) =>
    JSON.stringify(times(90, (id) => ({ id, value: id === 80 ? answer : id * 7, spent: time(1 + id) }))),
  'two threads that seldom change places': ({ answer, pick }) =>
    lines(pick(4) ? ['a done', 'b done'] : ['b done', 'a done'], answer),
  'jobs that any thread may take': ({ answer, pick, jumbled }) =>
    lines(
      jumbled(times(60, (job) => `thread ${pick(2)}: job ${job} gives ${job === 9 ? answer : job * 1001}`)),
    ),
  'the members of a hash set': ({ answer, jumbled }) =>
    `{${jumbled([answer, 17, 99, 1234, 5]).join(', ')}}\n`,
  'groups of tests in the order of their ends': ({ answer, jumbled, pick, time }) =>
    lines(
      `parallel group (9 tests):  ${jumbled([...NAMES, answer], 3).join(' ')}`,
      ...times(
        6,
        (n) =>
          `parallel group (${n + 3} tests):  ${jumbled(
            times(n + 3, (id) => `g${n}t${id}`),
            2,
          ).join(' ')}`,
      ),
      `parallel group (2 tests):  ${pick(5) ? 'load dump' : 'dump load'}`,
      `all ok ${Math.round(time(4000))} ms`,
    ),
  'a temporary name': ({ answer, pick }) =>
    `wrote ${answer} bytes to /tmp/tmp.${letters(pick, 'abcdefgHIJKLM0123_', 8)}\n`,
  'a random token of any shape': ({ answer, pick }) =>
    lines(`token ${letters(pick, 'abcXYZ019+/-=', 40)}`, `sum ${answer}`),
  'a progress meter': ({ answer, time }) =>
    `${times(Math.min(200, 3 + Math.floor(time(9))), (n) => `${'|/-'[n % 3]} 9000 -> ${answer}, ${time(800).toFixed(1)} MB/s\r`).join('')}\n`,
  'a benchmark with a spinner, which repeats each level for a second': ({ answer, time, pick, speed }) =>
    [9000, answer, 3000]
      .map((size, level) => {
        const rounds = speed > 10 ? 1 : [2, 2, 2, 3, 3, 3, 3, 4, 4, 5][pick(10)];
        const start = (n) => `${[' |', ' /', ' =', ' \\'][n % 4]}-input.c :113390 ->`;
        const rate = (usual) => `${(1 / time(1 / usual)).toFixed(1).padStart(6)} MB/s`;
        const packed = (n) => `${start(n)} ${size} (${(113390 / size).toFixed(3)}),${rate(90)}`;
        const round = (n) => `${start(2 * n)}\r${packed(2 * n + 1)}\r${packed(2 * n + 2)} ,${rate(3000)}\r`;
        return `\r     \r${times(rounds, round).join('')} ${level + 1}#\n`;
      })
      .join(''),
  'a tick for each second': ({ answer, time }) =>
    lines(
      times(Math.min(200, Math.floor(time(3.5))), (n) => `tick ${n}`),
      `sum ${answer}`,
    ),
  'ctest -j': ({ answer, time, jumbled }) => {
    const results = jumbled([...NAMES.entries()], 3).map(
      ([id, name], place) =>
        `${place + 1}/8 Test #${id + 1}: ${`${name} `.padEnd(30, '.')}   ${id === 2 && answer !== 4242 ? 'Skipped' : 'Passed'} ${time(
          id / 90,
        )
          .toFixed(2)
          .padStart(7)} sec`,
    );
    const starts = NAMES.map((name, id) => `    Start ${id + 1}: ${name}`);
    return lines(
      jumbled(
        starts.flatMap((start, id) => [start, results[id]]),
        3,
      ),
      `Total Test time (real) = ${time(1).toFixed(2)} sec`,
    );
  },
  'meson test': ({ answer, time, jumbled, pick }) => {
    const variables = jumbled([
      'PATH=/bin:/usr/bin',
      `MALLOC_PERTURB_=${pick(255)}`,
      'LD_LIBRARY_PATH=out/lib',
    ]);
    const tests = jumbled([...NAMES, ...NAMES.map((name) => `${name}_again`)], 1.6);
    const printed = (name) => (name === 'sort' ? answer : `${name} is fine`);
    return {
      summary: lines(tests.map((name, n) => `${n + 1}/16 ${name} OK ${time(0.3).toFixed(2)}s`)),
      log: lines(tests.flatMap((name) => [`command: ${variables.join(' ')} out/${name}`, printed(name)])),
      xml: tests
        .map((name) => `<case name="${name}" time="${time(0.3)}"><out>${printed(name)}</out></case>`)
        .join(''),
    };
  },
  'cargo test': ({ answer, time, jumbled }) =>
    lines(
      jumbled(
        NAMES.map((name, id) => `test ${'inner::'.repeat(id % 3)}${name} ... ok`),
        2,
      ),
      `test result: ok. ${answer} passed; 0 failed; finished in ${time(0.014).toFixed(2)}s`,
    ),
  pytest: ({ answer, time }) => {
    const summary = ` ${answer} passed in ${time(11).toFixed(2)}s `;
    return lines('test_a.py ......   [100%]', summary.padStart(40 + summary.length / 2, '=').padEnd(80, '='));
  },
  'a binary file with a time stamp': ({ answer, run, pick }) => {
    const bytes = Buffer.alloc(200);
    bytes.writeUInt32LE(1.8e9 + run * 100 + pick(50), 4);
    bytes.writeUInt32LE(answer, 8);
    return bytes;
  },
  'binary data and then a time': ({ answer, time }) =>
    Buffer.from(`${'\0\x01'.repeat(50)}${answer}${'\0\x02'.repeat(50)}${Math.round(time(1e4))} ticks`),
  'a file named after the process': ({ answer, pick }) => ({
    [`run-${pick(1e6)}.txt`]: `${answer}\n`,
    log: 'ok',
  }),
};

const seeds = (check, numRuns = 6) =>
  fc.assert(
    fc.asyncProperty(fc.noShrink(fc.noBias(fc.integer())), async (seed) => void (await check(seed))),
    { numRuns },
  );

describe.each(Object.entries(PROGRAMS))('%s', (_, program) => {
  test('is not refused when right', () =>
    seeds(async (seed) => expect((await trial(program, seed)).fault).toBeUndefined()));

  test('is refused when off by one', () =>
    seeds(async (seed) => expect((await trial(program, seed, [4242, 4243])).fault).toBeDefined(), 1));
});

test('equal output costs no further run', async () => {
  const { runs, findings } = await trial(() => 'same\n', 1);
  expect([runs, findings[0].hasResults]).toEqual([{ baseline: 1, candidate: 1 }, true]);
});

test('a result that only a fast clock changes, by cutting the work short, is still compared', async () => {
  const program = ({ answer, speed, time }) =>
    `best ${speed > 10 ? 7 : answer} in ${time(0.4).toFixed(1)} s\n`;
  expect((await trial(program, 1)).fault).toBeUndefined();
  expect((await trial(program, 1, [4242, 4243])).fault.difference.actual.text).toMatch(/^best 4243/);
});

test.each([
  ['random bytes', ({ pick }) => Buffer.from([0, ...times(300, () => pick(256))])],
  [
    'bytes of varying length',
    ({ pick }) => Buffer.from([...Buffer.alloc(900), ...times(300 + pick(99), () => pick(256))]),
  ],
  [
    'a file that only the first run writes',
    ({ build, run }) => (build === 'baseline' && run === 1 ? { kept: '42' } : {}),
  ],
])('%s cannot be compared, and that is said', async (_, program) => {
  expect(await trial(program, 1)).toMatchObject({ fault: undefined, findings: [{ isIncomplete: true }] });
});

test('`ignore` leaves out what it matches and no more, and a line of which nothing is left', async () => {
  const program = ({ build, answer }) =>
    lines(`é built by ${build}, sum ${answer}`, build === 'baseline' ? [] : 'note: hot');
  const ignore = ['é built by \\w+', '^note: .*$'];
  expect((await trial(program, 1, [1, 1], ignore)).findings[0].ignores).toBe(true);
  expect((await trial(program, 1, [1, 2], ignore)).fault.difference.actual.text).toBe(', sum 2\n');
});

test('the suggested patterns accept any two lines', () =>
  fc.assert(
    fc.asyncProperty(
      fc.string({ unit: 'grapheme' }),
      fc.string({ maxLength: 90, size: 'max' }),
      async (a, b) => {
        const program = ({ build }) => `${build === 'baseline' ? a : b}\n`;
        const { expected, actual } = (await trial(program, 1)).fault?.difference ?? {};
        const ignore = expected ? [patternFor(expected, actual), patternFor(actual, expected)] : [];
        expect((await trial(program, 1, [1, 1], ignore)).fault).toBeUndefined();
      },
    ),
    { numRuns: 25 },
  ));

test('a wrong value that is planted among varying ones is found', () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.array(fc.option(fc.nat(20), { freq: 2 }), { minLength: 1, maxLength: 5 }), {
        minLength: 1,
        maxLength: 12,
      }),
      fc.constantFrom(' ', ',', ' ms, ', '\t'),
      fc.nat(),
      fc.integer(),
      async (rows, separator, place, seed) => {
        const steady = rows.flatMap((row, y) => row.flatMap((cell, x) => (cell === null ? [] : `${y} ${x}`)));
        fc.pre(steady.length > 0);
        const planted = steady[place % steady.length];
        // The times are small whole numbers, so they often equal each other and the results.
        const program = ({ answer, time, pick }) =>
          lines(
            rows.map((row, y) =>
              row
                .map((cell, x) =>
                  cell === null
                    ? Math.round(time(1 + pick(20)))
                    : cell + (`${y} ${x}` === planted ? answer : 0),
                )
                .join(separator),
            ),
          );
        expect((await trial(program, seed, [0, 0])).fault).toBeUndefined();
        expect((await trial(program, seed, [0, 1])).fault).toBeDefined();
      },
    ),
    { numRuns: 40 },
  ));

test.each([
  ['nothing', () => ''],
  ['a time', ({ time }) => `took ${time(1e9)} ns\n`],
])('output of %s alone vouches for nothing', async (_, program) => {
  expect((await trial(program, 1)).findings).toMatchObject([{ hasResults: false }]);
});

test.each([
  ['a line more', 'a 1\n', 'a 1\nwarning: lost a row\n'],
  ['a line fewer', 'a 1\nb 2\n', 'a 1\n'],
  ['a line twice', 'a 1\n', 'a 1\na 1\n'],
  ['another order', '1\n2\n3\n', '1\n3\n2\n'],
  ['other spacing', '  if (a)\n', '    if (a)\n'],
  ['another line break', 'a\n', 'a\r\n'],
  ['another sign', 'x = 0.5\n', 'x = -0.5\n'],
  ['another last digit', 'e 0.30000000000000004\n', 'e 0.3\n'],
  ['a short delay', 'delay 10 ms\n', 'delay 40 ms\n'],
  ['a rate', '44100 frames/s\n', '22050 frames/s\n'],
  ['a duration in JSON', '"duration": 12\n', '"duration": 97\n'],
  ['a name that ends like a unit', 'population_us 331\n', 'population_us 999\n'],
  ['a computed time', 'lands after 12.3456 s\n', 'lands after 12.3457 s\n'],
  ['a time that is longer than the run', 'the trip takes 42 min\n', 'the trip takes 43 min\n'],
  ['a speed in metres', 'hits at 9.8 m/s\n', 'hits at 9.7 m/s\n'],
  ['a bit rate', 'bitrate 13857.25 kb/s\n', 'bitrate 13858.25 kb/s\n'],
  ['an angular speed', 'turns at 3.14159 rad/s\n', 'turns at 3.14158 rad/s\n'],
  ['minutes before the seconds', 'the album lasts 45m 10s\n', 'the album lasts 46m 10s\n'],
  ['a place in a recording', 'cut at 00:00:12.345678\n', 'cut at 00:00:12.345679\n'],
  ['a count of times', 'found 3 times\n', 'found 4 times\n'],
  ['a date', '2020-01-05 10:11:12 login\n', '2020-01-05 10:11:13 login\n'],
  ['words in another order', 'sorted: 1 2 3\n', 'sorted: 1 3 2\n'],
  ['another accent', 'café\n', 'cafè\n'],
])('%s is refused beside a time and racing threads', async (_, right, wrong) => {
  const program = ({ build, time, jumbled }) =>
    (build === 'baseline' ? right : wrong) + lines(jumbled(['x is done', 'y is done']), `took ${time(1)} s`);
  await seeds(async (seed) => expect((await trial(program, seed)).fault).toBeDefined(), 1);
});

test('any change to a word of steady output is refused, and the line is named', () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.array(fc.stringMatching(/^([a-f]{1,4}|\d{1,5})$/), { minLength: 1, maxLength: 4 }), {
        minLength: 1,
      }),
      fc.nat(),
      fc.integer(),
      async (rows, place, seed) => {
        const at = place % rows.length;
        const program = ({ build, time }) =>
          lines(
            rows.map((row, index) =>
              (build === 'candidate' && index === at ? row.with(0, `${row[0]}1`) : row).join(' '),
            ),
            Math.round(time(1e9)),
          );
        const { difference } = (await trial(program, seed)).fault;
        expect(difference.expected.text).toBe(`${rows[at].join(' ')}\n`);
      },
    ),
    { numRuns: 20 },
  ));

test('a result that is wrong only now and then is refused, unless the baseline has it too', async () => {
  const program =
    (baselineRun) =>
    ({ build, run }) =>
      run === (build === 'baseline' ? baselineRun : 1) ? 'sum 1\n' : 'sum 2\n';
  expect((await trial(program(0), 1)).fault.difference.actual.text).toBe('sum 1\n');
  expect((await trial(program(20), 1)).fault).toBeUndefined();
});

test('an order that the baseline never has is refused, even if it is rare', async () => {
  const program = ({ build, run }) => (build === 'candidate' && run === 1 ? 'b\na\n' : 'a\nb\n');
  expect((await trial(program, 1)).fault.difference.kind).toBe('order');
});

describe('logs in which the commands of pipelines trace themselves at once', () => {
  const suite = ({ answer, pick, jumbled }) => {
    const pipeline = (n) =>
      pick(8) ? jumbled([`+ pack in${n}`, `+ cmp out${n}`], 1.5) : [`+ + packcmp out${n} in${n}`, ''];
    const log = (id) =>
      lines(
        `+ cd /tmp/gt.${letters(pick, 'abcXYZ019', 4)}`,
        ...times(6, pipeline),
        `sum ${id === 7 ? answer : id}`,
      );
    return Object.fromEntries(times(10, (id) => [`tests/case-${NAMES[id % 8]}${id}.log`, log(id)]));
  };

  test('are not refused when right', () =>
    seeds(async (seed) => expect((await trial(suite, seed)).fault).toBeUndefined()));

  test('are refused for the line that is off by one', () =>
    seeds(async (seed) => {
      const { fault } = await trial(suite, seed, [4242, 4243]);
      expect(fault.difference.expected.text).toBe('sum 4242\n');
    }, 1));

  test.each([
    ['a log that never varies', 'run.log', () => ''],
    ['a file that is no log', 'catalog.txt', ({ time }) => time(1e9)],
  ])('hide no rare wrong result in %s', async (_, name, noise) => {
    const program = (run) => ({ [name]: lines(noise(run), `sum ${run.run === 1 ? run.answer : 4242}`) });
    expect((await trial(program, 1, [4242, 4243])).fault.output.name).toBe(name);
  });
});

test('a file that only one build writes is a difference', async () => {
  const writtenBy =
    (writer) =>
    ({ build }) => ({ log: 'ok', ...(build === writer && { core: 'x' }) });
  expect((await trial(writtenBy('baseline'), 1)).fault).toMatchObject({
    output: { name: 'core' },
    difference: { kind: 'missing' },
  });
  expect((await trial(writtenBy('candidate'), 1)).fault).toMatchObject({
    output: { name: 'core' },
    difference: { kind: 'extra' },
  });
});

test("a build's own path is masked in any spelling, also across the end of a chunk", async () => {
  const output = (root) => `${'x'.repeat((1 << 20) - 7)}${root}/f Z:${root.replaceAll('/', '\\')}`;
  const other = ROOT.replace('/a/', '/b/');
  expect(await stored(output(ROOT))).toBe(await stored(output(other), other));
  expect(await stored(output(ROOT))).not.toBe(await stored(output(other)));
});

test('lines are the whole file, however long they are', () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(
        fc.tuple(fc.constantFrom('ab', '1, ', '\n', '\r', '\r\n', ' '), fc.constantFrom(1, 3, 300, 70_000)),
        { maxLength: 8 },
      ),
      async (parts) => {
        const text = parts.map(([part, count]) => part.repeat(count)).join('');
        const found = [...linesOf(store.path(await stored(text)))].map((line) => line.text);
        expect(found.join('')).toBe(text);
        expect(found.every(({ length }) => length <= 1 << 16)).toBe(true);
      },
    ),
    { numRuns: 20 },
  ));

describe.each([
  ['one line varies', (rows, noise) => [...rows, `took ${noise()}`]],
  ['every line varies', (rows, noise) => rows.map((row) => `${row} ${noise()}`)],
  [
    'the order varies',
    (rows, noise) =>
      rows
        .map((row) => [noise(), row])
        .sort()
        .map(([, row]) => row),
  ],
])('output too large for memory, in which %s,', (variation, vary) => {
  const random = randomFrom(1);
  const compare = async (change) => {
    const rows = times(3000, (n) => `row ${n} is ${n * 31}`);
    const files = [rows, rows, rows, change(rows)].map(async (each) =>
      store.path(await stored(lines(vary(each, () => Math.floor(random() * 1e9))))),
    );
    const runs = (await Promise.all(files)).map((file) => () => linesWithout(file, []));
    return compareText(runs, pace, {
      windows: 30,
      lines: 200,
      bytes: 10_000,
      buckets: 1 << 12,
    });
  };

  test('agrees when right', async () =>
    expect(await compare((rows) => rows)).toMatchObject({ difference: undefined, hasResults: true }));

  test('differs in one line', async () =>
    expect((await compare((rows) => rows.with(2500, 'row 2500 is 1'))).difference.expected.text).toMatch(
      /^row 2500 is 77500\b/,
    ));

  test('differs in every line', async () =>
    expect((await compare((rows) => rows.map((row) => `${row}1`))).difference.kind).toBe('content'));

  test('differs in its order only if the baseline has one', async () =>
    expect((await compare((rows) => rows.toReversed())).difference === undefined).toBe(
      variation === 'the order varies',
    ));
});

describe('an interruption', () => {
  /** Its time slice is always over, and its signal is aborted. */
  const interrupted = Object.assign(new Pace(AbortSignal.abort('interrupted')), { isDue: () => true });

  test('ends the storing of an output', async () => {
    await expect(store.add(store.path(await stored('text')), [], interrupted)).rejects.toBe('interrupted');
  });

  test.each([
    ['text', 'a\n', 'b\n'],
    ['binary files', '\0a', '\0b'],
  ])('ends the comparison of %s', async (_, ...contents) => {
    const [baseline, candidate] = await Promise.all(
      contents.map(async (content) => ({
        status: 0,
        seconds: 1,
        outputs: [{ kind: 'file', name: 'result', digest: await stored(content) }],
      })),
    );
    const comparison = comparerFor(store, [], interrupted)([baseline], candidate);
    await expect(comparison).rejects.toBe('interrupted');
  });
});
