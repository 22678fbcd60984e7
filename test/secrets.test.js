import { expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config } from './support/programs.js';
import { CLI, project } from './support/project.js';

/** All that a command leaves for others to see. */
async function published(app, args, env = {}) {
  const summary = { GITHUB_ACTIONS: 'true', GITHUB_STEP_SUMMARY: app.path('../summary.md') };
  const { said } = await app.start(CLI, args, { ...summary, ...env }).done;
  return (
    said +
    (await app.sh(
      'find .pgokit/re* .pgokit/profile ../saved ../summary.md -type f -exec zcat -f {} + || true',
    ))
  );
}

test.each([
  ['CFLAGS', (key) => ({ CFLAGS: `-O2 -DLICENSE=${key}` }), () => ''],
  ['the makefile', () => ({}), (key) => `CFLAGS = -O2 -DAPI_KEY='"${key}"'\n`],
])('a key in %s is compared, and never shown or stored', async (_, env, lines) => {
  const app = project(C_PROGRAM);
  const run = (key, ...args) => {
    app.write({ Makefile: `${lines(key)}app: main.o work.o ; $(CC) -o $@ $^\n` });
    return published(app, ['run', '--no-measure', '--build', 'make', '--train', './app', ...args], env(key));
  };
  expect(await run('sk_HIDDEN_first', '--save-profile', '../saved')).not.toContain('HIDDEN');
  app.edit('main.c', 'printf', 'if (*(volatile char *)"") puts(""); printf');
  expect(await run('sk_HIDDEN_second', '--profile', '../saved')).not.toContain('HIDDEN');
  expect(app.diagnostic('flags-differ').message).toMatch(/no longer -D(LICENSE|API_KEY)=\S+, now -D/);
  app.write({ 'work.c': 'broken' });
  expect(await run('sk_HIDDEN_third')).not.toContain('HIDDEN');
  expect(app.diagnostic('build-failed').detail).toMatch(/-D(LICENSE|API_KEY)=|\$CFLAGS/);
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
    await published(app, ['run', '--build', `${prints}; false`, '--train', 'true'], { UPLOAD }),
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
