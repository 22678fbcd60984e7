// The rules of verifying, against simulated programs.
import { parse } from 'smol-toml';
import { describe, expect, test } from 'vitest';
import { FakeRunner } from '../../test/support/fake-runner.js';
import { project } from '../../test/support/project.js';
import { workloadSchema } from '../config/schema.js';
import { Tree } from '../workspace/tree.js';
import { BaselineRuns } from './baseline-runs.ts';
import { verifyBehaviour } from './behaviour.ts';
import { claimFor } from './claim.ts';

/** A build with one delivered program, `app`, whose code is recognized only at its own path. */
function fakeBuild(name) {
  const files = project({ app: name });
  const app = { path: 'app', file: files.path('app'), kind: 'program', codeId: name, role: 'delivered' };
  const lists = { built: [app], binaries: [app], delivered: [app], artifacts: [app], unopened: [] };
  const steps = [];
  return {
    name,
    files,
    steps,
    title: `the ${name} build`,
    spec: { purpose: name },
    root: files.root,
    tree: new Tree(files.root, {}),
    env: {},
    guard: { followsCommands: true },
    signal: new AbortController().signal,
    ledger: { restore() {}, all: () => [...steps], succeeded: () => [], links: () => [] },
    inventory: {
      ...lists,
      identify: (file) => (file === app.file ? app : undefined),
      laterLinks: () => [],
      collect() {},
    },
  };
}

const loading = ({ files }) => [{ path: files.path('app'), content: files.path('app') }];

/**
 * `program` gets each run with `isBaseline` and `answer`, which is 42 in the baseline. It returns fields of the run's
 * record, with `files` for what it writes, and `compiles` if it runs a compiler.
 */
async function setUp(program, workloads = [{}], testCommand = undefined) {
  const [baseline, logs] = [fakeBuild('baseline'), project()];
  const runner = new FakeRunner((run, runner) => {
    const { build } = run;
    const facts = { ...run, baseline, isBaseline: build === baseline, answer: build.answer ?? 42 };
    const { files = {}, compiles, ...record } = program(facts, runner);
    if (compiles) build.steps.push({ sources: [{ path: 'unit test.c' }], given: [] });
    build.files.write(files);
    const written = Object.keys(files).map((name) => ({ path: build.files.path(name), bytes: 1 }));
    return { loaded: loading(build), written, ...record };
  });
  const context = {
    config: {
      test: testCommand,
      train: workloads.map((keys) => workloadSchema.parse({ run: './app', ...keys })),
      bench: [],
    },
    state: { privateFolder: (name) => logs.path(name) },
    logFile: (name) => logs.path(name),
    defer() {},
    stage: (_, work) => work(),
  };
  const baselineRuns = await BaselineRuns.observe(context, baseline, () => runner);
  async function verify(answer = 42) {
    const build = Object.assign(fakeBuild('optimized'), { answer });
    try {
      const verification = await verifyBehaviour(
        context,
        baselineRuns,
        baselineRuns.underTest(context, build),
      );
      return claimFor(verification, build.inventory, []);
    } catch (cause) {
      if (!cause.diagnostic) throw cause;
      return cause.diagnostic;
    } finally {
      expect(runner.inPlace).toEqual([]);
    }
  }
  return { verify, runner, context, baseline, baselineRuns };
}

const verified = async (...args) => (await setUp(...args)).verify();
const wrong = async (...args) => (await setUp(...args)).verify(43);
const printing = ({ answer }) => ({ stdout: `${answer}\n` });

