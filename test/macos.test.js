// Clang and ld64.lld build for macOS on any machine. What they make cannot run here, so these tests read it.
// The last tests tell Node that it runs on macOS, and have a stand-in for Apple's compiler make programs that run here.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { expect, test } from 'vitest';
import { loadsFrom, objectsIn } from '../src/binary/binaries.js';
import { readExtent, wholeFile } from '../src/binary/extents.js';
import { copyBetweenTrees } from '../src/build/reuse/moving.js';
import { instrumentedNames } from '../src/formats/llvm/function-names.js';
import { keepingLoaderVariables, shellCommand } from '../src/system/host.js';
import { clang } from '../src/toolchains/clang/family.js';
import { producerOf } from '../src/toolchains/producer.js';
import { isObjectFile } from '../src/workspace/build-output.js';
import { needs } from './support/needs.js';
import { C_PROGRAM, mainWith } from './support/programs.js';
import { project, REPOSITORY, TOOLS } from './support/project.js';
import { calls, COUNTED, countsOf } from './support/saved-counts.js';

const CLANG = 'clang-22 --target=arm64-apple-macos12 -O2';
const LINK = `${CLANG} -fuse-ld=lld -L.`;
const FILES = {
  'main.c': 'int work(int); int main(int count, char **words) { return work(count); }\n',
  'work.c': '__attribute__((noinline)) int work(int n) { return n * 3; }\n',
  'libSystem.tbd':
    '--- !tapi-tbd\ntbd-version: 4\ntargets: [arm64-macos]\ninstall-name: /usr/lib/libSystem.B.dylib\n...\n',
  'by-hand.s': '.globl _by_hand\n_by_hand: ret\n',
};

test("an archive in BSD's form gives its members' names, bytes and producers", async () => {
  const app = project(FILES);
  await app.sh(`${CLANG} -c work.c by-hand.s && ${CLANG} -flto -c main.c -o a-name-of-more-than-16-bytes.o
    llvm-ar-22 --format=bsd rcs lib.a *.o`);
  const members = objectsIn(app.path('lib.a'));
  expect(members.map((member) => [member.name, producerOf(member)])).toEqual([
    ['a-name-of-more-than-16-bytes.o', 'compiler'],
    ['by-hand.o', 'unknown'],
    ['work.o', 'compiler'],
  ]);
  for (const member of members) {
    expect(readExtent(member)).toEqual(readExtent(wholeFile(app.path(member.name))));
    expect(isObjectFile(app.path(member.name))).toBe(true);
  }
});

test('an RPATH is read, also in a universal program', async () => {
  const app = project({ ...FILES, 'text.c': 'const char *text = "/only/text";\n' });
  await app.sh(`${LINK} *.c -o app -Wl,-rpath,/some/folder && llvm-lipo-22 -create app -output universal`);
  for (const name of ['app', 'universal'])
    expect(['/some/folder', '/only/text'].map((folder) => loadsFrom(app.path(name), folder))).toEqual([
      true,
      false,
    ]);
});

test.each(['', '-flto=thin'])(
  'a command that compiles and links with -g %s still leaves its dSYM',
  async (lto) => {
    const app = project({
      ...FILES,
      'pgokit.toml': '[[override]]\nfiles = ["work.c"]\nadd = ["-DSPLIT"]\n',
    });
    await app.pgokit('exec', '--', `${LINK} -Werror -pedantic -std=c11 -MD -g ${lto} main.c work.c -o app`);
    const described = await app.sh('llvm-dwarfdump-22 app.dSYM');
    for (const name of ['main.c', 'work.c']) expect(described).toContain(`("${name}")`);
  },
);

test("a recipe's switch reaches link-time optimization", async () => {
  const app = project({ ...FILES, 'pgokit.toml': '[recipe]\nswitches = ["alignment"]\n' });
  const build = `${CLANG} -flto=thin -c main.c work.c && ${LINK} -flto=thin main.o work.o -o app`;
  // No such program runs here, so the build gets the recipe and no counters.
  await app.fails('nothing-to-profile', 'instrument', '--', build);
  const addresses = (await app.sh('llvm-nm-22 app')).match(/^\w+(?= [Tt] _(main|work)\b)/gm);
  expect(addresses.map((address) => parseInt(address, 16) % 64)).toEqual([0, 0]);
});

test('a shell that has lost DYLD_* from its environment gives them to its command', () => {
  const env = { DYLD_LIBRARY_PATH: `/it's a "$folder"` };
  const [file, ...args] = keepingLoaderVariables(
    ['nice', ...shellCommand('printenv DYLD_LIBRARY_PATH')],
    env,
  );
  expect(spawnSync(file, args, { encoding: 'utf8' }).stdout).toBe(`${env.DYLD_LIBRARY_PATH}\n`);
});

test("the names of an object's counted functions are read from each slice", async () => {
  const app = project({
    'a.c': 'int both(void) { return 1; }\n#ifdef __x86_64__\nint intel(void) { return 2; }\n#endif\n',
  });
  await app.sh(`for arch in arm64 x86_64; do clang-22 --target=$arch-apple-macos12 -fprofile-generate -c a.c -o $arch.o; done
    llvm-lipo-22 -create arm64.o x86_64.o -output universal.o`);
  const namesIn = (output) =>
    instrumentedNames(
      { step: { output, sources: [] }, toolchain: {} },
      { locate: (_, name) => app.path(name) },
    );
  expect(namesIn('arm64.o')).toEqual(['both']);
  expect(namesIn('universal.o').sort()).toEqual(['both', 'both', 'intel']);
});

