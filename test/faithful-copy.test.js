import fs from 'node:fs';
import { expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config, makefile } from './support/programs.js';
import { OUT, project } from './support/project.js';

const BUILD = compileAll('cc');
const TAG = 'Signature: 8a477f597d28d172789f06886806bc55\n';

/** `line` runs as a part of the workload. Returns what it printed in each of the three builds. */
async function seenInEachBuild(app, line, build = BUILD) {
  app.write({ '../seen': '', 'look.sh': `${line}\n` });
  await app.pgokit(
    'run',
    '--no-measure',
    '--build',
    build,
    '--train',
    './app && sh look.sh >>"$SCRATCH/seen"',
  );
  return [...new Set(app.read('../seen').trimEnd().split('\n'))];
}

test('files, folders and links whose names are not UTF-8 reach the copy, and a build may make more', async () => {
  const app = project(C_PROGRAM);
  await app.sh(String.raw`e=$(printf '\351') && mkdir -p d/r$e ../o$e && echo 1 >d/caf$e && echo 2 >d/r$e/x
    echo 3 >d/caf$(printf '\350') && echo 4 >d/caf$(printf '\357\277\275') && ln -s caf$e d/link
    echo 5 >../o$e/y$e && ln -s ../../o$e d/out`);
  const look = 'find -L d -type f | LC_ALL=C sort | while read -r f; do echo "$f"; cat "$f"; done | cksum';
  const build = String.raw`mkdir made$(printf '\377') && touch made$(printf '\377')/x && ${BUILD}`;
  expect(await seenInEachBuild(app, look, build)).toEqual([(await app.sh(look)).trim()]);
});

test('a source whose name is not UTF-8 is built, and a program with such a name is delivered', async () => {
  const app = project(C_PROGRAM);
  await app.sh(String.raw`echo 'int odd(void) { return 1; }' >$(printf 'caf\351.c')`);
  const build = String.raw`for f in *.c; do cc -O2 -c $f; done && cc *.o -o app && cp app $(printf 'app\351')`;
  const { result } = await app.pgokit('run', '--no-measure', '--build', build, '--train', './app');
  expect(result.units.map(({ profile }) => profile).sort()).toEqual(['skipped', 'used', 'used']);
  expect(app.diagnostic('not-profiled').message).toContain('not UTF-8');
  expect(await app.sh(String.raw`${OUT}/$(printf 'app\351')`)).toBe(await app.sh(`${OUT}/app`));
});

test('sparse files keep their holes, and a folder that is linked several times is stored once', async () => {
  const app = project({ ...C_PROGRAM, '../data/deep/file': 'once' });
  await app.sh(`truncate -s 20M small.img && echo x >>small.img && truncate -s 30M small.img
    truncate -s 200G vast.img && echo y >>vast.img
    ln -s ../data/deep a && ln -s ../data b && ln -s "$SCRATCH/data" c && ln -s ../data/deep/file d`);
  const look = `echo $(cksum <small.img) $(tail -c 2 vast.img) $(du -cm *.img | tail -1) $(stat -c %s vast.img)
    echo $(cat a/file b/deep/file c/deep/file d) $(find . -type f -size -2 | xargs grep -lx once | wc -l)`;
  expect(await seenInEachBuild(app, look)).toEqual([
    `${(await app.sh('cksum <small.img')).trim()} y 1 total ${200 * 2 ** 30 + 2}`,
    'onceonceonceonce 1',
  ]);
});

test('of a linked home folder only what is asked for is copied, and keys never are', async () => {
  const app = project({
    ...C_PROGRAM,
    '../home/.ssh/id': 'key',
    '../home/.config/tool/token': 'key',
    '../home/letters/bank': 'private',
    '../home/inputs/a': 'spelled out',
    '../home/more/b': 'included',
    '../shared/.aws/credentials': 'key',
    '../shared/table': 'data',
    'pgokit.toml': 'include = ["home/more"]',
  });
  await app.sh(
    'ln -s ../home home && ln -s ../home/.ssh keys && ln -s ../shared shared && ln -s ../home/.config settings',
  );
  app.env.HOME = app.path('../home');
  const look = 'echo $(find -L home keys settings shared -type f | sort)';
  expect(await seenInEachBuild(app, look, `cat home/inputs/* && ${BUILD}`)).toEqual([
    'home/inputs/a home/more/b shared/table',
  ]);
  expect(app.diagnostic('left-out').message).toMatch(/home folder.*: home, keys, settings\./);
});

