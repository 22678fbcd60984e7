// Clang can write these formats on any machine, though only their own systems run them.
import { expect, test } from 'vitest';
import { project } from '../../test/support/project.js';
import { producerOf } from '../toolchains/producer.js';
import { binaryKind, objectsIn } from './binaries.js';
import { wholeFile } from './extents.js';
import { coffArch, isImportStub } from './coff.js';

const FILES = { 'a.c': 'int f(int); int main(void) { return f(1) + 1; } int f(int x) { return x; }\n' };

test('Mach-O', async () => {
  const app = project(FILES);
  await app.sh(`for arch in arm64 x86_64; do
      clang-22 --target=$arch-apple-macos12 -c a.c -o $arch.o
      ld64.lld-22 -arch $arch -platform_version macos 12 12 $arch.o -o $arch
    done
    ld64.lld-22 -arch arm64 -platform_version macos 12 12 -dylib arm64.o -o a.dylib
    llvm-lipo-22 -create arm64 x86_64 -output both`);
  const kinds = ['arm64.o', 'arm64', 'a.dylib', 'both'].map((name) => binaryKind(app.path(name)));
  expect(kinds).toEqual(['object', 'program', 'shared', 'program']);
});

test('COFF', async () => {
  const app = project({ ...FILES, 'a.def': 'LIBRARY a.dll\nEXPORTS\nf\n' });
  await app.sh(`clang-22 --target=aarch64-pc-windows-msvc -c a.c -o arm.obj
    x86_64-w64-mingw32-gcc -Wa,-mbig-obj -c a.c -o big.obj
    llvm-dlltool-22 -m i386:x86-64 -d a.def -l short.lib
    x86_64-w64-mingw32-dlltool -d a.def -l long.a`);
  const objects = ['arm.obj', 'big.obj'].map((name) => wholeFile(app.path(name)));
  expect(objects.map(coffArch)).toEqual(['aarch64', 'x86_64']);
  expect(objects.map(producerOf)).toEqual(['compiler', 'compiler']);
  expect(objects.map(isImportStub)).toEqual([false, false]);
  for (const library of ['short.lib', 'long.a'])
    expect(new Set(objectsIn(app.path(library)).map(isImportStub))).toEqual(new Set([true]));
});