describe('what is compared', () => {
  test('equal results cost one run of each build', async () => {
    const { verify, runner } = await setUp(() => ({
      stdout: '1\n',
      stderr: '2\n',
      files: { 'a.txt': '3\n' },
    }));
    expect(await verify()).toEqual({
      verified: true,
      verification: "1 workload gave the baseline's exit status, stdout, stderr and 1 file",
      diagnostics: [],
    });
    expect(runner.runs).toHaveLength(2);
  });

  test.each([
    ['stderr', ({ answer }) => ({ stderr: `${answer}\n` }), 'its stderr differs'],
    ['a hidden file', ({ answer }) => ({ files: { '.index/terms': `${answer}\n` } }), '.index/terms differs'],
    ['a file', ({ answer }) => ({ files: { 'db.txt': `header\n${answer}\n` } }), 'db.txt differs'],
    [
      'a table, after a compile',
      ({ answer }) => ({ stdout: `${answer} | 1\n`, compiles: true }),
      'its stdout differs',
    ],
    [
      'a line with a time',
      ({ answer, id }) => ({ stdout: `${answer} in ${1000 + id} ns\n` }),
      'its stdout differs',
    ],
  ])('a wrong answer in %s is refused, and both lines are shown', async (_, program, cause) => {
    const { id, message, detail } = await wrong(program);
    expect([id, message]).toEqual(['output-differs', expect.stringContaining(cause)]);
    expect(detail.local).toMatch(/^line \d, baseline: +42.*\nline \d, optimized: 43/);
  });

  test('another exit status is refused, and no later workload runs', async () => {
    const { verify, runner } = await setUp(({ answer }) => ({ status: answer - 42 }), [{}, {}]);
    expect((await verify(43)).message).toContain('ended with status 1 in the optimized build, and with 0');
    expect(runner.runs).toHaveLength(3);
  });

  test('a server that crashes as it stops is refused, unless the baseline does so too', async () => {
    const { message } = await verified((run) => ({
      ...printing(run),
      serverCrash: run.isBaseline ? undefined : 139,
    }));
    expect(message).toContain('crashed with status 139 as it was stopped in the optimized build');
    expect((await verified((run) => ({ ...printing(run), serverCrash: 139 }))).verified).toBe(true);
  });

  test.each([
    ['a bare number of seconds, when the baseline is under a slow clock', 'clock'],
    ["the program's own size, when the baseline is padded", 'replace'],
  ])('a number that is seen to vary is not compared: %s', async (_, disturbance) => {
    const program = ({ answer, isBaseline, options }) => ({
      stdout: `sum ${answer}\nand ${options[disturbance] ? 4 : Number(isBaseline)}\n`,
    });
    expect(await verified(program)).toMatchObject({ verified: true, diagnostics: [{ id: 'output-varies' }] });
    expect((await wrong(program)).id).toBe('output-differs');
  });

  test('the baseline is paused only if a slow clock shows nothing, and a run that fails widens nothing', async () => {
    const pauses = async (failsUnderClock) => {
      const { verify, runner } = await setUp((run) =>
        run.options.clock && failsUnderClock ? { status: 1, stdout: 'timed out\n' } : printing(run),
      );
      expect((await verify(43)).id).toBe('output-differs');
      return runner.runs.filter(({ options }) => options.throttle).length;
    };
    expect([await pauses(false), await pauses(true)]).toEqual([0, 1]);
  });

  test('the `ignore` line that accepts a difference is shown on the terminal only', async () => {
    const program = ({ answer }) => ({ stdout: `sum 1\nxyzzy ${answer} ms\n` });
    const { detail } = await wrong(program);
    const { ignore } = parse(/ignore = .*/.exec(detail.local)[0]);
    expect(detail.shared).not.toContain('xyzzy');
    expect((await wrong(program, [{ ignore }])).verification).toMatch(
      /stdout, apart from text that matches `ignore`$/,
    );
  });

  test("a server's own output is compared", async () => {
    const program = ({ answer }) => ({ stdout: 'sent\n', serverOutput: `${answer}\n` });
    expect((await wrong(program, [{ serve: './app' }])).message).toContain('its server output differs');
  });

  describe('a file outside the copy', () => {
    const writing = (name, program, isAppended) => {
      const outside = project();
      return ({ answer, build }) => {
        const file = outside.path(name);
        const before = isAppended && outside.has(name) ? outside.read(name) : '';
        outside.write({ [name]: `${before}${answer}\n` });
        const writes = [{ path: file, program: program ?? build.files.path('app'), start: before.length }];
        return { stdout: 'converted 1 file\n', writes };
      };
    };

    test.each([
      ['the program writes', 'result'],
      ['the program appends to', 'result', undefined, true],
      ["the program writes into a tool's folder", '__pycache__/result'],
      ['a shell opens for it', 'result', '/bin/sh'],
    ])('is compared if it is one that %s', async (_, ...how) => {
      expect((await verified(writing(...how))).verification).toMatch(/stdout and 1 file$/);
      expect((await wrong(writing(...how))).message).toContain('result differs');
    });

    test('with a name that varies is refused for its line, which `ignore` can accept', async () => {
      let count = 0;
      const program = (run) => writing(`result-${count++}`)(run);
      const { detail } = await wrong(program);
      expect(detail.local).toMatch(/baseline: +42\n.*optimized: +43\n/);
      expect((await wrong(program, [parse(/ignore = .*/.exec(detail.local)[0])])).verified).toBe(true);
    });

    test("is no result if it is a tool's own", async () => {
      expect((await wrong(writing('.global-cache', '/usr/bin/cargo'))).verified).toBe(true);
    });
  });

  test('a build is not verified if the guard could not see what it writes', async () => {
    const { verification } = await verified((run) => ({ ...printing(run), written: undefined }));
    expect(verification).toBe('pgokit could not see whether `./app` writes files outside the project');
  });

  test('a build is not verified if part of what it writes cannot be compared', async () => {
    const program = ({ id }) => ({
      stdout: 'packed\n',
      files: { packed: `\0${String(id % 10).repeat(99)}` },
    });
    expect(await verified(program)).toMatchObject({
      verified: false,
      verification: 'packed of `./app` varies too much between runs of the baseline to be compared',
    });
  });

  test("a compiler's warnings are no difference, but only in a workload that compiles", async () => {
    const warning =
      "unit test.c: In function 'f':\nunit test.c:2:24: warning: division by zero\n    2 | 1 / 0;\n      |   ^\n";
    const program = (compiles) => (run) => ({
      ...printing(run),
      stderr: run.isBaseline ? '' : warning,
      compiles,
    });
    expect((await verified(program(true))).verified).toBe(true);
    expect((await verified(program(false))).id).toBe('output-differs');
    const linter = ({ answer }) => ({ stdout: `input.c:3: warning: ${answer} paths\n`, compiles: true });
    expect((await wrong(linter)).id).toBe('output-differs');
  });

  test('what `setup` wrote is no result', async () => {
    const program = ({ build, answer }) => ({
      stdout: 'done\n',
      files: { installed: `${answer}` },
      written: [{ path: build.files.path('installed'), isFromSetup: true }],
    });
    expect((await wrong(program)).verified).toBe(true);
  });

  test('a workload of which only the status is compared is counted apart', async () => {
    expect((await verified(printing, [{}, { verify: 'status' }])).verification).toBe(
      "1 workload gave the baseline's exit status and stdout; 1 more ran no delivered code, or printed and wrote nothing to compare",
    );
  });

  test('an optimized build gets 30 s and 20 times the time of the baseline, unless the workload has a timeout', async () => {
    const { verify, runner } = await setUp(() => ({ seconds: 2 }), [{}, { timeout: 5 }]);
    await verify();
    expect(runner.runs.map(({ workload }) => workload.timeout)).toEqual([undefined, 5, 70, 5]);
  });
});

