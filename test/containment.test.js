// However a command names the user's tree, that tree does not change, and nothing unverified stays installed.
import fs from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { isRunning } from '../src/system/survivors.js';
import { freePort } from './support/free-port.js';
import { AS_ORDINARY_USER, HAS_NAMESPACES } from './support/namespaces.js';
import { C_PROGRAM, config, hotFunction } from './support/programs.js';
import { OUT, project, REPOSITORY, until } from './support/project.js';

/** A built project whose configure step recorded its path by way of a link, in a form that cannot be rewritten. */
async function configured(compiler = 'gcc', top = '') {
  const app = project({
    ...C_PROGRAM,
    Makefile: `TOP := $(shell rev where)
$(TOP)/out/app:
\tmkdir -p $(TOP)/out && cd $(TOP)/out && ${compiler} -O2 -ffunction-sections -c $(TOP)/work.c
\t${compiler} -O2 -c $(TOP)/main.c -o $(TOP)/out/main.o
\tgcc $(TOP)/out/*.o -o $@ -Wl,-Map=$(TOP)/out/app.map
clean: ; rm -rf $(TOP)/out
`,
    'pgokit.toml': `build = "make clean; make"\nartifacts = ["out/app*"]\n${top}\n[[train]]\nrun = "out/app"\n`,
    'out/work.gcno': 'coverage notes',
  });
  await app.sh('ln -s project ../link && echo $SCRATCH/link | rev >where');
  return app;
}

test.runIf(HAS_NAMESPACES).for(['gcc', 'clang-22'])(
  'a recorded path leads to the copy (%s)',
  async (compiler) => {
    const app = await configured(compiler, `package = 'cp "$(rev where)/out/app" "$PGOKIT_OUT/packaged"'`);
    const { result } = await app.optimizes();
    expect(result.diagnostics).toEqual([]);
    app.expectHot(`${OUT}/out/app.map`, 'work');
    expect(app.unit('work.c')).toMatchObject({ profile: 'used' });
    expect(app.read(`${OUT}/packaged`)).toBe(app.read(`${OUT}/out/app`));
  },
);

test.runIf(HAS_NAMESPACES).for(['the build', 'the user'])(
  "sccache's server, started by %s, keeps out of the tree and works on",
  async (who) => {
    const app = await configured('sccache gcc');
    Object.assign(app.env, {
      SCCACHE_DIR: path.join(app.scratch, 'cache'),
      SCCACHE_SERVER_PORT: await freePort(),
    });
    onTestFinished(() => app.start('sccache', ['--stop-server']).done);
    if (who === 'the user') await app.sh('sccache --start-server');
    await app.optimizes();
    app.expectHot(`${OUT}/out/app.map`, 'work');
    expect(await app.sh('make -s && out/app')).toBe(await app.sh(`${OUT}/out/app`));
    app.expectPlain('out/app');
  },
);

test("git, a cache in the project and `git clean` work by the project's own path", async () => {
  const app = project({ ...C_PROGRAM, '.gitignore': '.ccache\n' });
  await app.sh(
    'git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm one && git tag v7',
  );
  Object.assign(app.env, { CCACHE_DIR: app.path('.ccache'), TOP: app.root });
  const build = `git describe --tags | grep v7 && git -C $TOP log && ccache gcc -O2 -c main.c work.c && git clean -xfd -e '*.o' && gcc *.o -o app`;
  for (const PGOKIT_GUARD of ['', 'refuse']) {
    Object.assign(app.env, { PGOKIT_GUARD });
    await app.pgokit('run', '--no-measure', '--build', build, '--train', './app');
    expect(await app.sh('git status --porcelain; ccache --print-stats')).toMatch(/^[^?]*cache_miss\t[1-9]/);
  }
});

test('what `exclude` leaves out can be read by its full path, and not changed', async () => {
  const app = project({ ...C_PROGRAM, 'data/big': 'rows', 'pgokit.toml': 'exclude = ["data"]' });
  const run = ['--build', 'gcc -O2 *.c -o app', '--train'];
  await app.optimizes(...run, `grep rows ${app.path('data/big')} && ./app`);
  await app.fails('writes-outside', 'run', ...run, `./app; rm ${app.path('data/big')}`);
  expect(app.read('data/big')).toBe('rows');
});

