import { expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config } from './support/programs.js';
import { CLI, project, until } from './support/project.js';

const stageOf = (result, name) => result.stages.find((stage) => stage.name === name);

// The command runs once in the baseline, and then in the instrumented build.
test.each([
  ['a workload', 'baseline build', 1, ''],
  ['the test', 'baseline build', 1, 'test = "sh work.sh"'],
  ['a training', 'instrumented build', 2, ''],
])('after kill -9 in %s, --resume makes the %s again', async (_, dirty, killedRun, top) => {
  const app = project({
    ...C_PROGRAM,
    'work.sh': `./app >>totals.txt; echo >>"$SCRATCH/runs"
if [ $(wc -l <"$SCRATCH/runs") = ${killedRun} ]; then touch "$SCRATCH/working"; sleep 60; fi
test $(wc -l <totals.txt) = $(./app | wc -l)`,
    'pgokit.toml': config(compileAll('cc'), 'run = "sh work.sh"', top),
  });
  const { child, done } = app.start(CLI, ['run', '--no-measure']);
  await until(() => app.has('../working'));
  child.kill('SIGKILL');
  await done;
  const { result } = await app.optimizes('--resume', '--cure-budget', '0');
  expect(stageOf(result, dirty).reason).toBe('its private copy is no longer as the build left it');
  expect(stageOf(result, 'baseline build').reused ?? false).toBe(dirty !== 'baseline build');
  expect(result.verified).toBe(true);
});

test('a profile is saved only once its build has passed every gate, and --resume keeps its training', async () => {
  const train = `run = './app; if [ -e "$SCRATCH/miscompiles" ]; then grep -c text.hot app.map || true; fi'`;
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': `${config(compileAll('cc'), train)}\n[measure]\ntime = "1s"`,
  });
  const saved = () => ['../saved', '.pgokit/profile'].map((folder) => app.read(`${folder}/profile.json`));
  const SAVING = ['--save-profile', '../saved', '--cure-budget', '0'];
  await app.optimizes(...SAVING);
  const committed = saved();

  app.edit('work.c', 'x + 11', 'x > 5 ? x + 12 : x').write({ '../miscompiles': '' });
  await app.fails('output-differs', 'run', '--no-measure', ...SAVING);
  expect(saved()).toEqual(committed);

  await app.sh('rm ../miscompiles');
  await app.fails('speedup-too-low', 'run', '--resume', '--min-speedup', '50', ...SAVING);
  expect(saved()).toEqual(committed);

  const { result } = await app.optimizes('--resume', ...SAVING);
  expect(stageOf(result, 'training').reused).toBe(true);
  expect(saved()[0]).toBe(saved()[1]);
  expect(saved()[0]).not.toBe(committed[0]);
});
