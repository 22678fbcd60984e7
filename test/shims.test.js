import fs from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { freePort } from './support/free-port.js';
import { C_PROGRAM, config, makefile, RUST_WORK } from './support/programs.js';
import { OUT, project, until } from './support/project.js';

describe.each(['gcc', 'clang-22'])('%s', (compiler) => {
  test('prints the same and ends the same through a shim, in every phase', async () => {
    const app = project({
      ...C_PROGRAM,
      'warns.c': Buffer.from('int warns(void) { int unused; /* caf\xe9 */ return 0; }\n', 'latin1'),
      'broken.c': 'int broken(void) { return missing; }\n',
      'calls.sh': `call() { ${compiler} "$@"; echo "status $?"; }
        call --version
        call
        call -O2 -Wall -c warns.c broken.c work.c
        call -O2 -Wall main.c work.c warns.c -o app
        call -c absent.c
        echo 'int x = X;' | call -E -P -DX="'a b'" -x c -
        call -O2 -c warns.c -DWORD="\\"$(printf 'caf\\351')\\"" -include word.h && tr -cd '\\351' <warns.o | wc -c | grep -vx 0 >/dev/null && echo kept`,
      'word.h': 'const char word[] = WORD;\n',
    });
    const script = 'sh calls.sh >said 2>&1; od -c said >octets';
    await app.sh(script);
    const plain = app.read('octets');
    expect(app.read('said')).toMatch(/unused[^]*status 1[^]*kept/);
    for (const step of [['exec'], ['instrument'], ['optimize']]) {
      await app.pgokit(...step, '--', script);
      expect(app.read('octets'), app.read('said')).toBe(plain);
      if (step[0] === 'instrument') await app.pgokit('train', '--', './app');
    }
  });
});

test.each([
  ['ccache named in the makefile, with gcc,', 'ccache gcc', '', true],
  ['ccache by its full path, with clang-22,', '/usr/bin/ccache clang-22', '', true],
  ["ccache's look-alike gcc", 'gcc', '/usr/lib/ccache:', true],
  ['ccache ahead of the shim, with no guard,', '/usr/bin/ccache clang-22', '', false],
])('%s never brings back the wrong code', async (_, command, path, staysCached) => {
  const app = project({ ...C_PROGRAM, Makefile: makefile(command), 'pgokit.toml': config('make') });
  Object.assign(app.env, { CCACHE_DIR: app.path('../ccache'), PATH: path + app.env.PATH });
  if (!staysCached) app.env.PGOKIT_GUARD = 'off';
  const hits = async () =>
    Number(
      await app.sh(
        `ccache --print-stats | awk '/(direct|preprocessed)_cache_hit/ { n += $2 } END { print n }'`,
      ),
    );
  await app.sh('make');
  await app.optimizes();
  const before = await hits();
  const { result } = await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
  app.expectPlain(`${OUT}/app`);
  expect(result.match).toBe(1);
  // Two files in each of three builds.
  expect((await hits()) - before).toBe(staysCached ? 6 : 0);

  // The same source with other counts must not get the cached object.
  app.write({
    'main.c':
      'unsigned work(unsigned);\nint main(int n, char **w) { for (volatile int i = 0; i < 9000000; i++) {} return w && work(n) == 77; }\n',
  });
  const beforeEdit = await hits();
  await app.optimizes();
  // work.c in the baseline and in the instrumented build.
  expect((await hits()) - beforeEdit).toBe(staysCached ? 2 : 0);
});

async function withSccache(files, env = {}) {
  const app = project(files);
  Object.assign(app.env, env, {
    SCCACHE_DIR: app.path('../sccache'),
    SCCACHE_SERVER_PORT: await freePort(),
    SCCACHE_IDLE_TIMEOUT: '120',
  });
  await app.sh('sccache --start-server >/dev/null 2>&1');
  onTestFinished(() => app.sh('sccache --stop-server'));
  const hits = async () => Number(/Cache hits +(\d+)/.exec(await app.sh('sccache --show-stats'))[1]);
  await app.optimizes();
  const before = await hits();
  const { result } = await app.optimizes();
  app.expectPlain(`${OUT}/app`);
  expect(result.match).toBe(1);
  return { app, hits: (await hits()) - before };
}

test.each([
  ['sccache gcc', 4],
  ['sccache clang-22', 6],
  ['/usr/bin/sccache /usr/bin/gcc', 4],
])('%s stays right, and is cached where sccache allows', async (command, expected) => {
  const { app, hits } = await withSccache({
    ...C_PROGRAM,
    Makefile: makefile(command),
    'pgokit.toml': config('make'),
  });
  app.expectHot(`${OUT}/app.map`, 'work');
  expect(hits).toBe(expected);
});

test('sccache as RUSTC_WRAPPER stays right, and is cached', async () => {
  const manifest = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n';
  const files = {
    'Cargo.toml': manifest,
    'src/lib.rs': RUST_WORK,
    'src/main.rs': 'fn main() { println!("{}", (0..20000).map(|n| app::rust_work(n) as u64).sum::<u64>()); }',
    'pgokit.toml': config(
      'cargo rustc --release --offline --bin app -- -Clink-arg=-Wl,-Map=app.map && cp target/release/app .',
    ),
  };
  const { app, hits } = await withSccache(files, { RUSTC_WRAPPER: 'sccache' });
  app.expectHot(`${OUT}/app.map`, 'rust_work');
  expect(hits).toBe(3);
});