test('of a large linked folder only what is asked for is copied', async () => {
  const app = project({ ...C_PROGRAM, '../sets/small/a': 'a', '../sets/other/b': 'b' });
  await app.sh('fallocate -l 1100M ../sets/huge && ln -s ../sets sets');
  const look = 'echo $(find sets -type f)';
  expect(await seenInEachBuild(app, look, `cat sets/small/a && ${BUILD}`)).toEqual(['sets/small/a']);
  expect(app.diagnostic('left-out').message).toMatch(/more than 1.00 GB.*: sets\./);
});

test("a Python environment works in the copy, and what is installed there stays out of the user's", async () => {
  const app = project({ ...C_PROGRAM, 'python/mine.py': '', '.cache/CACHEDIR.TAG': TAG });
  await app.sh('/usr/bin/python3 -m venv --without-pip .venv');
  const packages = (await app.sh('echo .venv/lib/*/site-packages')).trim();
  app.write({
    '.venv/CACHEDIR.TAG': TAG,
    [`${packages}/editable.pth`]: `${app.root}/python\n`,
    '.venv/bin/install': `#!${app.root}/.venv/bin/python
import mine, os, sysconfig
places = sysconfig.get_path('purelib'), mine.__file__, os.environ['VIRTUAL_ENV']
open(places[0] + '/installed.py', 'w')
print(*(os.path.relpath(place) for place in places))
`,
  });
  Object.assign(app.env, {
    VIRTUAL_ENV: app.path('.venv'),
    PATH: `${app.path('.venv/bin')}:${app.env.PATH}`,
  });
  expect(await seenInEachBuild(app, 'install; . .venv/bin/activate; install')).toEqual([
    `${packages} python/mine.py .venv`,
  ]);
  expect(app.has(`${packages}/installed.py`)).toBe(false);
  expect(app.diagnostic('left-out').message).toMatch(/CACHEDIR.TAG.*: \.cache\.$/);
});

test('a folder that a build has turned upside down is as new for the next, in this run and in later ones', async () => {
  const names = ['edited', 'removed', 'mode', 'swapped/a', 'other/a', 'folder/x', 'file', 'kept', 'mine'];
  const app = project({
    ...C_PROGRAM,
    ...Object.fromEntries(names.map((name, at) => [`d/${name}`, `${at}`])),
  });
  app.write({ '../outside/x': 'safe' });
  await app.sh('ln -s kept d/link && touch -d 2020-01-01 $(find d -type f)');
  const list = `{ find d -type f -printf '%p %m %T@ ' -exec cat {} ';' -printf '\\n'; find d ! -type f -printf '%p %m %l\\n'; } | sort | cksum`;
  app.write({
    'spoil.sh': `${list} >>"$SCRATCH/lists"; stat -c '%n %z' "$(pwd -P)/d/kept" >>"$SCRATCH/kept"
      cd d && printf X >edited && touch -r kept edited && rm removed && chmod 755 mode && ln -sf mode link
      mv swapped t && mv other swapped && mv t other && rm -r folder file && ln -s "$SCRATCH/outside" folder
      mkdir -p file/locked && touch file/locked/x new && chmod 500 file/locked .`,
  });
  const run = () => app.optimizes('--build', `sh -e spoil.sh && ${BUILD}`, '--train', './app');
  const first = await app.sh(list);
  await run();
  await app.sh('printf Y >d/mine && touch -r d/kept d/mine');
  await run();
  expect(app.read('../lists')).toBe(first.repeat(3) + (await app.sh(list)).repeat(3));
  expect(fs.readdirSync(app.path('../outside'))).toEqual(['x']);
  expect(new Set(app.read('../kept').trim().split('\n')).size, 'times that d/kept was written').toBe(2);
});

