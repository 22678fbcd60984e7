import fs from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { project } from '../../../test/support/project.js';
import { instrumentSchema } from '../../config/instrument.ts';
import { measureLimits } from '../../build/size-limits.ts';
import { Tree } from '../../workspace/tree.ts';
import { footprintOf } from '../../formats/footprint/footprint.ts';

const SOURCE = `inline int first(int x) { return x + 1; }
inline int second(int x) { return x * 3; }
__attribute__((noinline)) inline int called(int x) { return x / 7; }
volatile int input;
extern "C" int start() { return called(second(first(input))); }
extern "C" { int __llvm_profile_runtime; }
`;
const COMPILE = 'clang++-22 -O2 -g -c app.cpp -fprofile-instr-generate';
const VALUES = '-mllvm -enable-value-profiling';

test('a PE file is measured with its PDB, whose page size sets its limit', async () => {
  const app = project({ 'app.cpp': SOURCE });
  const link = (flags, linkFlags = '') =>
    app.sh(`${COMPILE} --target=x86_64-pc-windows-msvc ${flags}
    lld-link-22 app.o /nodefaultlib /entry:start /subsystem:console /debug /pdb:other.pdb ${linkFlags}`);
  await link('');
  expect(footprintOf(app.path('app.exe'), new Set(), false).keptForAddress).toBe(0);
  await link(VALUES);
  const sections = await app.sh('llvm-readobj-22 --sections app.exe');
  const sizeOf = (name) => Number(new RegExp(`Name: ${name} .*\\s+VirtualSize: (\\w+)`).exec(sections)[1]);
  expect(footprintOf(app.path('app.exe'), new Set(), false)).toMatchObject({
    ...{
      code: sizeOf('.text'),
      counters: sizeOf('.lprfc'),
      records: sizeOf('.lprfd'),
      names: sizeOf('.lprfn'),
    },
    ...{ debugInfo: fs.statSync(app.path('other.pdb')).size, keptForAddress: 2 },
  });

  // As LLVM's runtime has it done.
  await link(VALUES, '/merge:.lprfd=.data');
  expect(await app.sh('llvm-readobj-22 --sections app.exe')).not.toContain('.lprfd');
  expect(footprintOf(app.path('app.exe'), new Set(), false)).toMatchObject({
    records: sizeOf('.lprfd'),
    keptForAddress: 2,
  });

  const limits = () => measureLimits({ tree: new Tree(app.root, {}) }, ['app.exe']);
  expect(limits().near).toEqual([]);
  fs.truncateSync(app.path('other.pdb'), 3.6e9);
  expect(limits()).toMatchObject({
    largest: { file: 'other.pdb' },
    near: [{ bytes: 3.6e9, limit: 2 ** 32 }],
  });

  fs.rmSync(app.path('other.pdb'));
  expect(footprintOf(app.path('app.exe'), new Set(), false)).toMatchObject({ counters: 32, records: null });
});

test.each(['x86_64', 'i386', 'aarch64'])(
  'a stripped %s program shows the functions that only its records hold',
  async (arch) => {
    const app = project({ 'app.cpp': SOURCE });
    await app.sh(
      `${COMPILE} ${VALUES} --target=${arch}-linux-gnu -fPIE && ld.lld-22 -pie -s -e start app.o -o app`,
    );
    expect(footprintOf(app.path('app'), new Set(), false)).toMatchObject({
      counters: 32,
      functions: null,
      keptForAddress: 2,
    });

    const whole = fs.readFileSync(app.path('app'));
    fc.assert(
      fc.property(fc.nat(whole.length), (length) => {
        fs.writeFileSync(app.path('cut'), whole.subarray(0, length));
        expect(footprintOf(app.path('cut'), new Set(), false).file).toBe(length);
      }),
      { numRuns: 40 },
    );
  },
);

test('sizes take decimal and binary units', () => {
  const bytes = (max_size) => instrumentSchema.safeParse({ max_size }).data?.max_size;
  expect([5, '5', '1.5kB', '2 MiB', '4GB', '0', '-1MB', '1TB'].map(bytes)).toEqual([
    5,
    5,
    1500,
    2 ** 21,
    4e9,
    undefined,
    undefined,
    undefined,
  ]);
});