test('the test gets the same time limit in an optimized build as a workload does', async () => {
  const { verify, runner } = await setUp(printing, [{}], './app selftest');
  await verify();
  expect(runner.tests.map(({ timeout }) => timeout)).toEqual([undefined, 30 + 20 * 1]);
});

describe('whose code ran', () => {
  test("a workload that runs the baseline's program in the optimized build is refused", async () => {
    const { id } = await verified((run) => ({ ...printing(run), loaded: loading(run.baseline) }));
    expect(id).toBe('other-program-ran');
  });

  test("a run of the baseline that loads the candidate's program does not excuse the candidate's result", async () => {
    const program = (run, { runs }) => {
      const installed = runs.findLast(({ build }) => build !== run.baseline)?.build;
      // The baseline's own library still runs, so only the candidate's inventory can tell what else was loaded.
      if (installed) Object.assign(installed.inventory.binaries[0], { path: 'tool' });
      return installed && run.isBaseline
        ? { ...printing(installed), loaded: [...loading(run.baseline), ...loading(installed)] }
        : printing(run);
    };
    const { verify, baselineRuns } = await setUp(program);
    expect((await verify(43)).id).toBe('output-differs');
    expect(baselineRuns.of(0)).toHaveLength(1);
  });

  test('equal results of a workload that ran none of the build prove nothing', async () => {
    expect(await verified(() => ({ stdout: '42\n', loaded: [] }))).toMatchObject({
      verified: false,
      verification: 'no workload or test ran app',
    });
  });
});

describe('the files of earlier workloads', () => {
  const workloads = [{ run: 'make-data' }, { run: 'look' }, { run: 'use' }];
  const before = ({ build }, { inPlace }) =>
    inPlace.flatMap((run) => (run.build === build ? run.workload.run : []));

  test('are there for each repeat, and a workload that writes nothing is not run for them', async () => {
    const seen = [];
    const { verify } = await setUp((run, runner) => {
      if (run.workload.run !== 'use') return run.workload.run === 'look' ? {} : { files: { data: '1' } };
      seen.push(before(run, runner).join());
      return { stdout: `${run.answer}\nid ${run.id}\n` };
    }, workloads);
    expect((await verify()).verified).toBe(true);
    expect(seen).toEqual(['make-data,look', 'make-data,look', 'make-data']);
  });

  test.each([
    ['are there for measuring if its result depends on them', true, ['make-data']],
    ['are not made for measuring otherwise', false, []],
  ])('%s', async (_, needsThem, expected) => {
    const { baselineRuns, context, baseline, runner } = await setUp((run, runner) => {
      if (run.workload.run !== 'use') return run.workload.run === 'look' ? {} : { files: { data: '1' } };
      return { stdout: needsThem && before(run, runner).length === 0 ? 'no data\n' : '42\n' };
    }, workloads);
    const during = () => before({ build: baseline }, runner);
    expect(await baselineRuns.whilePrepared(context, context.config.train[2], [baseline], during)).toEqual(
      expected,
    );
    expect(runner.inPlace).toEqual([]);
  });
});