/** Refuses `unshare`, as Docker's default profile does, and then runs its arguments. */
const NO_NAMESPACES = `#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **words) {
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_unshare, 0, 1),
    BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {4, rules};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &filter) || execvp(words[1], words + 1);
}`;

/** Node and the checkout may be in root's home, so the other user gets copies. */
async function runUnprivileged(app, launcher, args) {
  const [tool, isRoot] = [path.join(app.scratch, 'tool'), process.getuid() === 0];
  const { packages } = JSON.parse(fs.readFileSync(path.join(REPOSITORY, 'package-lock.json'), 'utf8'));
  const needed = Object.keys(packages).filter(
    (name) => name && !packages[name].dev && !packages[name].optional,
  );
  await app.sh(`mkdir ${tool}; cd ${REPOSITORY}; cp -r --parents dist runtime package.json ${needed.join(' ')} ${tool}
    cp ${process.execPath} ${tool}; ${isRoot ? 'chown -R 65534:65534 $SCRATCH' : ''}`);
  const [program, ...words] = [
    ...AS_ORDINARY_USER,
    ...launcher,
    `${tool}/node`,
    `${tool}/dist/cli.js`,
    ...args,
  ];
  return app.start(program, words, { HOME: app.scratch, XDG_CACHE_HOME: undefined, PATH: '/usr/bin:/bin' })
    .done;
}

test.runIf(HAS_NAMESPACES)('an ordinary user gets the same, and fakeroot still works', async () => {
  const app = await configured(
    'gcc',
    `test = "fakeroot sh -c 'chown 7:7 out/app && stat -c %u out/app' | grep -x 7"`,
  );
  const before = app.fingerprint();
  const { status, said } = await runUnprivileged(app, [], ['run', '--no-measure']);
  expect(status, said).toBe(0);
  app.expectHot(`${OUT}/out/app.map`, 'work');
  expect(app.fingerprint()).toEqual(before);
});

test('with no privileges and no namespaces, the first change is refused, and named', async () => {
  const app = (await configured()).write({ '../confine.c': NO_NAMESPACES });
  await app.sh('gcc ../confine.c -o ../confine');
  const before = app.fingerprint();
  const { status, said } = await runUnprivileged(app, [app.path('../confine')], ['run', '--no-measure']);
  expect(status, said).toBe(1);
  expect(app.diagnostic('writes-outside').message).toMatch(/^rm.* tried to change .*out\/work\.gcno/);
  expect(app.fingerprint()).toEqual(before);
});

test('with no guard, pgokit says so', async () => {
  const app = project(C_PROGRAM, { env: { PGOKIT_GUARD: 'off' } });
  await app.fails('writes-outside', 'run', '--build', `gcc *.c -o ${app.path('app')}`, '--train', './app');
  expect(app.diagnostic('unguarded').message).toContain('PGOKIT_GUARD is off');
  expect(app.has('app')).toBe(false);
});

/** An older version is installed in ../prefix. The build strips what it installs, and cleans up after itself. */
async function installed(train, top = '') {
  const app = project({
    ...C_PROGRAM,
    'work.h': 'version 1',
    'install.sh': `gcc -O2 -ffunction-sections -fPIC -c work.c; ar rcs libwork.a work.o; gcc -shared work.o -o libwork.so.$1
gcc -O2 main.c work.o -o app -Wl,-Map=app.map; cd "$(dirname $0)"; to=$SCRATCH/prefix
install -Ds app $to/bin/app; install -D work.h $to/include/work.h; install -D -t $to/lib/v$1 libwork.*
ln -sf v$1/libwork.so.$1 $to/lib/libwork.so; rm libwork.* work.o; echo $1 >>$SCRATCH/log`,
    'pgokit.toml': config('sh -e install.sh 2', train, top),
  });
  await app.sh('sh -e install.sh 1; rm app*');
  app.write({ 'work.h': 'version 2', 'work.c': hotFunction().replace('x + 11', 'x + 12') });
  const prefix = () => app.sh(`cd ../prefix; find . -type f -exec cksum {} + -o -printf '%p %l\\n' | sort`);
  return { app, prefix, before: await prefix() };
}

