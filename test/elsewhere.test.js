// Counts that are made away from pgokit are taken once, and only if they are of this build.
import fs from 'node:fs';
import { describe, expect, test } from 'vitest';
import { needs } from './support/needs.js';
import { C_PROGRAM, compileAll, config, mainWith, NEW_BRANCH } from './support/programs.js';
import { OUT, project, TOOLS, until } from './support/project.js';
import { COUNTED, countsOf } from './support/saved-counts.js';
import { startSshd } from './support/sshd.js';

/** `app N` makes N calls, and then does what its second word says. */
const MAIN = mainWith(
  `for (int n = atoi(words[1]); n > 0; n--) work(n + STEP);
  if (count > 2 && !strcmp(words[2], "move") && !chdir("/")) execl(words[0], words[0], "1", NULL);
  if (count > 2 && !strcmp(words[2], "drop") && !fork()) return geteuid() == 0 && setuid(65534) ? 1 : work(0);
  if (count > 2 && !strcmp(words[2], "serve")) for (;; usleep(10000)) if (!unlink("request")) work(0);
  wait(NULL);`,
  '#include <string.h>\n#include <sys/wait.h>\n#include <unistd.h>\n#include "step.h"',
);
const FILES = { ...COUNTED, 'main.c': MAIN, 'step.h': '#define STEP 1\n' };

const callsIn = (app) => countsOf(app, 'work')[0];
const away = (folder, words) => `env -i PGOKIT_COUNTS="${folder}" $PWD/app ${words}`;
const COUNT_FILES = "-name '*.gcda' -o -name '*.profraw'";

async function instrumented(build, files = FILES) {
  const app = project({ ...files, 'pgokit.toml': config(build, 'run = "./app 1"') });
  await app.pgokit('instrument');
  return app;
}

describe.each(['gcc', 'clang-22'])('%s', (compiler) => {
  test('each count is taken once, however the folders are copied', async () => {
    const app = await instrumented(compileAll(compiler));
    await app.sh(`${away('../a', 100)}; ${away('../a', 20)}; ${away('../b', 3)}
      mkdir ../all; cp -R ../a/. ../b/. ../all; cp -R ../a ../all/again; ln -s . ../all/loop`);
    await app.pgokit('train', '--from', '../all', '--from', '../b');
    expect(callsIn(app)).toBe(123);
    app.diagnostic('counts-repeated');

    await app.sh(away('../a', 4000));
    await app.pgokit('train', '--from', '../a', '--from', '../all');
    expect(callsIn(app)).toBe(4123);

    await app.sh(`${away('../später, 5%2F', '50000 move')}; ${away('../später, 5%2F', '600000 drop')}`);
    const { result } = await app.pgokit('train', '--from', '../später, 5%2F');
    expect(callsIn(app)).toBe(654125);
    expect(result.diagnostics).toEqual([]);
  });

  test('a program that never stops saves as it goes', async () => {
    const app = await instrumented(compileAll(compiler));
    const env = { PGOKIT_COUNTS: '../live', PGOKIT_SAVE_EVERY: '1' };
    const { child, done } = app.start('./app', ['70', 'serve'], env);
    const hasSaved = async () => Number(await app.sh('cat ../live/*/files || true')) > 0;
    try {
      await until(hasSaved);
      await app.sh('kill -STOP $PID; mv ../live ../first; touch request; kill -CONT $PID', {
        PID: child.pid,
      });
      await until(async () => !app.has('request') && (await hasSaved()));
    } finally {
      child.kill();
      await done;
    }
    await app.pgokit('train', '--from', '../first', '--from', '../live');
    expect(callsIn(app)).toBe(71);
  });

  test('another build, a broken copy and an empty folder add nothing', async () => {
    const app = await instrumented(compileAll(compiler));
    await app.sh(`${away('../old', 5)}; cp app ../old-app`);
    // Neither a source nor any control flow changes.
    await app.edit('step.h', '1', '2').pgokit('instrument');
    await app.sh(`${away('../new', 9)}; mkdir ../mixed ../notes; echo text >../notes/log.txt
      cp -R ../old/. ../new/. ../mixed; cp -R ../new ../cut; cp -R ../new ../part
      truncate -s -16 $(find ../cut ${COUNT_FILES}); rm $(find ../part ${COUNT_FILES} | head -1)`);
    const refusal = (id, folder) => app.fails(id, 'train', '--from', folder);
    const { detail } = await refusal('different-builds', '../mixed');
    expect(detail.split(':')[0]).toBe(fs.readdirSync(app.path('../old'))[0]);
    await refusal('damaged-counts', '../cut');
    expect((await refusal('damaged-counts', '../part')).detail).toContain('missing');
    await refusal('no-counts', '../notes');
    expect(app.has('.pgokit/profile/profile.json')).toBe(false);

    // The same sources are the same build, wherever they are built.
    const other = app.checkout('project-2');
    await other.pgokit('instrument');
    await other.pgokit('train', '--from', '../new');
    expect(callsIn(other)).toBe(9);
    expect(await app.sh(`${away('app/counts', 1)} 2>&1`)).toMatch(/cannot write to .*: Not a directory/);
  });

  test("plain files of an old script are taken, if they have this build's control flow", async () => {
    const app = await instrumented(compileAll(compiler), C_PROGRAM);
    const script = (folder) => `env -i GCOV_PREFIX=${folder} LLVM_PROFILE_FILE=${folder}/%p.profraw ./app`;
    await app.sh(script('../old'));
    await app
      .edit('work.c', ...NEW_BRANCH)
      .sh(`${compileAll(compiler, '-fprofile-generate')}; ${script('../own')}; rm app`);
    await app.pgokit('instrument');
    await app.sh(script('../new'));
    expect((await app.fails('different-builds', 'train', '--from', '../old')).detail).toContain('work');
    await app.pgokit('train', '--from', '../new', '--from', '../new');
    const { result } = await app.pgokit('train', '--from', '../own', '--weight', '3');
    expect(result.workloads.map(({ weight }) => weight)).toEqual([undefined, 3]);
    expect(result.workloads[0].counts).toBe(result.workloads[1].counts);
    expect((await app.pgokit('optimize')).result.match).toBe(1);
    app.expectHot('app.map', 'work');
  });
});

