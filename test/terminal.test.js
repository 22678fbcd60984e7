import { expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config } from './support/programs.js';
import { project } from './support/project.js';

const ESCAPE = '\x1b';
const COLOUR = new RegExp(`${ESCAPE}\\[\\d+m`);

const quickBuild = () => project({ ...C_PROGRAM, 'pgokit.toml': config(compileAll('cc')) });

const slowBuild = () => {
  const extras = ['a', 'b', 'c', 'd'];
  const build = `for name in main work ${extras.join(' ')}; do cc -O2 -c $name.c; sleep 0.15; done; cc *.o -o app -Wl,-Map=app.map`;
  return project({
    ...C_PROGRAM,
    ...Object.fromEntries(extras.map((name) => [`${name}.c`, `int ${name};`])),
    'pgokit.toml': config(build),
  });
};

test('a terminal gets live progress, in colour unless NO_COLOR is set', async () => {
  const onTerminal = (app, env) =>
    app.sh(`script -qec 'stty cols 120 rows 40; "$PGOKIT" run --no-measure' /dev/null`, {
      TERM: 'xterm-256color',
      CI: undefined,
      FORCE_COLOR: undefined,
      ...env,
    });
  const coloured = await onTerminal(slowBuild(), { NO_COLOR: undefined });
  expect(coloured).toMatch(/instrumented build +\d of 6 files +[\d.]+ s +about [\d.]+ s left/);
  expect(coloured).toMatch(COLOUR);
  expect(await onTerminal(quickBuild(), { NO_COLOR: '1' })).not.toMatch(COLOUR);
});

test('a pipe gets plain lines, --quiet nothing, and --json the result alone', async () => {
  const app = quickBuild();
  const { said } = await app.optimizes();
  expect(said).toMatch(/^✓ optimized build {2}2 files, /m);
  expect(said).not.toContain(ESCAPE);
  expect((await app.optimizes('--quiet')).said).toBe('');
  const { stdout, result } = await app.pgokit(
    'instrument',
    '--json',
    '--',
    'echo from the build && cc -O2 -c work.c',
  );
  expect(JSON.parse(stdout)).toEqual(result);
});

test('a note that needs no action is in the result and the report, and is printed only with --verbose', async () => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(compileAll('cc'), 'run = "./app; date +%N"') });
  const { said } = await app.optimizes();
  expect(said).not.toContain('output-varies');
  expect(said).toMatch(/^report: .*has 1 note/m);
  expect(app.diagnostic('output-varies').severity).toBe('note');
  expect(app.read('.pgokit/report.html')).toContain('output-varies');
  expect((await app.optimizes('--verbose')).said).toContain('note[output-varies]');
});

test('`train -- CMD` lets the command use the terminal, and leaves none of its processes behind', async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': config(compileAll('cc')),
    'ask.sh': `sleep 600 & echo $! >left
test -t 0 && test -t 1 && test -t 2 && read first && read second </dev/tty && ./app >/dev/null || exit 1
echo "heard $first and $second at $(stty size)" >/dev/tty`,
  });
  await app.pgokit('instrument');
  const shown = await app.sh(
    String.raw`printf 'one\ntwo\n' | script -qec 'stty cols 99 rows 33; "$PGOKIT" train -- sh ask.sh' /dev/null`,
  );
  expect(shown).toContain('heard one and two at 33 99');
  expect(await app.sh('ps -o stat= -p $(cat left) | grep -v Z || true')).toBe('');
  await app.pgokit('optimize');
  app.expectHot('app.map', 'work');
});
