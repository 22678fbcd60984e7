import { expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config } from './support/programs.js';
import { CLI, project } from './support/project.js';

/** What a command printed, and the content of all the files that it leaves for others to see. */
async function published(app, args, env = {}) {
  const summary = { GITHUB_ACTIONS: 'true', GITHUB_STEP_SUMMARY: app.path('../summary.md') };
  const { said } = await app.start(CLI, args, { ...summary, ...env }).done;
  const shared = await app.sh(
    'find .pgokit/re* .pgokit/profile ../saved ../summary.md -type f -exec zcat -f {} + || true',
  );
  return { said, shared, all: said + shared };
}

test("a macro's value is in no profile, result or explanation, and a compiler's error stays readable", async () => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config('make') });
  const run = (flags, ...args) => {
    app.write({ Makefile: `CFLAGS = -O2 ${flags}\napp: main.o work.o ; $(CC) -o $@ $^ -Wl,-Map=app.map\n` });
    return published(app, ['run', '--no-measure', ...args]);
  };
  app.edit('main.c', 'printf', 'if (ID > 5000000 && *(volatile char *)"") puts(""); printf');
  expect((await run('-DID=4711471', '--save-profile', '../saved')).all).not.toContain('4711471');
  expect((await app.pgokit('explain', 'work.c')).stdout).toContain('-DID=***');

  expect((await run('-DID=8154711', '--profile', '../saved')).all).not.toMatch(/4711471|8154711/);
  expect(app.diagnostic('source-changed').message).toContain('or in the value of -DID=***');

  const { said, shared } = await run('-DID=swordfish');
  expect(said).toMatch(/swordfish. undeclared/);
  expect(shared).not.toContain('swordfish');
  expect(app.diagnostic('build-failed').detail).toMatch(
    /error: \*\*\* undeclared[^]*main\.c:\d+:\d+: note: in expansion of macro .ID/,
  );
});

test('workloads that differ only in a password keep distinct names, and a failure does not echo it into a result', async () => {
  const app = project({
    ...C_PROGRAM,
    client: '#!/bin/sh\n[ "$1" != -pswordfish ] || { echo "denied: $1" >&2; exit 1; }\nexec ./app\n',
    'pgokit.toml': config(
      compileAll('cc'),
      'run = "./client -u 4711471"\n[[train]]\nrun = "./client -u 8154711"',
    ),
  });
  const { all } = await published(app, ['run', '--no-measure', '--save-profile', '../saved']);
  expect(all).not.toMatch(/4711471|8154711/);
  expect(app.result().workloads.map(({ name }) => name)).toEqual(['./client -u ***', './client -u *** (2)']);

  const { said, shared } = await published(app, ['run', '--train', './client -pswordfish']);
  expect(said).toContain('denied: -pswordfish');
  expect(shared).not.toContain('swordfish');
  expect(app.diagnostic('workload-failed').detail).toBe('denied: ***');
});

test.each([
  ['a long token', `x${'HIDDEN'.repeat(200)}`, 'echo "error: $UPLOAD"'],
  ['a token at the end of a long line', 'HIDDEN-0123456789abcdef', 'printf "error: %285s$UPLOAD\\n" ""'],
  [
    'a key of many lines',
    Array.from({ length: 40 }, (_, line) => `HIDDEN-${line}`).join('\n'),
    'echo "error: $UPLOAD"',
  ],
  ['one line of a key', 'begin\nHIDDEN-0123456789\nend', 'echo "$UPLOAD" | sed -n 2p'],
])('no part of %s gets into an excerpt', async (_, UPLOAD, prints) => {
  const app = project();
  expect(
    (await published(app, ['run', '--build', `${prints}; false`, '--train', 'true'], { UPLOAD })).all,
  ).not.toContain('HIDD');
  expect(app.diagnostic('build-failed').detail).toContain('$UPLOAD');
});

test("a variable that equals an ordinary word changes neither pgokit's sentences nor what it decides", async () => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(compileAll('cc', '-DBUILD=production')) });
  await app.pgokit('instrument');
  await app.pgokit('train', '--profile', '../first');
  Object.assign(app.env, { NODE_ENV: 'production', GITHUB_JOB: 'optimize', DB_PASSWORD: 'baseline' });
  await app.pgokit('train', '--profile', '../second');
  expect(
    (await app.pgokit('merge', '../first', '../second', '--out', '../both')).result.workloads,
  ).toHaveLength(2);
  const error = await app.fails(
    'workload-failed',
    'run',
    '--train',
    'echo "optimize as $DB_PASSWORD"; false',
  );
  expect([error.message, error.detail]).toEqual([
    expect.stringContaining('in the baseline build'),
    'optimize as $DB_PASSWORD',
  ]);
});