test('a program from GCC with a shared library from LDC', async () => {
  const app = await instrumented(
    "ldc2 -O -betterC -relocation-model=pic -c work.d && gcc -shared work.o -o libwork.so && gcc -O2 main.c -o app -L. -lwork '-Wl,-rpath,$ORIGIN'",
    { ...FILES, 'work.d': 'extern (C) uint work(uint n) { return n; }\n' },
  );
  await app.sh(`mkdir ../device; cp app libwork.so ../device; cd ../device; ${away('counts', 12)}`);
  const { result } = await app.pgokit('train', '--from', '../device');
  expect(callsIn(app)).toBe(12);
  expect(result.workloads[0].ranElsewhere.sort()).toEqual(['app', 'libwork.so']);
});

test('a Go program', async () => {
  needs('go');
  const main = `package main
//go:noinline
func work(n int) int { return n * 3 }
func main() { for n := range 200_000_000 { work(n) } }\n`;
  const app = await instrumented('go build', { 'go.mod': 'module app\n\ngo 1.23\n', 'main.go': main });
  await app.sh(away('../counts', ''));
  await app.pgokit('train', '--from', '../counts');
  const { result } = await app.pgokit('train', '--from', '../counts');
  expect(result.workloads).toMatchObject([{ ranElsewhere: ['app'] }]);
  await app.edit('main.go', 'n * 3', 'n * 77').pgokit('instrument');
  await app.fails('different-builds', 'train', '--from', '../counts');
});

