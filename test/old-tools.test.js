// Tools that are too old are named before the builds.
import { expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config, RUST_WORK } from './support/programs.js';
import { project, TOOLS } from './support/project.js';

test('rustc 1.63 compiles the probe, and is told of the runtime that Debian leaves out', async () => {
  const app = project({ 'app.rs': `${RUST_WORK}fn main() {}` });
  app.env.PATH = `${TOOLS}/rust-1.63/usr/bin:${app.env.PATH}`;
  const { message, fix } = await app.fails(
    'runtime-missing',
    'run',
    '--build',
    'rustc -O app.rs',
    '--train',
    './app',
  );
  expect(message).toContain('rustc 1.63');
  expect(fix).toContain('rustc-web');
});

test('BOLT 16 is refused before any build', async () => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': `${config(compileAll('cc'))}[recipe]\nbolt = true\n` });
  const folder = `${TOOLS}/bolt-16/usr/lib/llvm-16`;
  await app.sh(`mkdir ../bin ../lib && cp ${folder}/bin/llvm-bolt ../bin && ln -s ${folder}/lib/*.a ../lib
    ln -s "$(command -v node)" "$(command -v llvm-strip-22)" ../bin && mv ../bin/llvm-strip-22 ../bin/llvm-strip`);
  app.env.PATH = `${app.scratch}/bin`;
  expect((await app.fails('tool-missing', 'run')).message).toMatch(/llvm-bolt is too old/);
  expect(app.result().stages).toEqual([]);
});

test('a Clang that says it is version 9 is passed over as too old', async () => {
  const app = project({ 'bin/clang': '#!/bin/sh\nclang-14 "$@" | sed "s/version 14/version 9/"\n' });
  expect((await app.exits(1, 'doctor', 'bin/clang')).said).toContain('is built on an LLVM older than 10');
});
