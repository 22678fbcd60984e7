// Takes a small CMake project and a small Cargo one through `init` and `run` with this machine's own compilers, and checks the programs.
// It needs no POSIX shell, so it is what runs on macOS and Windows. usage: node scripts/smoke.js
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { C_PROGRAM, exercise, mainWith, RUST_WORK } from '../test/support/programs.js';

const CLI = fileURLToPath(new URL('../dist/cli.js', import.meta.url));
const suffix = process.platform === 'win32' ? '.exe' : '';

function optimize(files, program, expected) {
  const cwd = fs.realpathSync.native(fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit smoke ')));
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(cwd, name), text);
  const pgokit = (...args) => execFileSync(process.execPath, [CLI, ...args], { cwd, stdio: 'inherit' });
  pgokit('init', '--yes', '--train', program);
  pgokit('run', '--no-measure', '--min-match', '0.99');

  const { units } = JSON.parse(fs.readFileSync(path.join(cwd, '.pgokit/result.json'), 'utf8'));
  assert.deepEqual([...new Set(units.map(({ profile }) => profile))], ['used']);
  const delivered = path.join(cwd, '.pgokit/out', program + suffix);
  assert.equal(execFileSync(delivered, { encoding: 'utf8' }).trim(), expected);
  assert.doesNotMatch(fs.readFileSync(delivered, 'latin1'), /__llvm_prf_cnts|\.lprfc|GCOV_PREFIX/);
  pgokit('clean');
  fs.rmSync(cwd, { recursive: true });
}

optimize(
  {
    ...C_PROGRAM,
    // Only the count saver writes the counts of a program that ends this way.
    'main.c': mainWith(`${exercise()} _Exit(0);`),
    'CMakeLists.txt': `cmake_minimum_required(VERSION 3.21)
      project(smoke C)
      add_library(work STATIC work.c)
      add_executable(app main.c)
      target_link_libraries(app work)`,
  },
  'build/app',
  '201699364',
);

optimize(
  {
    'Cargo.toml': '[package]\nname = "app"\nversion = "0.1.0"\n[[bin]]\nname = "app"\npath = "main.rs"\n',
    'main.rs': `${RUST_WORK}fn main() { for n in 0..20000 { std::hint::black_box(rust_work(n)); } println!("done"); }`,
  },
  'target/release/app',
  'done',
);