describe('inside run', () => {
  const onDevice = (copy, words) =>
    `run = '${copy}; (cd $SCRATCH; ${away('counts', words)}); [ -z "$PGOKIT_COUNTS" ] || cp -R $SCRATCH/counts/. "$PGOKIT_COUNTS"'`;

  test('a folder that is never emptied is not counted twice', async () => {
    const [first, second] = [30, 4].map((calls) => onDevice('cp app $SCRATCH', calls));
    const app = project({
      ...FILES,
      'pgokit.toml': config(compileAll('gcc'), `${first}\n[[train]]\n${second}`),
    });
    await app.optimizes();
    expect(callsIn(app)).toBe(34);
  });

  test('a workload that copies nothing, or the counts of an old program', async () => {
    const app = await instrumented(compileAll('gcc'));
    await app.sh(away('$SCRATCH/counts', 1));
    app.edit('step.h', '1', '2').write({
      'pgokit.toml': config(
        compileAll('gcc'),
        `run = '[ -z "$PGOKIT_COUNTS" ] || cp -R $SCRATCH/counts "$PGOKIT_COUNTS"'`,
      ),
    });
    await app.fails('different-builds', 'run');
    app.write({ 'pgokit.toml': config(compileAll('gcc'), `run = '${away('$SCRATCH/left', 1)}'`) });
    expect((await app.fails('no-counts', 'run')).fix).toContain('PGOKIT_COUNTS');
  });
});

/** A project whose commands find no emulator, and whose script runs `app` behind an sshd that has one. */
async function withDevice(compiler, more = '') {
  const app = project({
    ...C_PROGRAM,
    'on-device.sh': `set -e
ssh="-F $SCRATCH/ssh/config"
scp -q $ssh app device:$SCRATCH/ssh
ssh $ssh device "cd; rm -rf counts; PGOKIT_COUNTS=counts qemu-aarch64 -L /usr/aarch64-linux-gnu ./app"
if [ -n "$PGOKIT_COUNTS" ]; then scp -qr $ssh device:$SCRATCH/ssh/counts "$PGOKIT_COUNTS"; fi
`,
    'pgokit.toml': config(compileAll(compiler), `run = "sh on-device.sh"\n${more}`),
  });
  await startSshd(app);
  await app.sh('mkdir ../bin; ln -s /usr/bin/* ../bin; rm ../bin/qemu-*; ln -sf "$(command -v node)" ../bin');
  Object.assign(app.env, { PATH: `${app.scratch}/bin`, XDG_CACHE_HOME: `${app.scratch}/cache` });
  return app;
}

test.each([
  ['aarch64-linux-gnu-gcc'],
  [`clang-22 --target=aarch64-linux-gnu -resource-dir ${TOOLS}/aarch64/lib/clang/22`, 'aarch64'],
])('%s is trained and verified through ssh, with no emulator here', async (compiler, ...tools) => {
  needs(...tools);
  const app = await withDevice(compiler);
  const { result, said } = await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
  app.expectPlain(`${OUT}/app`, '../ssh/app');
  expect(
    await app.sh(`cmp ${OUT}/app ../ssh/app; /usr/bin/qemu-aarch64 -L /usr/aarch64-linux-gnu ${OUT}/app`),
  ).toBe('201699364\n');
  expect(result).toMatchObject({ match: 1, verified: true });
  expect(result.diagnostics.map(({ id }) => id)).toEqual(['probe-incomplete']);
  expect(said).toContain('but not that it writes counts');
  expect(result.verification).toContain('on another machine');
});

test('a bench through ssh is measured by its metric, and not said to be emulated here', async () => {
  const bench = `[[bench]]\nrun = "sh on-device.sh"\nmetric = { pattern = '(\\d+)', better = "higher" }\n[measure]\ntime = 1`;
  const app = await withDevice('aarch64-linux-gnu-gcc', bench);
  const { result } = await app.pgokit('run');
  expect(result.speedup.ratio).toBe(1);
  expect(result.speedup.emulator).toBeUndefined();
  expect(result.verified).toBe(true);
  expect(result.diagnostics.filter(({ severity }) => severity !== 'note')).toEqual([]);
});

test('a workload that sends only the instrumented program verifies nothing', async () => {
  const app = await withDevice('aarch64-linux-gnu-gcc');
  app.edit('on-device.sh', 'scp -q ', '[ -z "$PGOKIT_COUNTS" ] && [ -e $SCRATCH/ssh/app ] || scp -q ');
  expect((await app.optimizes()).result).toMatchObject({ match: 1, verified: false });
});
