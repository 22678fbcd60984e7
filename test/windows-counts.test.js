// However a Windows process ends, each call is counted, and counted once.
import { expect, test } from 'vitest';
import {
  callsOf,
  keepWineRunning,
  mingwProject,
  RUST_FOR_WINDOWS,
  windowsProject,
} from './support/windows.js';

keepWineRunning();

const counted = (name) => `volatile int ${name}_sum;
__declspec(dllexport) __attribute__((noinline)) void ${name}(void) { ${name}_sum++; }\n`;

const FILES = {
  'part.c': counted('in_library'),
  'main.c': `#include <stdio.h>
#include <stdlib.h>
#include <string.h>
__declspec(dllimport) void ExitProcess(unsigned), Sleep(unsigned), *LoadLibraryA(const char *);
__declspec(dllimport) int TerminateProcess(void *, unsigned), FreeLibrary(void *);
__declspec(dllimport) void *GetProcAddress(void *, const char *);
${counted('in_program')}
int main(int count, char **words) {
  void *library = LoadLibraryA("part.dll");
  void (*in_library)(void) = (void (*)(void))GetProcAddress(library, "in_library");
  for (int n = 0; n < 1000; n++) in_program(), in_library();
  puts("counted"), fflush(0);
  if (!strcmp(words[1], "ExitProcess")) ExitProcess(0);
  if (!strcmp(words[1], "_exit")) _exit(0);
  if (!strcmp(words[1], "FreeLibrary")) FreeLibrary(library);
  if (!strcmp(words[1], "TerminateProcess")) FreeLibrary(library), TerminateProcess((void *)-1, 0);
  if (!strcmp(words[1], "serve")) fclose(fopen("ready", "w")), Sleep(-1);
  return 0;
}
`,
};

const ENDINGS = ['return', 'ExitProcess', '_exit', 'FreeLibrary', 'TerminateProcess'];
const SERVER = '[[train]]\nserve = "wine app.exe serve"\nready = "rm ready"\nrun = "true"\n';
const config = (build, endings) =>
  `build = ${JSON.stringify(build)}\n[[train]]\nrun = "${endings.map((how) => `wine app.exe ${how}`).join(' && ')}"\n${SERVER}`;

test.each([
  ['clang-cl /O2 -fuse-ld=lld /LD part.c && clang-cl /O2 -fuse-ld=lld main.c /Feapp.exe', windowsProject],
  [
    'x86_64-w64-mingw32-gcc -O2 -shared part.c -o part.dll && x86_64-w64-mingw32-gcc -O2 main.c -o app.exe',
    mingwProject,
  ],
])('%s', async (build, projectOf) => {
  const app = projectOf({ ...FILES, 'pgokit.toml': config(build, ENDINGS) });
  const { result } = await app.optimizes();
  expect(callsOf(app, 'in_program')).toBe(1000 * (ENDINGS.length + 1));
  expect(callsOf(app, 'in_library')).toBe(1000 * (ENDINGS.length + 1));
  expect(result.artifacts.map(({ path }) => path)).toEqual(['app.exe', 'part.dll']);
  expect(result.diagnostics).toEqual([]);
});

test.each([
  ['clang-cl /O2 -fuse-ld=lld /LD part.c && clang-cl /O2 -fuse-ld=lld main.c /Feapp.exe', windowsProject],
  [
    'x86_64-w64-mingw32-gcc -O2 -shared part.c -o part.dll && x86_64-w64-mingw32-gcc -O2 main.c -o app.exe',
    mingwProject,
  ],
  [`rustc ${RUST_FOR_WINDOWS} -Clinker=rust-lld -O app.rs`, windowsProject],
])('on another machine: %s', async (build, projectOf) => {
  const app = projectOf({
    ...FILES,
    'app.rs': `#[no_mangle] #[inline(never)] pub fn in_program(n: u32) { std::hint::black_box(n); }
    fn main() { for n in 0..1000 { in_program(n); } }`,
  });
  await app.pgokit('instrument', '--', build);
  await app.sh(
    'for how in return ExitProcess; do PGOKIT_COUNTS="../far away/counts" wine app.exe $how; done',
  );
  const { result } = await app.pgokit('train', '--from', '../far away');
  expect(callsOf(app, 'in_program')).toBe(2000);
  if (build.includes('part.c')) expect(callsOf(app, 'in_library')).toBe(2000);
  expect(result.workloads[0].ranElsewhere).toContain('app.exe');
  expect(result.diagnostics).toEqual([]);
});

test('Rust, with no C compiler', async () => {
  const app = windowsProject({
    'app.rs': `#[no_mangle] #[inline(never)] pub fn in_program(n: u32) { std::hint::black_box(n); }
    fn main() {
      for n in 0..1000 { in_program(n); }
      println!("counted");
      match std::env::args().nth(1).unwrap().as_str() {
        "exit" => std::process::exit(0),
        "thread" => { std::thread::spawn(|| ()).join().unwrap(); std::thread::spawn(|| std::process::exit(0)).join().unwrap() }
        "serve" => { std::fs::write("ready", "").unwrap(); loop { std::thread::park(); } }
        _ => {}
      }
    }`,
    'pgokit.toml': config(`rustc ${RUST_FOR_WINDOWS} -Clinker=rust-lld -O app.rs`, [
      'return',
      'exit',
      'thread',
    ]),
  });
  const { result } = await app.optimizes();
  expect(callsOf(app, 'in_program')).toBe(4000);
  expect(result.diagnostics).toEqual([]);
});