test('each build runs what it installed, and the earlier install is back afterwards', async () => {
  const line =
    'cmp -n 99 work.h $SCRATCH/prefix/include/work.h && strip app -o $SCRATCH/own && cmp $SCRATCH/own $SCRATCH/prefix/bin/app && ./app';
  const { app, prefix, before } = await installed(`run = '${line}'`, '[measure]\ntime = "1s"');
  await app.start(app.env.PGOKIT, ['run']).done;
  expect(app.result().diagnostics.filter(({ id }) => id === 'workload-failed')).toEqual([]);
  expect(app.result().measurements).toHaveLength(1);
  expect(app.diagnostic('install-undone').message).toContain('prefix/bin/app');
  expect(await prefix()).toBe(before);
  expect(app.read('../log')).toBe('1\n2\n2\n2\n');
});

test('what `package` installs stays', async () => {
  const { app } = await installed('run = "./app"', `package = 'cp app "$SCRATCH/prefix/bin"'`);
  const { result } = await app.optimizes();
  expect(result.diagnostics).toEqual([]);
  expect(app.read('../prefix/bin/app')).toBe(app.read(`${OUT}/app`));
});

test('an install over a hard link, large data and a large package leaves each as it was', async () => {
  const { app, prefix } = await installed('run = "./app"');
  await app.sh(
    'cd ../prefix; ln bin/app bin/alias; mkdir share; truncate -s 9M share/model app.tgz; echo old >>app.tgz',
  );
  const before = await prefix();
  const build = `gcc *.c -o app && tar czf app.tgz app && to=$SCRATCH/prefix && cp app $to/bin && cp app.tgz $to &&
    install work.h $to/share/model && cmp app $to/bin/app && exit 7`;
  expect((await app.fails('build-failed', 'run', '--build', build)).message).toContain('status 7');
  expect(await prefix()).toBe(before);
});

test('an installed file that the user edits during the run keeps the edit', async () => {
  const app = project({
    ...C_PROGRAM,
    'app.conf': 'shipped\n',
    '../prefix/bin/app': 'earlier program',
    '../prefix/etc/app.conf': 'earlier settings\n',
    'pgokit.toml': config(
      'cc -O2 main.c work.c -o app -Wl,-Map=app.map && cp app $SCRATCH/prefix/bin && cp app.conf $SCRATCH/prefix/etc',
      `run = './app; touch "$SCRATCH/running"; until test -e "$SCRATCH/edited"; do sleep 0.05; done'`,
    ),
  });
  const run = app.optimizes();
  await until(() => app.has('../running'));
  app.write({ '../prefix/etc/app.conf': 'my own edit\n', '../edited': '' });
  await run;
  expect(app.read('../prefix/etc/app.conf')).toBe('my own edit\n');
  expect(app.read('../prefix/bin/app')).toBe('earlier program');
});

test('a program that was cut short on its way is put back too', async () => {
  const { app, prefix, before } = await installed('run = "./app"');
  const build = 'gcc *.c -o app && head -c 999 app >$SCRATCH/prefix/bin/app && false';
  await app.fails('build-failed', 'run', '--build', build);
  expect(await prefix()).toBe(before);
});

const STALL =
  'run = "./app; grep -q GCOV_PREFIX app || exit 0; test -e $SCRATCH/stalled || { touch $SCRATCH/stalled; sleep 600; }"';

test("a build's jobs do not go on into the tree when pgokit is killed", async () => {
  const app = project({
    ...C_PROGRAM,
    'build.ninja': `rule job\n  command = echo $$$$ >$$SCRATCH/job; while :; do echo >$$TOP/made; sleep 0.01; done\nbuild all: job\n`,
  });
  const { child, done } = app.start(app.env.PGOKIT, ['run', '--build', 'ninja', '--train', 'true'], {
    TOP: app.root,
  });
  await until(() => app.has('../job') && app.read('../job'));
  child.kill('SIGKILL');
  await done;
  await until(() => !isRunning(Number(app.read('../job'))));
  expect(app.has('made')).toBe(false);
});

