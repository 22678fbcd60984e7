// What a run says about where the time goes. sampling.test.js tests the sampler itself.
import { describe, expect, test } from 'vitest';
import { timeFunctions } from '../src/build/function-times.js';
import { needsAction } from '../src/base/diagnostic.js';
import { describePlaces, timeElsewhereNote } from '../src/workload/sampling/advice.js';
import { C_PROGRAM, exercise, mainWith, NEW_BRANCH } from './support/programs.js';
import { project } from './support/project.js';

/** `work` has nearly all the counts, and the library nearly all the time. */
const IN_A_LIBRARY = {
  ...C_PROGRAM,
  'main.c': mainWith(`${exercise()} spin();`, 'void spin(void);'),
  '../spin.c':
    '#include <time.h>\nvoid spin(void) { while (clock() < 200000) for (volatile int n = 0; n < 99999;) n++; }',
  'pgokit.toml': `build = 'cc -O2 main.c work.c -o app -L$SCRATCH -l:libspin.so.1 -Wl,-rpath,$SCRATCH'\n[[train]]\nrun = "./app"\n`,
};

test.skipIf(process.arch !== 'x64')(
  'a library that has the time is named early, and losses are given by time',
  async () => {
    const app = project(IN_A_LIBRARY);
    await app.sh(
      'cd ..; cc -shared -fPIC -s spin.c -Wl,-soname,libspin.so.1 -o libspin.so.1.2; ln -s libspin.so.1.2 libspin.so.1',
    );
    const { result, stdout, stderr } = await app.optimizes('--save-profile', '../saved');
    expect(result.time[0]).toEqual({ where: 'libspin.so.1', share: expect.closeTo(1, 0) });
    expect(stdout).toMatch(/^time: \d+% in libspin.so.1, .*\d% in own code/m);
    expect(stderr).toMatch(/time-elsewhere[^]*Build libspin.so.1 from its source[^]*instrumented build/);
    expect(result.hottest[0]).toMatchObject({ function: 'spin', where: 'libspin.so.1', share: 0 });
    expect(app.read('.pgokit/report.html')).toMatch(/Where the time goes[^]*libspin.so.1: \d+%/);

    app.edit('work.c', ...NEW_BRANCH);
    const stale = (await app.optimizes('--profile', '../saved')).result;
    expect(stale.lost[0]).toMatchObject({ function: 'work', time: expect.closeTo(0, 0) });
    expect(stale.lost[0].share).toBeGreaterThan(0.5);
    expect(app.diagnostic('stale-function').message).toMatch(/they take 1?\d% of the baseline's time/);
  },
);

test('time goes to the function that a copy was made from, and an inlined function has that of its file', () => {
  const fn = (symbol, source, counts) => ({ symbol, source, counts });
  const match = {
    used: [fn('main', 'a.c', 50), fn('parse', 'b.c', 9), fn('_ZN1AC2Ev', 'c.cc', 1)],
    lost: [fn('inlined', 'a.c', 40)],
    entries: [],
  };
  const functions = [
    { name: 'parse.constprop.0', where: 'own', share: 0.5 },
    { name: 'parse.part.0.cold', where: 'own', share: 0.125 },
    { name: 'parse', where: 'libx.so', share: 0.25 },
    { name: 'main', where: 'own', share: 0.0625 },
    { name: '_ZN1AC1Ev', where: 'own', share: 0.01 },
  ];
  const { all, lost, timeInStaleFiles } = timeFunctions(match, { functions });
  expect(all.map(({ symbol, source, where, time }) => [symbol, source ?? where, time])).toEqual([
    ['parse', 'b.c', 0.625],
    ['parse', 'libx.so', 0.25],
    ['main', 'a.c', 0.0625],
    ['_ZN1AC2Ev', 'c.cc', 0.01],
    ['inlined', 'a.c', 0],
  ]);
  expect([lost[0].time, timeInStaleFiles]).toEqual([0, 0.0625]);
  expect(timeFunctions(match, undefined).all.slice(0, 2)).toEqual([match.used[0], match.lost[0]]);
});

describe('the early note', () => {
  const noteOn = (place, { share = 0.8, seconds = 1, isServer = false, allowed } = {}) =>
    timeElsewhereNote(
      {
        seconds,
        places: [
          { ...place, share },
          { where: 'own', share: 1 - share },
        ],
      },
      isServer,
      allowed,
    )[0];

  test.each([
    [{ where: 'allocator' }, 'allow = ["allocator"]'],
    [{ where: 'kernel' }, 'huge_pages'],
    [{ where: 'libstdc++.so.6' }, 'pgokit tune'],
    [{ where: 'libcrypto.so.3' }, 'along with the project'],
    [{ where: 'python3.11' }, 'more to do'],
    [{ where: 'gzip', isOtherProgram: true }, '`setup`'],
  ])('has the next step for %o', (place, step) => expect(noteOn(place).fix).toContain(step));

  test('asks a search only for what it is not doing yet', () => {
    const places = ['libc.so.6', 'allocator', 'kernel'];
    const notes = places.map((where) => noteOn({ where }, { allowed: ['allocator'] }));
    expect(notes.map(needsAction)).toEqual([false, false, true]);
  });

  test("is not given for a minor share, a short workload or a server's client", () => {
    expect(noteOn({ where: 'kernel' }, { share: 0.4 })).toBeUndefined();
    expect(noteOn({ where: 'kernel' }, { seconds: 0.05 })).toBeUndefined();
    expect(noteOn({ where: 'wrk', isOtherProgram: true }, { isServer: true })).toBeUndefined();
  });
});

test('the summary names own code however little it has, and adds up the rest', () => {
  const places = [...'abcdefg'].map((where, index) => ({ where, share: index === 0 ? 0.4 : 0.1 }));
  expect(describePlaces(places)).toBe(
    '40% in a, 10% in b, 10% in c, 10% in d, 10% in e, 0% in own code, 20% elsewhere',
  );
});

test('sampling does not hang a program that calls exec while its other threads run', async () => {
  const app = project({
    'main.c': `#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void *spin(void *none) { for (;;) __asm__ volatile(""); }
int main(int count, char **words) {
  char next[20];
  pthread_t thread;
  if (atoi(words[1]) == 0) return puts("done") < 0;
  for (int n = 0; n < 4; n++) pthread_create(&thread, 0, spin, 0);
  sprintf(next, "%d", atoi(words[1]) - 1);
  execl(words[0], words[0], next, (char *)0);
}
`,
    'pgokit.toml': 'build = "cc -O2 -pthread main.c -o app"\n[[train]]\nrun = "./app 150"\n',
  });
  expect((await app.pgokit('run', '--no-measure')).result.verified).toBe(true);
});