test.each([
  ['gcc', 2],
  ['clang-22', 2],
])('distcc with %s stays right, and is distributed where distcc allows', async (compiler, expected) => {
  const app = project({
    ...C_PROGRAM,
    Makefile: makefile(`distcc ${compiler}`),
    'pgokit.toml': config('make'),
    '../server.log': '',
  });
  const port = await freePort();
  fs.chmodSync(app.path('../server.log'), 0o666);
  const options = `--daemon --no-detach --listen 127.0.0.1 --port ${port} --allow 127.0.0.1 --enable-tcp-insecure --jobs 2 --log-level info`;
  const { child } = app.start('distccd', [...options.split(' '), '--log-file', app.path('../server.log')]);
  onTestFinished(() => child.kill());
  await until(() => app.read('../server.log').includes('listening'));
  Object.assign(app.env, { DISTCC_HOSTS: `127.0.0.1:${port}`, DISTCC_DIR: app.scratch });
  const { result } = await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
  expect(result.match).toBe(1);
  expect(app.read('../server.log').match(/COMPILE_OK/g)).toHaveLength(expected);
});

test("the job server's descriptors reach the compiler, and more calls at once than the broker has slots all finish", async () => {
  const app = project({
    'bin/cc': `#!/bin/sh\ncase $1 in --version | -v) exec /usr/bin/gcc "$@" ;; esac\necho "$*" >&7; echo >&8; echo >&9\n`,
    'many.sh': 'for n in $(seq 300); do cc -c unit$n.c & done 7>seven 8>eight 9>nine; wait',
  });
  app.env.PATH = `${app.path('bin')}:${app.env.PATH}`;
  await app.pgokit('exec', '--', 'sh', 'many.sh');
  expect(new Set(app.read('seven').trim().split('\n')).size).toBe(300);
  expect([app.read('eight').length, app.read('nine').length]).toEqual([300, 300]);
});

test('a shim whose pgokit was killed runs the real compiler, and does not wait', async () => {
  const app = project(C_PROGRAM);
  // With that variable, the watchdog might take the second command for a part of the first.
  const command = 'unset PGOKIT_WORKLOAD; export -p >environment; touch ready; sleep 100';
  const { child, done } = app.start(app.env.PGOKIT, ['instrument', '--', command]);
  await until(() => app.has('ready'));
  child.kill('SIGKILL');
  await done;
  await app.sh(
    '. ./environment && test -p "$PGOKIT_BROKER/calls" && cc -O2 main.c work.c -o app && rm -r "$PGOKIT_BROKER"',
  );
  app.expectPlain('app');
});

test("the user's CC and launcher are kept, and an unset CC stays unset", async () => {
  const app = project({
    ...C_PROGRAM,
    launcher: '#!/bin/sh\necho "$*" >>"$SCRATCH/launched"\nshift\nexec "$@"\n',
    'CMakeLists.txt':
      'cmake_minimum_required(VERSION 3.21)\nproject(demo C)\nadd_executable(app main.c work.c)\n',
  });
  app.env.CC = undefined;
  expect((await app.pgokit('exec', '--', 'echo "${CC-unset}"')).stdout).toBe('unset\n');
  Object.assign(app.env, {
    CC: '/usr/bin/clang-14 -DFROM_CC',
    CMAKE_C_COMPILER_LAUNCHER: `${app.path('launcher')};--option`,
  });
  const { result } = await app.pgokit('instrument', '--', 'cmake -B build && cmake --build build');
  expect(app.read('../launched')).toMatch(
    /^--option \/usr\/bin\/clang-14 -DFROM_CC .*work\.c.* -fprofile-generate/m,
  );
  expect(result.units).toHaveLength(2);
});

test("one run's PATH leaves no trace in the tools that the next one finds", async () => {
  const app = project({ 'bin/ar': '#!/bin/sh\n' });
  await app.sh('PATH="$PWD/bin:$PATH" "$PGOKIT" exec -- true');
  expect((await app.pgokit('exec', '--', 'command -v ar')).stdout).toBe(await app.sh('command -v ar'));
});

test('clang-scan-deps, which CMake gives the shim as the compiler, finds a libc++ beside the real one', async () => {
  const app = project({ 'app.cpp': '#include <beside>\n', '../llvm/include/c++/v1/beside': '' });
  await app.sh(`mkdir ../llvm/bin; cp -L "$(command -v clang-22)" ../llvm/bin/clang++
    ln -s "$(command -v clang-scan-deps-22)" ../llvm/bin/clang-scan-deps`);
  app.env.PATH = `${app.scratch}/llvm/bin:${app.env.PATH}`;
  const scan = (tool, index) =>
    `${tool} -format=p1689 -- "$cxx" -std=c++20 -stdlib=libc++ -x c++ app.cpp -c -o app.o -MT ddi -MD -MF ${index}.d`;
  const tools = ['clang-scan-deps-22', '"${cxx%/*}/clang-scan-deps"'];
  await app.pgokit(
    'exec',
    '--',
    `cxx=$(command -v clang++) && ${tools.map(scan).join(' && ')} && $cxx -stdlib=libc++ -c app.cpp`,
  );
  for (const file of ['0.d', '1.d']) expect(app.read(file)).toContain('c++/v1/beside');
});