test('the install is undone when pgokit is killed', async () => {
  const { app, prefix, before } = await installed(STALL);
  const { child, done } = app.start(app.env.PGOKIT, ['run', '--no-measure']);
  await until(() => app.has('../stalled'));
  expect(app.read('../prefix/bin/app')).toContain('GCOV_PREFIX');
  child.kill('SIGKILL');
  await done;
  await until(async () => (await prefix().catch(() => '')) === before);
});

test.for([['run', '--no-measure'], ['clean']])(
  'if all its processes are killed, `%s` undoes it',
  async (args) => {
    const { app, prefix, before } = await installed(STALL);
    const { child, done } = app.start(app.env.PGOKIT, ['run', '--no-measure']);
    await until(() => app.has('../stalled'));
    process.kill(Number(await app.sh(`pgrep -P ${child.pid} -f 'read -r action entr[y]'`)), 'SIGKILL');
    child.kill('SIGKILL');
    await done;
    await app.pgokit(...args);
    expect(await prefix()).toBe(before);
  },
);

test('with no guard, workloads are undone in each build of a project that is a subfolder of its repository', async () => {
  const app = project(
    {
      ...C_PROGRAM,
      state: 'first\n',
      'pgokit.toml': config(
        'cc -O2 main.c work.c -o app -Wl,-Map=app.map; cksum app >state',
        `run = './app; cksum app | cmp - state || touch $SCRATCH/mixed; touch state; date +%N'\noutputs = ["!state"]`,
        '[measure]\ntime = "0.2s"',
      ),
    },
    { name: 'repository/project', env: { PGOKIT_GUARD: 'off' } },
  );
  await app.sh('git init -q ..');
  const { result } = await app.pgokit('run', '--cure-budget', '0');
  expect([result.verified, app.has('../../mixed')]).toEqual([true, false]);
});

test("another process's seccomp listener is named as the reason for having no guard", async () => {
  const listen = NO_NAMESPACES.replace(
    'prctl(PR_SET_SECCOMP, 2, &filter)',
    'fcntl(syscall(SYS_seccomp, 1, 8, &filter), F_SETFD, 0)',
  );
  const app = project({ ...C_PROGRAM, '../listen.c': `#include <fcntl.h>\n${listen}` });
  await app.sh(`gcc ../listen.c -o ../listen; ../listen $PGOKIT run --build false --train ./app || true`);
  expect(app.diagnostic('unguarded').fix).toContain('networkingMode');
});

test.runIf(HAS_NAMESPACES)('the lock holds across network namespaces', async () => {
  const app = project(C_PROGRAM);
  const { child, done } = app.start(app.env.PGOKIT, [
    'run',
    '--build',
    'touch $SCRATCH/building; sleep 600',
    '--train',
    'true',
  ]);
  await until(() => app.has('../building'));
  const second = await app.start('unshare', [
    '-rn',
    app.env.PGOKIT,
    'run',
    '--build',
    'false',
    '--train',
    'true',
  ]).done;
  child.kill();
  await done;
  expect(second.said).toContain('already-running');
});

test.runIf(process.getuid() === 0)(
  'a tool that needs a file capability fails with the guard named as the cause',
  async () => {
    const app = project(C_PROGRAM, { env: { PGOKIT_GUARD: 'refuse' } });
    // Not in the project's scratch folder, whose change of owner would clear the capability.
    const tool = project().path('tool');
    const capability = `os.setxattr("${tool}", "security.capability", struct.pack("<5I", 0x2000000, 0, 8, 0, 0))`;
    await app.sh(`cp /bin/false ${tool}; python3 -Sc 'import os, struct; ${capability}'`);
    await runUnprivileged(app, [], ['run', '--build', tool, '--train', './app']);
    expect(app.diagnostic('setuid-blocked').message).toContain(tool);
  },
);