test('a project is named in an included file of any name, but never changed in data', async () => {
  const app = project(C_PROGRAM);
  const data = `TOP = ${app.root}\n`;
  app.write({
    Makefile: `ARCH = linux\ninclude Make.$(ARCH)\n${makefile('cc')}where: ; @echo $(TOP) $(DEEP) $(OTHER)\n`,
    'Make.linux': `${data}OTHER = /other${app.root}\ninclude $(TOP)/deep.inc\n`,
    'deep.inc': `DEEP = ${app.root}/deep\n`,
    'expected.txt': data,
  });
  const look = `[ "$(make -s where)" = "$PWD $PWD/deep /other${app.root}" ] && cat expected.txt`;
  expect(await seenInEachBuild(app, look, 'make')).toEqual([data.trim()]);
});

/** Its own mount namespace, in which the cache is a small file system. */
const withCacheMounted = (app, options, line) =>
  app.start(
    'unshare',
    ['-rm', 'sh', '-c', `mount -t tmpfs -o ${options} none "$XDG_CACHE_HOME" && ${line}`],
    {
      XDG_CACHE_HOME: fs.mkdtempSync(app.path('../cache')),
    },
  ).done;

test('a disk that cannot hold the copies is named before any build, and one that holds the last ones will do', async () => {
  const app = project({ ...C_PROGRAM, 'data/big': 'x'.repeat(6e6), 'pgokit.toml': config(BUILD) });
  const run = '"$PGOKIT" run --no-measure';
  await withCacheMounted(app, 'size=16m', run);
  expect(app.diagnostic('no-disk-space')).toMatchObject({ detail: 'The largest parts: data (6.00 MB)' });
  expect(app.result().stages).toEqual([]);
  const { status, said } = await withCacheMounted(app, 'size=24m', `${run} && ${run}`);
  expect(status, said).toBe(0);
});

test.each(['run --no-measure', 'instrument'])('%s names a cache that is mounted noexec', async (command) => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(BUILD) });
  await withCacheMounted(app, 'noexec', `"$PGOKIT" ${command}`);
  expect(app.diagnostic('noexec-folder').message).toContain(app.path('../cache'));
});

test('a /tmp that is mounted noexec, and a cache in /dev/shm, are no obstacle', async () => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(BUILD) });
  await app.sh(`unshare -rm sh -ec 'mkdir -p /tmp/pgokit-0
    mount -t tmpfs -o noexec none /tmp/pgokit-0 && mount -t tmpfs none /dev/shm
    XDG_CACHE_HOME=/dev/shm "$PGOKIT" run --no-measure'`);
  app.expectHot(`${OUT}/app.map`, 'work');
});

test('a log keeps only the start and the end of a long output', async () => {
  const app = project(C_PROGRAM);
  const flood = 'echo first; head -c 20000000 /dev/zero; echo last';
  await app.optimizes('--build', `${flood}; ${BUILD}`, '--train', `./app; ${flood}`);
  const sizes = (await app.sh('find .pgokit -type f -printf "%s\\n"')).trim().split('\n');
  expect(Math.max(...sizes)).toBeLessThan(4e6);
  expect(app.read('.pgokit/logs/baseline.log').replaceAll('\0', '')).toBe(
    'first\n\n[pgokit left out 16.85 MB here]\nlast\n',
  );
});

test('under a low limit on open files, 64 compiles still run at once, and 300 all finish', async () => {
  const app = project({
    ...C_PROGRAM,
    // Each waits until 64 have started.
    'bin/cc': `#!/bin/sh
case $1 in --version | -v) exec /usr/bin/gcc "$@" ;; esac
echo "$*" >>started
until [ -e enough ]; do if [ $(wc -l <started) -ge 64 ]; then touch enough; else sleep 1; fi; done`,
    'many.sh': 'for n in $(seq 300); do cc -c unit$n.c & done; wait',
  });
  await app.sh('ulimit -n 256 && PATH=$PWD/bin:$PATH "$PGOKIT" exec -- sh many.sh');
  expect(new Set(app.read('started').trim().split('\n')).size).toBe(300);
  await app.sh(
    `ulimit -n 256 && "$PGOKIT" run --no-measure --build '${BUILD}' --train ./app --artifact 'app*'`,
  );
  app.expectHot(`${OUT}/app.map`, 'work');
});
