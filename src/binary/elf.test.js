// pgokit's own ELF and DWARF readers, compared with binutils and the system's loader.
import { execSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { binaryKind, objectsIn } from './binaries.ts';
import { codeId } from './code-id.ts';
import { splitUnitsIn } from './dwarf.ts';
import { elfSection } from './elf.ts';
import { wholeFile } from './extents.ts';
import { linkageOf } from './linkage.ts';
import { librariesOf } from './loader.ts';

const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit-elf-')));
afterAll(() => fs.rmSync(folder, { recursive: true }));
const at = (name) => path.resolve(folder, name);
const sh = (line) =>
  execSync(`set -e; ${line}`, {
    cwd: folder,
    stdio: 'pipe',
    encoding: 'utf8',
    env: { ...process.env, LC_ALL: 'C' },
  });
function patched(from, to, change) {
  const bytes = fs.readFileSync(at(from));
  fs.writeFileSync(at(to), change(bytes) ?? bytes);
  return at(to);
}

sh(`echo 'int puts(const char *); int main(void) { return puts("x"); }' >main.c
echo 'int f(void) { return 1; }' >f.c; echo 'int f(void); int g(void) { return f(); }' >g.c
cc -c -fPIC main.c f.c g.c
cc -pie main.o -o pie.so -Wl,-z,now,-z,ibt,-z,shstk,-rpath,/a:/b,--export-dynamic
cc -no-pie main.o -o fixed -Wl,-z,execstack,-z,norelro,--disable-new-dtags,-rpath,/c
cc -static-pie main.o -o static-pie; cc -shared f.o -o addon.node
for target in i686 powerpc64 aarch64; do
  clang-22 --target=$target-linux-gnu -fPIC -c g.c -o $target.o $(test $target != aarch64 || echo -mbranch-protection=bti)
  ld.lld-22 -shared $target.o -o $target.so -rpath /d
done`);
const libc = sh('cc -print-file-name=libc.so.6').trim();

test('the header tells a program from a library, whatever the name', () => {
  const kinds = ['pie.so', 'fixed', 'static-pie', 'addon.node', libc, 'f.o'].map((name) =>
    binaryKind(at(name)),
  );
  expect(kinds).toEqual(['program', 'program', 'program', 'shared', 'shared', 'object']);
});

test.each(['pie.so', 'static-pie'])(
  '%s is a program also without DF_1_PIE, as from an old linker',
  (name) => {
    const { offset } = elfSection(wholeFile(at(name)), '.dynamic');
    const old = patched(name, 'old', (bytes) => {
      bytes.writeUInt32LE(0, bytes.indexOf(Buffer.from('fbffff6f', 'hex'), offset) + 8);
    });
    expect(sh('readelf -d old')).not.toContain('PIE');
    expect(binaryKind(old)).toBe('program');
  },
);

test.each([
  'pie.so',
  'fixed',
  'static-pie',
  'addon.node',
  'i686.so',
  'powerpc64.so',
  'aarch64.so',
  'g.o',
  libc,
])('the linkage of %s is what readelf shows', (name) => {
  const text = sh(`readelf -hldnVW ${name.endsWith('.o') ? '--syms' : '--dyn-syms'} ${name}`);
  const all = (pattern) => [...text.matchAll(pattern)].map(([, found]) => found);
  const symbols = [
    ...text.matchAll(/^ *\d+: \w+ +(\w+) \w+ +(?:GLOBAL|WEAK) +DEFAULT +(\w+) ([^@\s]+)(@?)/gm),
  ];
  expect(linkageOf(at(name))).toEqual({
    libraries: all(/\(NEEDED\).*\[(.*)\]/g),
    runPaths: all(/\(R(?:UN)?PATH\).*\[(.*)\]/g).flatMap((list) => list.split(':')),
    hasRunpath: text.includes('(RUNPATH)'),
    interpreter: all(/program interpreter: (.*)\]/g)[0],
    versions: all(/Name: (\S+) +Flags: none +Version/g),
    // readelf shows no version for the absolute symbol that stands for a version itself.
    exports: new Map(
      symbols.flatMap(([, size, where, symbol, version]) =>
        /UND|ABS/.test(where) || version ? [] : [[symbol, Number(size)]],
      ),
    ),
    versionedExports: new Set(
      symbols.flatMap(([, , where, symbol, version]) =>
        where === 'ABS' || (where !== 'UND' && version) ? symbol : [],
      ),
    ),
    hasConstructors: all(/\(INIT_ARRAYSZ\) +(\d+)/g)[0] > (text.includes('ELF64') ? 8 : 4),
    hasDestructors: all(/\(FINI_ARRAYSZ\) +(\d+)/g)[0] > (text.includes('ELF64') ? 8 : 4),
    imports: new Map(
      symbols.flatMap(([, , where, symbol, version]) => (where === 'UND' ? [[symbol, !!version]] : [])),
    ),
    usesGlibc: text.includes('NT_GNU_ABI_TAG'),
    hardening: {
      pie: /Type:\s+DYN/.test(text),
      noExecStack: /GNU_STACK(\s+0x\w+){5}\s+RW\s/.test(text),
      relro: text.includes('GNU_RELRO'),
      bindNow: /\(FLAGS(_1)?\).*NOW/.test(text),
      branchProtection: /feature: .*(IBT|BTI)/.test(text),
      shadowStack: /feature: .*SHSTK/.test(text),
    },
  });
});