test('a signed program that moves to another private copy is what the linker would have signed there', async () => {
  const app = project(FILES);
  await app.sh(`for copy in a b; do mkdir $copy
      for arch in arm64 x86_64; do
        clang-22 --target=$arch-apple-macos12 -c main.c work.c
        ld64.lld-22 -arch $arch -platform_version macos 12 12 -adhoc_codesign -no_uuid -rpath /copy/$copy/lib *.o -o $copy/$arch
      done
      llvm-lipo-22 -create $copy/* -output $copy/universal
    done`);
  for (const name of ['arm64', 'universal']) {
    copyBetweenTrees(app.path(`a/${name}`), app.path('moved'), '/copy/a', '/copy/b');
    expect(fs.readFileSync(app.path('moved')).equals(fs.readFileSync(app.path(`b/${name}`))), name).toBe(
      true,
    );
  }
});

test.each([
  ['Apple clang version 14.0.3 (clang-1403.0.22.14.1)', '15'],
  ['Apple clang version 16.0.0 (clang-1600.0.26.6)', '17'],
  ['Apple clang version 17.0.0 (clang-1700.0.13.5)', '19'],
  ['Apple clang version 21.0.0 (clang-2100.0.123.102)', '21.0.0'],
  ['Homebrew clang version 17.0.6', '17.0.6'],
])('%s is built on LLVM %s', async (banner, llvmVersion) => {
  const ask = async () => ({ stdout: `${banner}\nTarget: arm64-apple-darwin24.5.0\n` });
  expect(await clang.identify(ask)).toMatchObject({ llvmVersion });
});

test("a program's `_exit` and `sigaction` are the count saver's, which exports neither", async () => {
  needs('zig');
  const libc = `${TOOLS}/zig/lib/zig/libc`;
  const app = project({
    'main.c':
      '#include <signal.h>\n#include <unistd.h>\nint main(void) { sigaction(SIGTERM, 0, 0), _exit(0); }\n',
  });
  const runtime = ['begin_counters', 'end_counters', 'reset_counters', 'set_filename', 'write_file'];
  await app.sh(`${CLANG} -w -isystem ${libc}/include/any-macos-any -fprofile-generate -c main.c
    ${CLANG} -w -isystem ${libc}/include/any-macos-any '-DRAW_FOLDER="/raw"' -DWITH_LLVM -DWITH_OVERRIDES -c ${REPOSITORY}runtime/save-counts.c
    ${CLANG} -fuse-ld=lld -L${libc}/darwin -dead_strip *.o ${runtime.map((name) => `-Wl,-U,___llvm_profile_${name}`).join(' ')} -o app`);
  const symbols = await app.sh('llvm-nm-22 app');
  for (const name of ['__exit', '_sigaction']) expect(symbols).toContain(` t ${name}\n`);
  expect(await app.sh('llvm-objdump-22 --section-headers app')).toMatch(/__pgokit +0+8 /);
});

function asMacOs(files) {
  const app = project(files);
  app.write({
    '../darwin.cjs': 'Object.defineProperty(process, "platform", { value: "darwin" });',
    '../xcode/cc': `#!/bin/bash
      [[ $* != --version ]] || exec printf 'Apple clang version 21.0.0\\nTarget: x86_64-apple-darwin25.4.0\\n'
      [[ $* != *--wrap* ]] || { echo 'ld: unknown options: --wrap' >&2; exit 1; }
      while (($#)); do [[ $1 == -arch ]] && shift || words+=("\${1/#___llvm/__llvm}"); shift; done
      exec clang-22 "\${words[@]}"`,
  });
  fs.chmodSync(app.path('../xcode/cc'), 0o755);
  app.env.PATH = `${app.path('../xcode')}:${app.env.PATH}`;
  app.env.NODE_OPTIONS = `--require ${app.path('../darwin.cjs')}`;
  return app;
}

test('counts survive a signal, `_exit` and `exec`, and a server is asked for its own', async () => {
  const ends = [
    'raise(SIGTERM)',
    'kill(getpid(), SIGKILL)',
    '_exit(0)',
    'execl("/bin/true", "true", (char *)0)',
    'exit(0)',
  ];
  const children = ends.map((end) => `if (!fork()) { ${calls(10)} ${end}; } wait(0);`);
  const app = asMacOs({
    ...COUNTED,
    'main.c': mainWith(
      `if (count > 1) { ${calls(700)} fclose(fopen("ready", "w")); for (;;) pause(); }
      if (signal(SIGTERM, SIG_DFL) != SIG_DFL) return 1;
      ${children.join('\n')}`,
      '#include <signal.h>\n#include <sys/wait.h>\n#include <unistd.h>',
    ),
    'pgokit.toml': `build = "cc -O2 main.c work.c -o app"
      [[train]]\nrun = "./app"
      [[train]]\nserve = "./app serve"\nready = "rm ready"\nrun = "true"`,
  });
  await app.pgokit('instrument');
  await app.pgokit('train');
  expect(countsOf(app, 'work')).toEqual([750]);
  expect(app.result().diagnostics.map(({ id }) => id)).not.toContain('killed-outright');
});

test('a build for each processor is no cross build, unless this machine gets only a tool', async () => {
  const app = asMacOs({ ...C_PROGRAM, 'tool.c': 'int main(void) { return 0; }' });
  const arm = 'cc -arch arm64 -O2 main.c work.c -o arm';
  async function profileOfIntel(build) {
    const { result } = await app.optimizes('--build', build, '--train', './app');
    return result.units.filter(({ output }) => output === 'intel').map(({ profile }) => profile);
  }
  expect(
    await profileOfIntel(`${arm} && cc -arch x86_64 -O2 main.c work.c -o intel && cp intel app`),
  ).toEqual(['used', 'used']);
  expect(await profileOfIntel(`${arm} && cc -O2 tool.c -o intel && cp arm app`)).toEqual(['skipped']);
});
