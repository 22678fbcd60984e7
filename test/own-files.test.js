// pgokit replaces and removes only what it wrote, and what a crash leaves of that never stops the next command.
import fs from 'node:fs';
import { expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config } from './support/programs.js';
import { CLI, OUT, project, until } from './support/project.js';

const configured = (files) => project({ ...C_PROGRAM, 'pgokit.toml': config(compileAll('cc')), ...files });

test.each([
  [['run', '--no-measure', '--save-profile'], '/profile.json', '{"format": "png"}'],
  [['coverage', '--lcov'], '', 'TN:\nSF:/by/another/tool.c\nend_of_record\n'],
  [['stats', '--baseline-only', '--save'], '', '{"version": 1}'],
  [['stats', '--baseline-only', '--csv'], '', 'kind,file\n'],
])(
  "%j replaces its own earlier output, through a link too, and not the user's file",
  async (args, inside, mine) => {
    const app = configured({ [`../mine${inside}`]: mine });
    await app.pgokit(...args, '../own');
    const first = app.read(`../own${inside}`);
    fs.symlinkSync('own', app.path('../link'));
    app.write({ 'work.c': `${C_PROGRAM['work.c']}\nint added(int n) { while (n > 9) n /= 3; return n; }\n` });
    await app.pgokit(...args, '../link');
    expect(app.read(`../own${inside}`)).not.toBe(first);
    expect(fs.readlinkSync(app.path('../link'))).toBe('own');

    const { status, said } = await app.start(CLI, [...args, '../mine']).done;
    expect([status > 0, app.read(`../mine${inside}`)]).toEqual([true, mine]);
    expect(said).toMatch(/^error\[bad-destination\]/m);
  },
);

test('a profile is not saved where the delivery would remove it', async () => {
  const app = configured();
  await app.fails('bad-destination', 'run', '--no-measure', '--save-profile', `${OUT}/pgo`);
  expect(app.result().stages).toEqual([]);
});

test('a step removes a program that the build stripped, and not one that the user has put in its place', async () => {
  const app = project({
    ...C_PROGRAM,
    Makefile: 'V = 1\napp-$(V): main.c work.c ; cc -O2 -o $@ $^ && strip $@\n',
  });
  await app.pgokit('instrument', '--', 'make');
  await app.pgokit('train', '--', './app-1');
  await app.pgokit('optimize', '--', 'make');
  await app.pgokit('instrument', '--', 'make');
  await app.sh('echo [1] >>.pgokit/ledgers/in-place/products');
  await app.pgokit('optimize', '--', 'make');
  app.expectPlain('app-1');
  await app.sh('echo signature >>app-1 && cp app-1 ../signed');
  await app.pgokit('instrument', '--', 'make', 'V=2');
  await app.sh('cmp app-1 ../signed');
});

test.each([
  ['instrument', 'link'],
  ['instrument', 'work.c'],
  ['optimize', 'work.c'],
])('%s works again after a kill at %s', async (command, moment) => {
  const pause = `test "$PAUSE" != "$1" || { touch "$SCRATCH/paused"; sleep 60; }`;
  const app = project({
    ...C_PROGRAM,
    'bin/gcc': `#!/bin/sh\n/usr/bin/gcc "$@" || exit\nfor word; do set -- "$word"; ${pause}; done\n`,
    'pause.sh': pause,
    Makefile:
      'CC = gcc\nCFLAGS = -O2 -ffunction-sections\napp: main.o work.o ; sh pause.sh link; gcc -o $@ $^ -Wl,-Map=app.map\n',
  });
  app.env.PATH = `${app.path('bin')}:${app.env.PATH}`;
  for (const step of ['instrument', 'train', 'optimize']) {
    const args = [step, '--', step === 'train' ? './app' : 'make'];
    if (step === command) {
      const { child, done } = app.start(CLI, args, { PAUSE: moment });
      await until(() => app.has('../paused'));
      child.kill('SIGKILL');
      expect((await done).signal).toBe('SIGKILL');
    }
    await app.pgokit(...args);
  }
  app.expectHot('app.map', 'work');
  app.expectPlain('app');
});

test('damaged state stops no command, and the commands that look leave the logs of `run`', async () => {
  const app = configured({ 'pgokit.toml': config(`${compileAll('cc')} && echo "$WHO"`) });
  const damage = () =>
    app.sh(": >.pgokit/profile/profile.json; sed -i '1s/.\\{9\\}$//' .pgokit/ledgers/*/*.jsonl");
  app.env.WHO = 'run';
  await app.optimizes();
  await damage();
  await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
  await damage();
  app.env.WHO = 'another';
  for (const args of [['stats'], ['size', '--no-measure'], ['coverage'], ['slow'], ['instrument'], ['train']])
    await app.pgokit(...args);
  expect(app.result().workloads).toHaveLength(1);
  for (const build of ['baseline', 'instrumented', 'optimized'])
    expect(app.read(`.pgokit/logs/${build}.log`)).toBe('run\n');
});