test('a program with no section headers has the same linkage', () => {
  const bare = patched('pie.so', 'bare', (bytes) => bytes.fill(0, 40, 48));
  expect(linkageOf(bare)).toEqual(linkageOf(at('pie.so')));
});

test('a file that is cut short, or is not ELF, fails the check', () => {
  for (const file of [patched('pie.so', 'cut', (bytes) => bytes.subarray(0, 5000)), at('main.c'), at('none')])
    expect(() => linkageOf(file, 'app')).toThrow('app is not a complete ELF file');
});

test('damaged headers give an answer or a diagnostic, and never a crash', () => {
  const damage = fc.array(fc.tuple(fc.integer({ min: 4, max: 1500 }), fc.constantFrom(0, 1, 0x7f, 0xff)), {
    minLength: 1,
  });
  const property = fc.property(damage, (changes) => {
    const file = patched('pie.so', 'damaged', (bytes) =>
      changes.forEach(([place, byte]) => (bytes[place] = byte)),
    );
    expect(codeId(file)).toHaveLength(64);
    try {
      if (binaryKind(file)) linkageOf(file);
    } catch (cause) {
      expect(cause.diagnostic?.id, cause.stack).toBe('binary-unreadable');
    }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test.each([
  ['disable', '', 'near', 'near'],
  ['disable', 'far', 'near', 'near'],
  ['enable', 'far', 'far', 'far'],
  // A RUNPATH does not apply to the libraries of a library.
  ['enable', '', 'near', undefined],
])(
  'with --%s-new-dtags and the library path "%s", libraries are found as ldd finds them',
  (tags, other, g, f) => {
    sh(`mkdir -p near far; cc -shared f.o -o near/libf.so; cc -shared g.o -Lnear -lf -o near/libg.so; cp near/* far
    cc main.o -o user -Lnear -Wl,--no-as-needed,-rpath-link,near,--${tags}-new-dtags,-rpath,'$ORIGIN/near' -lg`);
    const libraryPath = other && at(other);
    const found = librariesOf(at('user'), { cwd: folder, libraryPath });
    expect([found.get('libg.so'), found.get('libf.so')]).toEqual([
      at(`${g}/libg.so`),
      f && at(`${f}/libf.so`),
    ]);
    const listed = [...sh(`LD_LIBRARY_PATH=${libraryPath} ldd ./user`).matchAll(/(\S+) => (\/\S+)?/g)];
    expect(listed).toHaveLength(3);
    const real = (file) => file && fs.realpathSync(file);
    for (const [, name, file] of listed) expect(real(found.get(name))).toBe(real(file));
  },
);

test.each([
  'cc -gdwarf-4',
  'cc -gdwarf-5 -gz',
  'cc -gdwarf-5 -gdwarf64',
  'clang-22 -gdwarf-4',
  'clang-22 -gdwarf-5',
])('the .dwo files of %s are found in a library and in an archive', (compiler) => {
  sh(`mkdir -p split; for name in f g; do ${compiler} -gsplit-dwarf -fPIC -c $name.c -o split/$name.o; done
      ${compiler} -fPIC -c main.c -o split/whole.o; ${compiler} -shared split/*.o -o split.so; rm -f split.a; ar rc split.a split/*.o`);
  const units = ['f', 'g'].map((name) => ({ folder, name: `split/${name}.dwo` }));
  expect([splitUnitsIn(at('split.so')), splitUnitsIn(at('split.a'))]).toEqual([units, units]);
  const { offset } = elfSection(wholeFile(at('split.so')), '.debug_abbrev');
  expect(
    splitUnitsIn(patched('split.so', 'bad.so', (bytes) => bytes.fill(0, offset, offset + 30))),
  ).toBeUndefined();
});

test('a code id survives stripping and archiving, and tells LTO objects apart', () => {
  sh(`cc -g -c f.c -o debug.o; ar rc stripped.a debug.o g.o; strip -S stripped.a; strip pie.so -o stripped
    cc -flto -c f.c -o f-lto.o; cc -flto -c g.c -o g-lto.o`);
  expect(objectsIn(at('stripped.a')).map((member) => codeId(member))).toEqual([
    codeId(at('debug.o')),
    codeId(at('g.o')),
  ]);
  expect(codeId(at('stripped'))).toBe(codeId(at('pie.so')));
  expect(new Set(['f-lto.o', 'g-lto.o', 'f.o', 'g.o'].map((name) => codeId(at(name)))).size).toBe(4);
});
