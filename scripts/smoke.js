// Optimizes a small CMake project and a small cargo one with this machine's own compilers, and checks the programs.
// It needs no POSIX shell, so it is what runs on macOS and Windows. usage: node scripts/smoke.js C_COMPILER
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { C_PROGRAM, RUST_WORK } from '../test/support/programs.js';

const CLI = fileURLToPath(new URL('../dist/cli.js', import.meta.url));
const [compiler = 'cc'] = process.argv.slice(2);
const suffix = process.platform === 'win32' ? '.exe' : '';

function optimize(files, build, program, expected) {
  const cwd = fs.realpathSync.native(fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit smoke ')));
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(cwd, name), text);
  const args = ['run', '--no-measure', '--min-match', '0.99', '--build', build, '--train', program];
  execFileSync(process.execPath, [CLI, ...args], { cwd, stdio: 'inherit' });

  const { units } = JSON.parse(fs.readFileSync(path.join(cwd, '.pgokit/result.json'), 'utf8'));
  assert.deepEqual([...new Set(units.map(({ profile }) => profile))], ['used']);
  const delivered = path.join(cwd, '.pgokit/out', program + suffix);
  assert.equal(execFileSync(delivered, { encoding: 'utf8' }).trim(), expected);
  assert.doesNotMatch(fs.readFileSync(delivered, 'latin1'), /__llvm_prf_cnts|\.lprfc|GCOV_PREFIX/);
  execFileSync(process.execPath, [CLI, 'clean'], { cwd });
  fs.rmSync(cwd, { recursive: true });
}

optimize(
  {
    ...C_PROGRAM,
    'CMakeLists.txt': `cmake_minimum_required(VERSION 3.21)
      project(smoke C)
      add_library(work STATIC work.c)
      add_executable(app main.c)
      target_link_libraries(app work)`,
  },
  `cmake -B build -G Ninja -DCMAKE_C_COMPILER=${compiler} -DCMAKE_BUILD_TYPE=Release && cmake --build build`,
  'build/app',
  '201699364',
);

optimize(
  {
    'Cargo.toml': '[package]\nname = "app"\nversion = "0.1.0"\n[[bin]]\nname = "app"\npath = "main.rs"\n',
    'main.rs': `${RUST_WORK}fn main() { for n in 0..20000 { std::hint::black_box(rust_work(n)); } println!("done"); }`,
  },
  'cargo build --release --offline',
  'target/release/app',
  'done',
);
