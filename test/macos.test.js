// Clang and ld64.lld build for macOS on any machine. What they make cannot run here, so these tests read it.
import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { loadsFrom, objectsIn } from '../src/binary/binaries.js';
import { readExtent, wholeFile } from '../src/binary/extents.js';
import { keepingLoaderVariables, shellCommand } from '../src/system/host.js';
import { producerOf } from '../src/toolchains/producer.js';
import { isObjectFile } from '../src/workspace/build-output.js';
import { project } from './support/project.js';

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
